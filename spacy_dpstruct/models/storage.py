"""A module's state as bytes: safetensors with a checksum, in full or compact."""

import json
import zlib
from typing import Any, NamedTuple

import safetensors.torch
import srsly
import torch
from torch import Tensor

State = dict[str, Tensor]
QUANTA = "quanta"  # [rows] in a rounded table: each row of its `vectors` is whole multiples of this


class Saved(NamedTuple):
    """In the compact form, weights are float16, and rounded tables are compressed bytes."""

    sizes: dict[str, int]
    state: State
    compact: bool

    def to_bytes(self) -> bytes:
        # Cloned, because cuDNN keeps an LSTM's weights as views of one buffer, which safetensors refuses.
        state = {name: tensor.cpu().clone() for name, tensor in self.state.items()}
        weights = safetensors.torch.save(_shrunk(state) if self.compact else state)
        key = "compact_weights" if self.compact else "weights"
        return srsly.msgpack_dumps({"sizes": self.sizes, key: weights, "crc32": zlib.crc32(weights)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Saved":
        saved = srsly.msgpack_loads(data)
        compact = "compact_weights" in saved
        weights = saved["compact_weights" if compact else "weights"]
        if zlib.crc32(weights) != saved["crc32"]:
            raise ValueError("their checksum is wrong")
        state = {name: tensor.clone() for name, tensor in safetensors.torch.load(weights).items()}
        return cls(saved["sizes"], _expanded(state) if compact else state, compact)


def to_json_tensor(value: Any) -> Tensor:
    """Text and numbers in a form that is saved among the weights."""
    return _from_buffer(json.dumps(value).encode("ascii"))


def from_json_tensor(tensor: Tensor) -> Any:
    return json.loads(tensor.numpy().tobytes())


def _from_buffer(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def _rounded_tables(state: State) -> list[str]:
    return [name.removesuffix(QUANTA) for name in state if name.endswith(f".{QUANTA}")]


def _shrunk(state: State) -> State:
    for table in _rounded_tables(state):
        multiples = (state[table + "vectors"] / state[table + QUANTA][:, None]).round().clamp(-127, 127)
        # The multiples are small but never repeat, so a search for repeats would only cost time.
        packer = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
        packed = packer.compress(multiples.to(torch.int8).numpy().tobytes()) + packer.flush()
        state[table + "vectors"] = _from_buffer(packed)
        state[table + "features"] = _from_buffer(zlib.compress(state[table + "features"].numpy().tobytes()))
        for name in QUANTA, "squares":  # these need range more than digits
            state[table + name] = state[table + name].bfloat16()
    return {
        name: tensor.half() if tensor.dtype == torch.float32 and tensor.half().isfinite().all() else tensor
        for name, tensor in state.items()
    }


def _expanded(state: State) -> State:
    """Return the state in float32, but with each rounded table as int8 multiples of its quanta."""
    state = {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in state.items()}
    for table in _rounded_tables(state):
        multiples, state[table + "features"] = (
            _from_buffer(zlib.decompress(state[table + name].numpy().data))
            for name in ("vectors", "features")
        )
        state[table + "vectors"] = multiples.view(torch.int8).view(len(state[table + QUANTA]), -1)
    return state
