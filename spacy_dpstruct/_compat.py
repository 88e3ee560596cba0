"""Every use of another library's private API.

Each has its reason here and a test in tests/test_compat.py that fails when the library changes.
Libraries are imported inside the functions, since every layer may import this module.
"""

import contextlib
import functools
import os
import pkgutil
import signal
import struct
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch


def _private(name: str, purpose: str) -> Any:
    """The object "module:attribute", for which there is no substitute."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        library = name.partition(".")[0]
        raise ValueError(
            f"The installed {library} lacks {name}, which spacy_dpstruct needs to {purpose}. "
            f"Install an earlier {library}, or a later spacy_dpstruct."
        ) from error


# spaCy


@functools.cache
def token_attribute_setter() -> Callable[[Any, dict[Any, Any]], None]:
    """Return the function with which spaCy's attribute ruler sets a rule's attributes on a token."""
    return _private("spacy.tokens._retokenize:set_token_attrs", "apply the rules of an attribute ruler")


def projectivize(heads: list[int | None]) -> list[int | None]:
    """Lift crossing arcs as spaCy's own parser does. A root is its own head, and None is unknown."""
    lift = _private("spacy.pipeline._parser_internals.nonproj:projectivize", "lift crossing arcs")
    return lift(heads, [""] * len(heads))[0]


def span_characters(group: Any) -> list[tuple[int, int, int, int, int]]:
    """Return the id, knowledge-base id, label, and start and end character of each span in a group.

    After `retokenize`, spaCy refuses to hand out a span whose tokens reach past the Doc's end. Only the
    group's bytes still hold it.
    """
    import srsly
    from spacy.tokens import SpanGroup

    saved: Any = srsly.msgpack_loads(SpanGroup.to_bytes(group))  # not a subclass's, which may call this
    return [struct.unpack(">QQQ8xll", span) for span in saved["spans"]]


# torch


def has_fast_bfloat16(device: "torch.device") -> bool:
    """Whether the device multiplies in bfloat16 itself. Emulation is slower than float32.

    Torch has no public way to ask this of a CPU in every release that we support.
    """
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def in_function_transform() -> bool:
    """Whether `torch.func.grad`, `vmap` or the like is running. Torch has no public way to ask."""
    import torch

    return torch._C._are_functorch_transforms_active()


@contextlib.contextmanager
def shapes_only() -> Iterator[None]:
    """Modules built under this lie on the meta device, and skip their random initialisation.

    On that device these operations would import torch's compiler, which takes as long as importing spaCy.
    Any other operation works as usual.
    """
    import torch

    class SkipValues(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            name, kwargs = getattr(func, "__name__", ""), kwargs or {}
            first = args[0] if args else kwargs.get("tensor")
            is_scaling = name in ("div", "mul") and isinstance(args[-1], int | float)
            if (name == "normal_" or is_scaling) and first.is_meta and first.is_floating_point():
                return first
            return (torch.empty if name == "randn" else func)(*args, **kwargs)

    with torch.device("meta"), SkipValues():
        yield


# Ray


def staying_local() -> contextlib.AbstractContextManager[Any]:
    """Ray started under this listens on loopback only, and contacts nothing. Call it before importing Ray."""
    from unittest import mock

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # despite its name, it holds on every system
    # Even with the dashboard and usage reports off, this server would query cloud metadata services.
    _private("ray._private.node:Node.start_api_server", "keep a private Ray off the network")
    return mock.patch("ray._private.node.Node.start_api_server")


# Numba


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back a first Ctrl-C until the block ends. A second one goes through.

    Numba fills its registries as it is imported and as it compiles, and cannot resume where it was stopped.
    """
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    held = []

    def hold(*interrupt: Any) -> None:
        held.append(interrupt)
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if held:
            usual(*held[0])


def without_reference_counts() -> dict[str, bool]:
    """An option for `numba.njit`. Kernels allocate nothing, so counting would only slow them."""
    return {"_nrt": False}


def drop_processor_feature(context: Any, function: Any, feature: str) -> None:
    """Have LLVM compile one function without some instructions. Numba does that only for a whole process."""
    if f"+{feature}" in (features := context.codegen().magic_tuple()[2]):
        # llvmlite's own `add` takes only the attributes that have no value.
        set.add(function.attributes, f'"target-features"="{features},-{feature}"')


def cache_on_disk(dispatcher: Any, sources: str, on_miss: Callable[[], None]) -> None:
    """Keep what a Numba function compiles, under `sources`, a digest of all the code that goes into it.

    on_miss: called before each compilation, which it may prevent by raising.
    """
    cache, compile_ = None, dispatcher.compile
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        cache = dispatcher._cache = _kernel_cache()(dispatcher.py_func)
        cache.sources, cache.on_miss = sources, on_miss

    def compile_whole(signature: Any) -> Any:
        if cache is None:
            on_miss()
        with uninterrupted():
            return compile_(signature)

    dispatcher.compile = compile_whole


@functools.cache
def _kernel_cache() -> Any:
    """Numba's cache class, changed in five ways."""
    from numba.core import caching

    base: Any = caching.FunctionCache
    base_files, base_locator = base._impl_class, caching.UserProvidedCacheLocator

    class Locator(base_locator):  # type: ignore[valid-type,misc]
        def ensure_cache_path(self) -> None:
            # Numba would pass over a NUMBA_CACHE_DIR that is filled but read-only, as in many containers.
            if not os.path.isdir(self.get_cache_path()):
                super().ensure_cache_path()

    class Files(base_files):  # type: ignore[valid-type,misc]
        _locator_classes = (Locator, *base_files._locator_classes)

    class Cache(base):
        _impl_class = Files

        def _index_key(self, sig: Any, codegen: Any) -> Any:
            # Numba watches only a kernel's own file, and would keep code inlined from an older neighbour.
            return super()._index_key(sig, codegen), self.sources

        def load_overload(self, sig: Any, target_context: Any) -> Any:
            # Numba would first set up its whole compiler, for half a second; these kernels need none of it.
            with contextlib.suppress(Exception):  # unpickling a damaged file can raise anything
                if (found := self._load_overload(sig, target_context)) is not None:
                    return found
            return self.on_miss()

        def save_overload(self, sig: Any, data: Any) -> None:
            with contextlib.suppress(OSError):  # a full disk costs the next process time, not this its result
                try:
                    super().save_overload(sig, data)
                except OSError:
                    raise
                except Exception:  # a damaged index, which saving reads first
                    self.flush()
                    super().save_overload(sig, data)

    return Cache


# NumPy


def has_arm_dot_product() -> bool:
    """Tell whether this processor has Arm's `sdot`. LLVM does not report it, and NumPy only in private."""
    try:
        return bool(pkgutil.resolve_name("numpy._core._multiarray_umath:__cpu_features__")["ASIMDDP"])
    except (ImportError, AttributeError, KeyError):
        return False  # float32 gives the same answers, more slowly
