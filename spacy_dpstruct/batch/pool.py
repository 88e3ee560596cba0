"""Shards spread over processes on this machine.

The standard library's pools will not do: when a worker is killed, one waits for ever and the other gives up.
"""

import contextlib
import multiprocessing
import os
import signal
import traceback
from collections import Counter, deque
from collections.abc import Generator
from multiprocessing.connection import wait
from typing import Any

import torch

from .shards import ATTEMPTS
from .worker import Job, Worker


def annotate_shards(job: Job, names: list[str], workers: int | None) -> Generator[dict[str, Any], None, None]:
    """Annotate staged shards, giving each one's result as it ends. A worker that dies is replaced."""
    size = workers or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count())
    waiting, processes = deque(names), []
    busy: dict[Any, str] = {}  # each worker's connection, and its shard
    deaths: Counter[str] = Counter()

    def assign(connection: Any) -> None:
        busy[connection] = waiting.popleft() if waiting else ""
        with contextlib.suppress(OSError):  # a death shows when its result is read
            connection.send(busy[connection])
        if not busy[connection]:
            del busy[connection]

    try:
        while waiting or busy:
            while waiting and len(busy) < (size or 1):
                ours, theirs = multiprocessing.Pipe()
                process = multiprocessing.Process(target=_serve, args=(job, theirs), daemon=True)
                process.start()
                processes.append(process)
                theirs.close()
                assign(ours)
            ready: list[Any] = wait(list(busy))
            for connection in ready:
                name = busy.pop(connection)
                try:
                    result = connection.recv()
                except (EOFError, OSError):
                    waiting.appendleft(name)
                    deaths[name] += 1
                    if deaths[name] > ATTEMPTS:  # so they died before they could count their attempts
                        raise ValueError("The worker processes die as they start.") from None
                else:
                    assign(connection)
                    yield result
    finally:
        for process in processes:
            process.kill()
            process.join()


def _serve(job: Job, connection: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    torch.set_num_threads(1)
    worker, parent = Worker(job), multiprocessing.parent_process()
    assert parent is not None
    # A forked worker holds both ends of its pipe, so that alone would not tell it of its parent's death.
    while parent.sentinel not in wait([connection, parent.sentinel]) and (name := connection.recv()):
        try:
            result = worker({"item": name})
        except Exception:
            result = {"words": 0, "error": f"A worker failed on the shard {name}:\n{traceback.format_exc()}"}
        connection.send(result)
