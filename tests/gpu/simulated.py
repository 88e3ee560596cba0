"""A second device that needs no GPU. Its tensors and arrays hold real values on the host, but say that
they are elsewhere, and refuse to mix with the host's as CUDA's tensors and CuPy's arrays do.

A backward pass runs out of its sight, on the host.
"""

import contextlib
import functools
import threading
import types

import numpy
import pytest
import thinc
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin
from thinc.api import Ops, get_current_ops, get_ops, set_current_ops
from torch import Tensor
from torch.overrides import TorchFunctionMode


def mapped(function, value):
    if type(value) in (list, tuple) or type(value).__module__ == "torch.return_types":
        return type(value)([mapped(function, each) for each in value])
    if type(value) is dict:
        return {key: mapped(function, each) for key, each in value.items()}
    return function(value)


def leaves(value):
    found = []
    mapped(found.append, value)
    return found


def is_away(tensor):
    return hasattr(tensor.untyped_storage(), "away")


def send(value):
    """Mark the memory, so that views of it, and parameters that adopt it, are on the device too."""
    if isinstance(value, Tensor):
        with torch._C.DisableTorchFunction():
            value.untyped_storage().away = True
    return value


class Device(TorchFunctionMode):
    """While this is active in a thread, that thread has a device of the given type."""

    def __init__(self, kind):
        super().__init__()
        self.device = torch.device(kind, 0)

    def __torch_function__(self, function, _, arguments=(), options=None):
        options, name = dict(options or {}), getattr(function, "__name__", "")
        tensors = [each for each in leaves([arguments, options]) if isinstance(each, Tensor)]
        away = [is_away(each) for each in tensors]
        if name == "__get__":
            answers = {"device": self.device, "is_cpu": False, f"is_{self.device.type}": True}
            name = function.__self__.__name__
            if away[0] and name in answers:
                return answers[name]
            result = function(*arguments)
            return send(result) if away[0] and name == "grad" else result
        if name in ("__set__", "copy_", "_has_compatible_shallow_copy_type", "_parse_to"):
            return function(*arguments, **options)
        if name in ("to", "cpu"):
            return self.move(name, *arguments, **options)
        if name in ("numpy", "__array__") and away[0] and not options.get("force"):
            raise TypeError("A tensor on the device cannot be read as a NumPy array.")
        if name == "register_hook" and away[0]:
            return function(arguments[0], functools.partial(self.call_hook, arguments[1]))
        if name in ("__getitem__", "__setitem__") and away[0]:  # its indices may be on the host
            tensors = [each for each in arguments[2:] if isinstance(each, Tensor)]
        if any(away) and any(each.ndim and not is_away(each) for each in tensors):
            raise RuntimeError(f"{name} was given tensors on two devices.")
        leaves_host = any(away)
        if options.get("device") is not None:
            leaves_host = torch.device(options["device"]).type == self.device.type
            options["device"] = "cpu" if leaves_host else options["device"]
            if name == "as_tensor" and leaves_host:  # which would share the host's memory
                return send(function(*arguments, **options).clone())
        result = function(*arguments, **options)
        return mapped(send, result) if leaves_host else result

    def call_hook(self, hook, gradient):
        with self:
            return hook(send(gradient.clone()))

    def move(self, name, tensor, *arguments, **options):
        away, dtype = name == "to" and is_away(tensor), tensor.dtype
        for each in (*arguments, *options.values()):
            if isinstance(each, Tensor):
                away, dtype = is_away(each), each.dtype
            elif isinstance(each, torch.dtype):
                dtype = each
            elif isinstance(each, str | torch.device):
                away = torch.device(each).type == self.device.type
        moved = tensor.to(dtype, copy=away != is_away(tensor) or options.get("copy", False))
        return send(moved) if away else moved


def on_arrays(function):
    """The NumPy function for `Array`s."""

    def unwrap(value):
        if isinstance(value, numpy.ndarray) and value.ndim:
            raise TypeError(f"{function} was given a NumPy array, where it needs one on the device.")
        return value.host if isinstance(value, Array) else value

    def call(*arguments, **options):
        result = function(*mapped(unwrap, arguments), **mapped(unwrap, options))
        return mapped(lambda each: Array(each) if isinstance(each, numpy.ndarray) else each, result)

    return call


class Array(NDArrayOperatorsMixin):
    """Stands for CuPy's."""

    def __init__(self, host):
        self.host = host

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        return on_arrays(getattr(ufunc, method))(*arguments, **options)

    def __array_function__(self, function, _, arguments, options):
        return on_arrays(function)(*arguments, **options)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self.host, name)
        return on_arrays(value) if callable(value) else Array(value) if name == "T" else value

    def __len__(self):
        return len(self.host)

    def __getitem__(self, index):  # an index may be on the host
        found = self.host[mapped(to_host, index)]
        return Array(found) if isinstance(found, numpy.ndarray) else found

    def __setitem__(self, index, value):
        self.host[mapped(to_host, index)] = to_host(value)

    def __dlpack__(self):
        return self

    def get(self):
        return self.host.copy()


def to_host(value):
    return value.host if isinstance(value, Array) else value


class ArrayModule(types.SimpleNamespace):
    """Stands for the module `cupy`."""

    def split(self, array, places):
        return list(map(Array, numpy.split(array.host, places)))

    def __getattr__(self, name):
        value = getattr(numpy, name)
        if name in ("asarray", "array", "ascontiguousarray"):
            return lambda data, *rest, **options: Array(value(to_host(data), *rest, **options))
        return on_arrays(value) if callable(value) and not isinstance(value, type) else value


class ArrayOps(Ops):
    name, device_type, xp = "cupy", "gpu", ArrayModule(ndarray=Array, save=numpy.save)

    def __init__(self):
        super().__init__("gpu", 0)

    def to_numpy(self, data, *, byte_order=None):
        return to_host(data)

    def asarray(self, data, *, dtype=None):
        return self.xp.asarray(data, dtype=dtype)


def view_as_array(tensor):
    with torch._C.DisableTorchFunction():
        return Array(tensor.detach().numpy())


@contextlib.contextmanager
def simulated(kind):
    """As after `spacy.require_gpu()` on a machine with "cuda" or "mps". New threads start with NumPy."""
    with pytest.MonkeyPatch.context() as patch, Device(kind):
        patch.setenv("DPSTRUCT_KERNELS", "cpu")
        run = threading.Thread.run

        @functools.wraps(run)
        def run_with_device(thread):
            with Device(kind):
                run(thread)

        patch.setattr(threading.Thread, "run", run_with_device)
        if kind == "cuda":
            patch.setattr(torch.cuda, "current_device", lambda: 0)
            patch.setattr(torch.backends.cudnn, "is_acceptable", lambda _: False)
            for module in torch, torch.utils.dlpack:
                patch.setattr(module, "from_dlpack", lambda array: send(torch.from_numpy(array.host)))
            patch.setattr(torch.utils.dlpack, "to_dlpack", view_as_array)
            patch.setattr(thinc.util, "cupy_from_dlpack", lambda array: array)
            patch.setattr(thinc.util, "cupy", ArrayOps.xp)
            patch.setattr(thinc.util, "has_cupy", True)
            for module in thinc.backends, thinc.backends.cupy_ops:
                patch.setattr(module, "CupyOps", ArrayOps)
        before = get_current_ops()
        set_current_ops(ArrayOps() if kind == "cuda" else get_ops("mps"))
        try:
            yield
        finally:
            set_current_ops(before)
