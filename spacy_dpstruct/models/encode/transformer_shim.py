"""How a Hugging Face model is run and trained. Importing this needs the extra `transformers`."""

import contextlib
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import srsly
import torch
from spacy_transformers.data_classes import HFObjects
from spacy_transformers.layers.hf_shim import HFShim
from thinc.api import Optimizer
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..._compat import has_fast_bfloat16
from ...kernels.dense import is_lowered
from ..linear import Linear, lower_linear_layers
from ..shim import leave_parents_threads


class TransformerShim(HFShim):
    """spacy-transformers' shim with bfloat16 products, and a learning rate of its own.

    bfloat16 needs no gradient scaler, so it is safe with `accumulate_gradient`. The weights stay float32.
    Torch's fused AdamW takes 0.1 s a step for a base-size model on one core, and Thinc's Adam 1.1 s.
    """

    def __init__(
        self, objects: HFObjects, *, rate_scale: float, bfloat16: bool, frozen_layers: int, int8: bool
    ) -> None:
        super().__init__(objects, grad_scaler_config={})
        self.rate_scale, self.bfloat16, self.frozen_layers = rate_scale, bfloat16, frozen_layers
        self.int8, self._lowered = int8, list[Linear]()
        self._adam: torch.optim.AdamW | None = None

    def __call__(self, inputs: Any, is_train: bool) -> tuple[Any, Callable[..., Any]]:
        leave_parents_threads()
        if is_train:
            self._freeze()
        device, bfloat16 = self.device, self.bfloat16
        in_int8 = self.int8 and not is_train and device.type == "cpu" and is_lowered("int8", False)
        if in_int8:
            self._lowered, bfloat16 = self._lowered or lower_linear_layers(self._model, "int8"), False
        for layer in self._lowered:  # they stay in the model, but training must not round to 8 bits
            layer.precision = "int8" if in_int8 else "float32"
        with (
            torch.autocast(device.type, torch.bfloat16, enabled=bfloat16 and has_fast_bfloat16(device)),
            # On a CPU, the backward pass of flash attention takes three times as long as plain products.
            sdpa_kernel(SDPBackend.MATH) if is_train and device.type == "cpu" else contextlib.nullcontext(),
        ):
            output, backprop = super().__call__(inputs, is_train)
        for name, value in output.items():
            if isinstance(value, torch.Tensor):
                output[name] = value.float()
        return output, backprop

    def _freeze(self) -> None:
        # A third of the weights, of which a batch touches few.
        self._model.get_input_embeddings().requires_grad_(False)
        if self.frozen_layers:
            layers = next(each for each in self._model.modules() if isinstance(each, torch.nn.ModuleList))
            if self.frozen_layers >= len(layers):
                raise ValueError(f"frozen_layers must be below the model's {len(layers)} layers.")
            first_trained = next(layers[self.frozen_layers].parameters())
            for parameter in self._model.parameters():  # from the input upwards
                if parameter is first_trained:
                    break
                parameter.requires_grad_(False)

    def finish_update(self, optimizer: Optimizer) -> None:
        if self._adam is None:
            self._adam = torch.optim.AdamW(self._model.parameters(), fused=True)
        self._adam.param_groups[0].update(
            lr=self.rate_scale * optimizer.learn_rate,
            betas=(optimizer.b1, optimizer.b2),
            eps=optimizer.eps,
            weight_decay=optimizer.L2,
        )
        if optimizer.grad_clip:
            torch.nn.utils.clip_grad_norm_(self._model.parameters(), optimizer.grad_clip)
        self._adam.step()
        self._adam.zero_grad()
        for layer in self._lowered:
            layer.derived.clear()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_adam": None}  # its moments would triple the size of a copy

    def from_bytes(self, bytes_data: bytes) -> "TransformerShim":
        _check_tokenizer_files(srsly.msgpack_loads(bytes_data)["tokenizer"])
        self._adam, self._lowered = None, []  # loading makes new parameters
        return super().from_bytes(bytes_data)


def _check_tokenizer_files(files: dict[str, Any]) -> None:
    """spacy-transformers writes these files by name, and loads them with the options under "kwargs".

    A path could overwrite any file, and the option `trust_remote_code` would run the files as code.
    """
    paths = [name for name in files if PurePath(name).name != name]
    if unexpected := paths + [option for option in files.get("kwargs", {}) if option != "use_fast"]:
        raise ValueError(
            f"This saved transformer is refused: its tokenizer holds {unexpected[0]!r}, which saving "
            "never writes. The file is damaged or has been changed."
        )
