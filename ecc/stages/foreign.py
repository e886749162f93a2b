"""A user's model that has no equivalent in stages. It can be scored, and perhaps counted, but not saved."""

from collections.abc import Callable

import torch
from torch import Tensor

from ecc.cost import Ops
from ecc.stages.base import Stage, tally


class Foreign(Stage):
    """`score` maps rows to scores. `count` gives one row's operations, and is None where they are unknown."""

    def __init__(
        self, score: Callable[[Tensor], Tensor], reason: str, count: Callable[[Tensor], Ops] | None, size: int | None
    ) -> None:
        super().__init__()
        self.score, self.reason, self.count, self.size = score, reason, count, size

    @property
    def branches(self) -> bool:
        return True

    @property
    def width(self) -> int:
        return 4096

    def forward(self, x: Tensor) -> Tensor:
        return self.score(x.flatten(1))

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if self.count is None:
            return self(x), tally(self.ops(), x)
        return self(x), torch.cat([tally(self.count(row), row) for row in x.flatten(1).split(1)])

    def ops(self) -> Ops:
        return Ops(*[float("nan")] * 4)


def foreign_part(stage: Stage) -> Foreign | None:
    return next((part for part in stage.modules() if isinstance(part, Foreign)), None)
