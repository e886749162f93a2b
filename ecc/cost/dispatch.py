"""Counts a user's module while it runs, so that branches, which a trace drops, are seen."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode  # torch documents this class, but has no public path to it

from ecc.cost.ops import Ops
from ecc.cost.rules import FREE, MUL, RULES, Shape


def count(module: nn.Module, sample: Tensor) -> tuple[Ops, set[str]]:
    """Returns the operations that `module` runs on one row, and the operators that have no rule.

    Both must be on the CPU: other devices run other operators for the same layers.
    """
    counter = _Counter()
    # Not inference_mode, which changes the operators' names.
    with torch.no_grad(), _unfused(), _WorkOutsideTorch(counter.unknown), counter:
        module(sample)
    return counter.ops, counter.unknown


class _Counter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.ops = Ops()
        self.unknown: set[str] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__.removesuffix("_")
        if func.namespace != "aten":
            self.unknown.add(f"{func.namespace}::{name}")
        elif name in RULES:
            self._add(name, args, kwargs or {}, result[0] if isinstance(result, tuple) else result)
        elif name not in FREE:
            self.unknown.add(name)
        return result

    def _add(self, name: str, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        if any(isinstance(arg, Tensor) and (arg.is_complex() or arg.layout != torch.strided) for arg in args):
            self.unknown.add(f"{name} on complex or sparse values")
            return
        out = Shape(getattr(result, "shape", ()))
        factors = sum(kwargs.get(factor, 1) not in (0, 1) for factor in ("alpha", "beta", "value"))
        self.ops += RULES[name]([Shape(arg.shape) if isinstance(arg, Tensor) else arg for arg in args], out)
        self.ops += MUL * (factors * out.size)


class _WorkOutsideTorch(TorchFunctionMode):
    """Notes when values leave for NumPy or a list, where the work on them cannot be seen."""

    def __init__(self, unknown: set[str]) -> None:
        super().__init__()
        self.unknown = unknown

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.numpy, Tensor.__array__, Tensor.tolist) and args[0].is_floating_point():
            self.unknown.add("work outside torch")
        return func(*args, **(kwargs or {}))


@contextmanager
def _unfused() -> Iterator[None]:
    """Makes recurrent, attention and transformer layers run as plain operators, and not as one fused kernel each."""
    backends: Any = torch.backends
    onednn = backends.mkldnn.enabled
    fast_path = backends.mha.get_fastpath_enabled()
    backends.mkldnn.enabled = False
    backends.mha.set_fastpath_enabled(False)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        backends.mkldnn.enabled = onednn
        backends.mha.set_fastpath_enabled(fast_path)
