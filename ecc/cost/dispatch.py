"""Counts a user's module while it runs, so that branches, which a trace drops, are seen."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from ecc.cost.ops import Ops
from ecc.cost.rules import FREE, RULES, Shape


class _Counter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.ops = Ops()
        self.unknown: set[str] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__.removesuffix("_")
        if name not in FREE:
            shapes = [Shape(arg.shape) if isinstance(arg, Tensor) else arg for arg in args]
            try:
                rule = RULES[name]
                self.ops += rule(shapes, Shape((result[0] if isinstance(result, tuple) else result).shape))
            except KeyError:
                self.unknown.add(name)
        return result


def count(module: nn.Module, sample: Tensor) -> tuple[Ops, set[str]]:
    """The operations that `module` runs on one row, and the operators that have no rule."""
    # Not inference_mode, which changes the operators' names.
    with torch.no_grad(), _Counter() as counter:
        module(sample)
    return counter.ops, counter.unknown
