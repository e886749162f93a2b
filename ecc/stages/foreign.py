"""A user's model that has no equivalent in stages. It can be scored, and perhaps counted, but not saved."""

from collections.abc import Callable

import torch
from torch import Tensor

from ecc.cost.ops import UNKNOWN, Ops
from ecc.stages.base import Stage, tally

ASSUMED_WIDTH = 4096  # values for a row, at least, since much of what the model holds cannot be seen


class Foreign(Stage):
    """A user's model, of which `score` maps rows to scores. `reason` says why only those can be stored.

    `count` gives the operations for one row on the CPU, and `size` is in bytes. Either is None where it is unknown.
    `width` is the most values that it is known to hold for one row.
    """

    def __init__(
        self,
        score: Callable[[Tensor], Tensor],
        reason: str,
        count: Callable[[Tensor], Ops] | None,
        size: int | None,
        width: int = 1,
    ) -> None:
        super().__init__()
        self.score = score
        self.reason = reason
        self.count = count
        self.size = size
        self._width = width

    @property
    def branches(self) -> bool:
        return True

    @property
    def width(self) -> int:
        return max(ASSUMED_WIDTH, self._width)

    def forward(self, x: Tensor) -> Tensor:
        return self.score(x.flatten(1))

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if self.count is None:
            return self(x), tally(self.ops(), x)
        tallies = [tally(self.count(row), row) for row in x.flatten(1).cpu().split(1)]
        return self(x), torch.cat(tallies).to(x.device)

    def ops(self) -> Ops:
        return UNKNOWN


def foreign_part(stage: Stage) -> Foreign | None:
    return next((part for part in stage.modules() if isinstance(part, Foreign)), None)
