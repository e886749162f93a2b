"""Into integers and out of them. A chip that calls `ecc_predict_int` does neither, so neither is charged."""

import torch
from torch import Tensor

from ecc.cost.ops import Ops
from ecc.stages.base import Chain, Stage
from ecc.stages.elementwise import BLANK

MOST_SCORE = 2**22 - 1  # float32 keeps such scores apart, so the integers can be had back from stored scores


class _Uncharged(Stage):
    def ops(self) -> Ops:
        return Ops()

    def n_bytes(self) -> int:
        return 0


class Quantise(_Uncharged):
    """(x − offset) / scale, held within `low` and `high` and rounded half away from zero. NaN becomes `BLANK`."""

    scale: Tensor
    offset: Tensor
    low: int
    high: int

    def __init__(self, scale: Tensor, offset: Tensor, low: int, high: int) -> None:
        super().__init__(scale=scale, offset=offset, low=low, high=high)

    def forward(self, x: Tensor) -> Tensor:
        if torch.jit.is_tracing():
            return x.flatten(1).new_zeros(x.flatten(1).shape, dtype=torch.int64)
        levels = ((x.flatten(1) - self.offset) / self.scale).clamp(self.low, self.high)
        # Doubling is exact, where adding a half is not.
        twice = (2 * levels).nan_to_num(2 * BLANK).long()
        return (twice + twice.sign()).div(2, rounding_mode="trunc")


class Dequantise(_Uncharged):
    """Integer scores in the float model's units, of which each is worth `unit`. None is beyond ±`bound`."""

    unit: float
    bound: int

    def __init__(self, unit: float, bound: int) -> None:
        super().__init__(unit=unit, bound=bound)

    def forward(self, x: Tensor) -> Tensor:
        return x.float() if torch.jit.is_tracing() else x.float() * self.unit


def score_unit(model: Chain) -> float | None:
    """What 1 in an integer model's scores is worth. None for a float model."""
    last = model.stages[-1] if len(model.stages) else None
    return last.unit if isinstance(last, Dequantise) else None
