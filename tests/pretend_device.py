"""A second device for machines that have only a CPU.

Its tensors claim to be on "meta" and carry real values. Like CUDA, it refuses to mix them with host tensors,
to draw them from a host generator, or to turn them into NumPy arrays. It counts the operations for which a GPU
would make the host wait, and those for which it would launch a kernel. It rests on private parts of torch.
"""

from collections import Counter
from contextlib import contextmanager
from unittest import mock

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

DEVICE = torch.device("meta")
WAITS, LAUNCHES = Counter(), Counter()
_WAITING = {
    "_local_scalar_dense",
    "equal",
    "nonzero",
    "masked_select",
    "_unique2",
    "unique_dim",
    "_linalg_check_errors",
}
_NO_KERNEL = {"empty", "empty_like", "empty_strided", "new_empty", "_unsafe_view", "_local_scalar_dense"}
_TAKE_HOST_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        self = torch.Tensor._make_wrapper_subclass(cls, held.shape, device=DEVICE, **layout)
        self.held = held
        return self

    def __repr__(self):
        return f"Remote({self.held!r})"

    def tolist(self):
        WAITS["tolist"] += 1
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _execute(operator, args, kwargs or {})


def _tensors(values):
    """Every operator passes through here and `_mapped`, and torch's own pytree functions take far longer."""
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif type(value) in (list, tuple):
            yield from _tensors(value)


def _mapped(kind, change, value):
    if type(value) in (list, tuple):
        return type(value)([_mapped(kind, change, item) for item in value])
    return change(value) if isinstance(value, kind) else value


def _held(value):
    return _mapped(Remote, lambda tensor: tensor.held, value)


def _execute(operator, args, kwargs):
    name = operator.overloadpacket.__name__
    tensors = list(_tensors((*args, *kwargs.values())))
    if any(not isinstance(tensor, Remote) and tensor.is_meta for tensor in tensors):
        raise RuntimeError(f"{operator} got a tensor whose values the pretend device has lost")
    if name in _TAKE_HOST_INDICES and isinstance(args[0], Remote):
        tensors = list(_tensors((args[0], args[2:])))
    remote = any(isinstance(tensor, Remote) for tensor in tensors)
    if remote and name != "copy_" and any(not isinstance(tensor, Remote) and tensor.dim() for tensor in tensors):
        raise RuntimeError(f"{operator} mixes host and device tensors")
    masked = name in _TAKE_HOST_INDICES and any(index is not None and index.dtype == torch.bool for index in args[1])
    crossing = name == "_to_copy" and kwargs.get("device") and remote != (kwargs["device"] == DEVICE)
    if crossing or (remote and (masked or name in _WAITING)):
        WAITS[name] += 1
    if kwargs.get("device") is not None:
        remote, kwargs = kwargs["device"] == DEVICE, {**kwargs, "device": torch.device("cpu")}
    if remote and not (crossing or operator.is_view or name in _NO_KERNEL):
        LAUNCHES[name] += 1
    if remote and kwargs.get("generator") is not None:
        raise RuntimeError(f"{operator} draws a device tensor from a host generator")

    plain_args = _held(args)
    result = operator(*plain_args, **{key: _held(value) for key, value in kwargs.items()})
    if "out" in kwargs:
        return kwargs["out"]
    if operator._schema.is_mutable and result is plain_args[0]:
        return args[0]
    return _mapped(torch.Tensor, Remote, result) if remote else result


class _Operators(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _execute(operator, args, kwargs or {})


def _lists_as_tensors(index):
    if isinstance(index, tuple):
        return tuple(map(_lists_as_tensors, index))
    return torch.as_tensor(index) if isinstance(index, list | np.ndarray) else index


class _Constants(TorchFunctionMode):
    """Python numbers become tensors before the dispatcher sees them, so they are made on the host and moved."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.tensor and kwargs.get("device") == DEVICE:
            return function(*args, **{**kwargs, "device": "cpu"}).to(DEVICE)
        if function is torch.Tensor.new_tensor and isinstance(args[0], Remote):
            return args[0].held.new_tensor(*args[1:], **kwargs).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(args[0], Remote):
            args = (args[0], _lists_as_tensors(args[1]), *args[2:])
        if function is torch.Tensor.__setitem__ and isinstance(args[0], Remote) and not torch.is_tensor(args[2]):
            args = (*args[:2], torch.tensor(args[2], dtype=args[0].dtype))
        if function is torch.Tensor.matmul and isinstance(args[0], Remote) and args[0].dim() == 1:
            return (args[0][None] @ args[1])[0]  # torch would reshape the result in place, unseen by the wrapper
        return function(*args, **kwargs)


@contextmanager
def pretend_device():
    # Wrapped tensors cannot be viewed in inference mode, which only saves time.
    plain = mock.patch.multiple(torch.inference_mode, __enter__=lambda self: None, __exit__=lambda self, *_: None)
    with plain, _Constants(), _Operators():
        yield DEVICE
