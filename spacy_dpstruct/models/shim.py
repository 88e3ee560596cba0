"""Torch modules inside Thinc models, with sizes that are known only once the data is."""

import abc
import contextlib
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from thinc.api import Model, Optimizer, PyTorchShim, Shim
from thinc.util import get_torch_default_device
from torch import nn

from .._compat import shapes_only
from .dropout import Dropout
from .rows import as_array, as_tensor
from .storage import Saved

_process = os.getpid()


def leave_parents_threads() -> None:
    """Keep torch to one thread in a forked process, which would wait for ever for its parent's threads."""
    global _process
    if _process != os.getpid():
        _process = os.getpid()
        torch.set_num_threads(1)


class Prepared(nn.Module, abc.ABC):
    """A module that reads something once, before training starts."""

    @abc.abstractmethod
    def prepare(self, segments: Callable[[], Iterable[str]]) -> None:
        """Read what the module needs. Calling `segments` gives the text of each gold span."""


class SelfUpdating(nn.Module, abc.ABC):
    """A module with weights that learn by a rule of its own, and not by the optimiser's."""

    @abc.abstractmethod
    def finish_update(self, learn_rate: float) -> None:
        """Apply the gradients that have been gathered since the last call."""


class Derived(dict[str, Any]):
    """A module's cache of what it works out from its weights. The shim empties it when the weights change.

    A copy starts empty, as it may be for another processor.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return Derived, ()


class ModuleShim(PyTorchShim):
    """Holds the module that `factory(**sizes)` builds.

    The config names the factory; a saved model holds only sizes and safetensors, so loading runs no code.
    The module rests in evaluation mode. Any of its submodules may be `Prepared` or `SelfUpdating`, or keep
    a `Derived` in an attribute.
    """

    rate_scale = 1.0  # times the optimiser's learning rate
    is_compact = False  # it was loaded from the compact form and has not changed, so it saves in that form

    def __init__(self, factory: Callable[..., nn.Module]) -> None:
        super().__init__(nn.Module())
        self.factory = factory
        # Settled now, like a Model's `ops`, because another thread has another default. The module lies where
        # Thinc's arrays do, and under MPS those are NumPy's.
        default = get_torch_default_device()
        self._device = default if default.type == "cuda" else torch.device("cpu")

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        for submodule in self._model.modules():
            if isinstance(submodule, nn.LSTM):
                submodule.flatten_parameters()  # a copy's weights have left the one buffer that cuDNN needs

    def to_device(self, device_type: str, device_id: int) -> None:
        super().to_device(device_type, device_id)
        self._device = torch.device("cuda", device_id) if device_type == "gpu" else torch.device("cpu")

    @property
    def built(self) -> bool:
        return bool(self.cfg)

    @property
    def module(self) -> Any:
        if not self.built:
            raise ValueError(
                "[E109] This component has no weights: it needs training, with `spacy train` or after "
                'nlp.initialize(). For English, a trained pipeline is ready: spacy.load("en_dpstruct_sm").'
            )
        leave_parents_threads()
        return self._model

    def build(self, **sizes: int) -> None:
        self.cfg, self.is_compact = sizes, False
        self._model = self.factory(**sizes).to(self._device).eval()

    def prepare(self, segments: Callable[[], Iterable[str]]) -> None:
        """Call each submodule that is `Prepared`."""
        for submodule in self.module.modules():
            if isinstance(submodule, Prepared):
                submodule.prepare(segments)

    def add_outputs(self, outputs: int) -> None:
        """Grow the module to more outputs, without changing which of the old ones wins."""
        old = self.module.state_dict()
        self.build(**{**self.cfg, "outputs": outputs})
        for name, new in self._model.state_dict().items():
            weights = old[name]
            for axis, size in enumerate(new.shape if new.is_floating_point() else ()):
                if size > weights.shape[axis]:
                    # An average output never beats the best one, and the lower bias leaves it little mass.
                    mean = weights.mean(axis, keepdim=True) - (4.0 if name.endswith("bias") else 0.0)
                    weights = torch.cat(
                        [weights, mean.repeat_interleave(size - weights.shape[axis], axis)], axis
                    )
            old[name] = weights
        self._model.load_state_dict(old)

    @contextlib.contextmanager
    def running(self, is_train: bool, dropout: float) -> Iterator[Any]:
        """Give the module, with dropout and autograd on exactly when training."""
        module = self.module
        if not is_train:
            with torch.no_grad():
                yield module
            return
        self.is_compact = False  # a table may grow
        for layer in module.modules():
            if isinstance(layer, nn.Dropout):
                layer.p = dropout * (layer.scale if isinstance(layer, Dropout) else 1.0)
        try:
            with torch.enable_grad():
                yield module.train()
        finally:
            module.eval()

    def _parameters(self) -> Iterator[tuple[tuple[int, str], nn.Parameter]]:
        # With the shape in the key, a resized parameter gets new state, and none clashes with Thinc's.
        for name, parameter in self._model.named_parameters():
            yield (self.id, f"{name}{tuple(parameter.shape)}"), parameter

    def finish_update(self, optimizer: Optimizer) -> None:
        self.is_compact = False
        for submodule in self._model.modules():
            if isinstance(submodule, SelfUpdating):
                submodule.finish_update(self.rate_scale * optimizer.learn_rate)
        stepped = []
        for key, parameter in self._parameters():
            if parameter.grad is not None:
                arrays: Any = as_array(parameter.data), as_array(parameter.grad)
                stepped.append((parameter, as_tensor(optimizer(key, *arrays, lr_scale=self.rate_scale)[0])))
                parameter.grad = None
        self._assign(stepped)

    @contextlib.contextmanager
    def use_params(self, params: dict[Any, Any]) -> Iterator[None]:
        # Thinc's own version looks for keys that its optimiser never writes.
        averaged = [(key, parameter) for key, parameter in self._parameters() if key in params]
        saved = [(parameter, parameter.data.clone()) for _, parameter in averaged]
        self._assign((parameter, as_tensor(params[key])) for key, parameter in averaged)
        try:
            yield
        finally:
            self._assign(saved)

    def _assign(self, values: Iterable[tuple[nn.Parameter, torch.Tensor]]) -> None:
        # In place: cuDNN needs an LSTM's weights to stay in their one buffer.
        for parameter, value in values:
            parameter.data.copy_(value)
        for submodule in self._model.modules():
            for value in vars(submodule).values():
                if isinstance(value, Derived):
                    value.clear()

    def copy(self) -> "ModuleShim":
        twin = super().copy()
        twin.id = Shim(None).id  # a shared id would mean shared optimiser state
        return twin

    def to_bytes(self) -> bytes:
        return Saved(self.cfg, self._model.state_dict(), self.is_compact).to_bytes()

    def from_bytes(self, bytes_data: bytes) -> "ModuleShim":
        try:
            saved = Saved.from_bytes(bytes_data)
            if saved.sizes:
                with shapes_only():  # so that sizes in a damaged file allocate no memory
                    module = self.factory(**saved.sizes)
                module.load_state_dict(saved.state, assign=True)
                self.cfg, self._model = saved.sizes, module.to(self._device).eval()
                self.is_compact = saved.compact
        except (ValueError, KeyError, TypeError, RuntimeError, zlib.error) as error:
            raise ValueError(f"The saved weights are damaged or do not fit the config: {error}") from error
        return self


def torch_layer(name: str, forward: Callable[..., Any], shim: ModuleShim, **options: Any) -> Model:
    """Make a Thinc layer around one shim. Its dropout follows the `drop` of `nlp.update`."""
    return Model(name, forward, shims=[shim], attrs={"dropout_rate": 0.0}, **options)


def shim_of(layer: Model) -> ModuleShim:
    (shim,) = layer.shims
    assert isinstance(shim, ModuleShim)
    return shim


def running(layer: Model, is_train: bool) -> contextlib.AbstractContextManager[Any]:
    """Give the module of a `torch_layer`, ready to be called."""
    return shim_of(layer).running(is_train, layer.attrs["dropout_rate"])
