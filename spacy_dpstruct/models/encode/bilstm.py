"""A BiLSTM that runs densely, with next to no padding, on sequences of any length."""

from concurrent.futures import ThreadPoolExecutor

import numpy
import torch
from spacy.util import registry
from thinc.api import Model
from thinc.types import Floats2d
from torch import Tensor, nn

from ...kernels import dense
from ...kernels.dense import lstm, rows
from ..dropout import Dropout
from ..linear import checked_precision
from ..rows import Ints, offsets_of, ranges
from ..shim import Derived
from .sequence_layer import sequence_layer
from .windows import Windows, cut_windows, in_lanes

_GROUP_WORDS = 256  # read together in prediction, so that their gates stay in the cache


@registry.architectures("spacy_dpstruct.BiLSTM.v1")
def build_bilstm(
    width: int, depth: int = 2, window: int = 192, context: int = 24, precision: str = "float32"
) -> Model[list[Floats2d], list[Floats2d]]:
    """Encode each word in its context with a stacked BiLSTM.

    This layer does most of a pipeline's work, so lower its `precision` first if you need speed. A precision
    that the processor lacks falls back to `"float32"`, and a GPU ignores the setting.

    - `"bfloat16"` needs AVX-512 BF16, as in AMD's Zen 4 and Intel's Sapphire Rapids.
    - `"int8"` is the fastest. On x86 it needs AVX2, and does better with VNNI, which those processors,
      Cascade Lake and Alder Lake have. On Arm it needs the dot product of Apple's M1 and Graviton 2.

    The weights stay float32, so a trained pipeline can change its precision without more training. Edit its
    `config.cfg`, or load it with `config={"components.tok2vec.model.encode.precision": "int8"}`. A few close
    decisions then change, so the output also differs a little between processors. With AVX2 alone, numbers
    are rounded a little more coarsely than with VNNI, so that their sums fit in 16 bits. Training in a lower
    precision is faster too, but needs AVX-512 BF16 for the gradients; otherwise it runs in float32.

    The code for Arm has given the right results under QEMU's emulation of a Neoverse N1 on Linux. It has not
    run on Arm hardware or on macOS, so there is no figure for its speed.

    To try what a lesser processor would do, set the environment variable `DPSTRUCT_INSTRUCTIONS` before
    Python starts. `avx2` allows the layers nothing newer than AVX2, `baseline` leaves them float32 in 128-bit
    vectors, and `native` is the default. The decoders follow Numba's `NUMBA_CPU_NAME` and
    `NUMBA_CPU_FEATURES`, and torch follows `ATEN_CPU_CAPABILITY`.

    Args:
        width: The output size, which must be even; each direction gets half. If the training loss stays high,
            raise this first, and then `depth`. Each costs speed.
        depth: The number of layers.
        window: The most words that are encoded together. A longer Doc is read in windows.
        context: The further words that a window sees on each side. Raise it, with `window`, if context more
            than about 20 words away matters in long Docs.
        precision: How the layer multiplies on a CPU: `"float32"`, `"bfloat16"` or `"int8"`.

    Examples:
        ```ini
        [components.tok2vec.model.encode]
        @architectures = "spacy_dpstruct.BiLSTM.v1"
        width = 256
        precision = "int8"
        ```
    """
    if width % 2 or min(width, depth, window) < 1 or context < 0:
        raise ValueError("A BiLSTM needs an even width, and a depth and a window of at least 1.")
    options = {"width": width, "depth": depth, "window": window, "context": context}
    return sequence_layer("bilstm", BiLSTM, precision=checked_precision(precision), **options)


