"""Skip connections."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ecc.cost import Ops
from ecc.stages.base import Stage


class Parallel(Stage):
    """Its `paths` all take the row. Their results are added or, if `side_by_side`, joined into `size` values."""

    paths: Any
    size: int
    side_by_side: bool

    def __init__(self, paths: list[Stage], size: int, side_by_side: bool = False) -> None:
        super().__init__(paths=paths, size=size, side_by_side=side_by_side)

    def forward(self, x: Tensor) -> Tensor:
        first, *others = (path(x).flatten(1) for path in self.paths)
        return torch.cat([first, *others], dim=1) if self.side_by_side else sum(others, first)

    def ops(self) -> Ops:
        adding = Ops(add=0 if self.side_by_side else self.size * (len(self.paths) - 1))
        return sum((path.ops() for path in self.paths), adding)

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [self.size]

    def shareable(self) -> list[Tensor]:
        return [tensor for path in self.paths for tensor in path.shareable()]

    @property
    def width(self) -> int:
        return super().width + 2 * self.size

    def describe(self) -> str:
        return f"{'Join' if self.side_by_side else 'Sum'} of {len(self.paths)} paths, {self.size}"
