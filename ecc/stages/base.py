"""The stage, and chains of stages."""

from collections.abc import Iterator
from dataclasses import astuple
from typing import Any, Self

import torch
from torch import Tensor, nn

from ecc.cost import Ops
from ecc.stages.hardware import blocks_of

# Columns of a tally: the fields of Ops, then the distances that k-AESA computed, which are in the others already.
MUL, ADD, CMP, FN, DISTANCES = range(5)
SHAREABLE = "weight", "bias"


class Stage(nn.Module):
    """One step of a deployed classifier, which states its own cost.

    A subclass hands all its constructor's arguments to this one, by name. They become attributes, and are
    what is saved: tensors, stages, lists of stages, and plain JSON values.
    """

    def __init__(self, **fields: Any) -> None:
        super().__init__()
        self._fields = tuple(fields)
        for name, value in fields.items():
            if isinstance(value, Tensor) and value.is_floating_point():
                setattr(self, name, nn.Parameter(value.detach().float().contiguous(), requires_grad=False))
            elif isinstance(value, Tensor):
                self.register_buffer(name, (value if value.dtype == torch.int8 else value.long()).contiguous())
            elif isinstance(value, list) and value and isinstance(value[0], nn.Module):
                setattr(self, name, nn.ModuleList(value))
            else:
                setattr(self, name, value)

    def ops(self) -> Ops:
        """Operations for one row. For a stage that branches, the most that any row could need."""
        raise NotImplementedError

    @property
    def branches(self) -> bool:
        """Whether the work depends on the row, so that it is measured and not traced."""
        return any(part.branches for part in self.parts())

    @property
    def width(self) -> int:
        """About how many values one row occupies while this stage runs."""
        return max((part.width for part in self.parts()), default=1)

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and a tally of what each row cost."""
        return self(x), tally(self.ops(), x)

    def n_bytes(self) -> int:
        own = sum(t.numel() * narrowest(t).itemsize for t in self.fields().values() if isinstance(t, Tensor))
        return own + sum(part.n_bytes() for part in self.parts())

    def shareable(self) -> list[Tensor]:
        """Those of its tensors that another layer may hold too."""
        return [own for name, own in self.fields().items() if name in SHAREABLE and isinstance(own, Tensor)]

    def fields(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self._fields}
        return {name: list(value) if isinstance(value, nn.ModuleList) else value for name, value in values.items()}

    def parts(self) -> Iterator["Stage"]:
        for child in self.children():
            yield from (m for m in (child if isinstance(child, nn.ModuleList) else [child]) if isinstance(m, Stage))

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**self.fields(), **changes})

    def describe(self) -> str:
        return type(self).__name__

    @torch.no_grad()
    def map(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        """`forward` over any number of rows, in bounded scratch memory. The outputs go into `out`, if it is given."""
        blocks = blocks_of(x, self.width)
        first = self(blocks[0]).flatten(1)
        if len(blocks) == 1 and out is None:
            return first
        out = first.new_empty(len(x), first.shape[1]) if out is None else out
        for i, (block, place) in enumerate(zip(blocks, out.split(len(first)))):
            place.copy_(self(block).flatten(1) if i else first)
        return out

    @torch.no_grad()
    def map_measured(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """`measure` over any number of rows, in bounded scratch memory."""
        outputs, tallies = zip(*map(self.measure, blocks_of(x, self.width)))
        return torch.cat(outputs), torch.cat(tallies)


class Branching(Stage):
    """A stage whose work depends on the row. Its `measure` counts that work as it is done."""

    branches = True

    def forward(self, x: Tensor) -> Tensor:
        return self.measure(x)[0]


class Chain(Stage):
    """Stages applied one after another."""

    stages: Any

    def __init__(self, stages: list[Stage]) -> None:
        flat = [part for stage in stages for part in (stage.stages if isinstance(stage, Chain) else [stage])]
        super().__init__(stages=flat)

    def forward(self, x: Tensor) -> Tensor:
        for stage in self.stages:
            x = stage(x)
        return x

    def ops(self) -> Ops:
        return sum((stage.ops() for stage in self.stages), Ops())

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        total = tally(Ops(), x)
        for stage in self.stages:
            x, cost = stage.measure(x)
            total += cost
        return x, total

    def n_bytes(self) -> int:
        """A weight or a bias that several layers share is stored once."""
        every = sum(tensor.nbytes for stage in self.stages for tensor in stage.shareable())
        return super().n_bytes() - every + sum(tensor.nbytes for tensor in self.shareable())

    def shareable(self) -> list[Tensor]:
        tensors = [tensor for stage in self.stages for tensor in stage.shareable()]
        return [t for i, t in enumerate(tensors) if not any(_same(t, other) for other in tensors[:i])]


class Decide(Stage):
    """The class with the highest score. It ends every model, so it is charged but not stored."""

    classes: int

    def __init__(self, classes: int) -> None:
        super().__init__(classes=classes)

    def forward(self, x: Tensor) -> Tensor:
        return x.argmax(dim=1)

    def ops(self) -> Ops:
        return Ops(cmp=self.classes)


def _same(a: Tensor, b: Tensor) -> bool:
    return (a.shape, a.dtype) == (b.shape, b.dtype) and torch.equal(a, b)


def tally(ops: Ops, x: Tensor) -> Tensor:
    return torch.tensor([*astuple(ops), 0], dtype=torch.float64, device=x.device).repeat(len(x), 1)


def narrowest(values: Tensor) -> torch.dtype:
    """The type in which a tensor is deployed and saved."""
    if values.dtype != torch.int64:
        return values.dtype
    low, high = (int(values.min()), int(values.max())) if values.numel() else (0, 0)
    widths = (torch.int8, torch.int16, torch.int32) if low < 0 else (torch.uint8, torch.uint16, torch.int32)
    return next((w for w in widths if torch.iinfo(w).min <= low and high <= torch.iinfo(w).max), torch.int64)