class BiLSTM(nn.Module):
    """[words, inputs] to [words, width].

    Torch's LSTM runs on other devices, and trains in float32. Our kernels do the rest, with the same weights.
    """

    def __init__(
        self, *, inputs: int, width: int, depth: int, window: int, context: int, precision: str = "float32"
    ) -> None:
        super().__init__()
        self.window, self.context, self.precision = window, context, precision
        sizes = [inputs] + [width] * (depth - 1)
        self.layers = nn.ModuleList(nn.LSTM(size + 1, width // 2, bidirectional=True) for size in sizes)
        self.norm = nn.LayerNorm(width)
        self.dropout = Dropout()
        self.derived = Derived()

    def forward(self, words: Tensor, lengths: Ints) -> Tensor:
        if words.is_cpu and not self.training:
            return self._predict(words, lengths)
        windows = cut_windows(lengths, self.window, self.context)
        if words.is_cpu and dense.is_lowered(self.precision, learning=True):
            states = self._train_lowered(words, windows)
        else:
            states = in_lanes(self.layers, self._read_lanes, words, windows)
        return self.dropout(self.norm(states))

    def _read_lanes(self, states: Tensor, reset: Tensor) -> Tensor:
        for layer in self.layers:
            states, _ = layer(torch.cat([self.dropout(states), reset], -1))
        return states

    def _train_lowered(self, words: Tensor, windows: Windows) -> Tensor:
        states = words.index_select(0, torch.from_numpy(ranges(windows.starts, windows.sizes)))
        precisions = dense.precision_named(self.precision), dense.precision_named("bfloat16")
        sequences = lstm.Sequences.of(windows.sizes)
        for layer in self.layers:
            states = lstm.train(_weights(layer), self.dropout(states), sequences, *precisions)
        return states.index_select(0, torch.from_numpy(windows.slots(offsets_of(windows.sizes)[:-1])))

    def _predict(self, words: Tensor, lengths: Ints) -> Tensor:
        layers = self.derived.get("layers")
        if layers is None:
            precision = dense.precision_named(self.precision)
            layers = self.derived["layers"] = [
                lstm.Layer.of(_weights(each), precision) for each in self.layers
            ]
        if len(lengths) == 1 and lengths[0] <= self.window:
            states, every = lstm.predict(layers, words, lstm.Sequences.of(lengths)), numpy.arange(lengths[0])
            rows.normalise(states, every, self.norm, states, every)
            return states
        inputs = words.detach().numpy()
        outputs = numpy.empty((len(words), len(self.norm.weight)), dtype=numpy.float32)

        def read(group: Windows) -> None:
            # NumPy copies the rows, because torch would start threads of its own within each of ours.
            own = torch.from_numpy(inputs[ranges(group.starts, group.sizes)])
            states = lstm.predict(layers, own, lstm.Sequences.of(group.sizes))
            places = offsets_of(group.sizes)[:-1] + group.core_starts - group.starts
            sources, targets = ranges(places, group.core_sizes), ranges(group.core_starts, group.core_sizes)
            rows.normalise(states, sources, self.norm, outputs, targets)

        groups = _groups(cut_windows(lengths, self.window, self.context), layers[0].inputs.precision.height)
        threads = min(torch.get_num_threads(), len(groups))
        if threads == 1:
            list(map(read, groups))
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(read, groups))
        return torch.from_numpy(outputs)


def _groups(windows: Windows, height: int) -> list[Windows]:
    """Runs of windows with about `_GROUP_WORDS`, in multiples of the rows that a product takes at once."""
    groups, first = [], 0
    while first < len(windows.sizes):
        last = first + height * -(-_GROUP_WORDS // (height * int(windows.sizes[first])))
        groups.append(Windows(*(each[first:last] for each in windows)))
        first = last
    return groups


def _weights(layer: nn.Module) -> lstm.Weights:
    def both(name: str) -> list[Tensor]:
        return [getattr(layer, f"{name}_l0"), getattr(layer, f"{name}_l0_reverse")]

    return lstm.Weights(
        torch.stack([each[:, :-1] for each in both("weight_ih")]),  # the last input only resets lanes
        torch.stack(both("weight_hh")),
        torch.stack(both("bias_ih")) + torch.stack(both("bias_hh")),
    )
