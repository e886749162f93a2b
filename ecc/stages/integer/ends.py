"""Into integers and out of them. A chip that calls `ecc_predict_int` does neither, so neither is charged."""

import torch
from torch import Tensor

from ecc.cost.ops import Ops
from ecc.stages.base import Chain, Stage
from ecc.stages.elementwise import BLANK

MOST_SCORE = 2**22 - 1  # float32 keeps such scores apart, so the integers can be had back from stored scores
EVEN = 15  # the `bits` of a column whose steps never grow within 16 bits


class _Uncharged(Stage):
    def ops(self) -> Ops:
        return Ops()

    def n_bytes(self) -> int:
        return 0


class Quantise(_Uncharged):
    """(x − offset) / scale, held within `low` and `high` and rounded half away from zero. NaN becomes `BLANK`.

    With `bits`, a column's steps grow as a float's do. They are even up to level 2^(bits + 1), and from there each
    doubling of the value takes 2^bits levels.
    """

    scale: Tensor
    offset: Tensor
    low: int
    high: int
    bits: Tensor | None
    treats_values_apart = True

    def __init__(self, scale: Tensor, offset: Tensor, low: int, high: int, bits: Tensor | None = None) -> None:
        super().__init__(scale=scale, offset=offset, low=low, high=high, bits=bits)

    def forward(self, x: Tensor) -> Tensor:
        if torch.jit.is_tracing():
            return x.flatten(1).new_zeros(x.flatten(1).shape, dtype=torch.int64)
        levels = (x.flatten(1) - self.offset) / self.scale
        if self.bits is not None:
            levels = _compressed(levels, self.bits)
        # Doubling is exact, where adding a half is not.
        twice = (2 * levels.clamp(self.low, self.high)).nan_to_num(2 * BLANK).long()
        return (twice + twice.sign()).div(2, rounding_mode="trunc")

    def n_parameters(self) -> int:
        return 0  # its levels are constants, which nothing learns

    def values(self, levels: Tensor) -> Tensor:
        """Gives the value in the middle of each level."""
        steps = levels.double()
        if self.bits is not None:
            mantissa, doublings = split_levels(levels, self.bits)
            steps = levels.sign() * mantissa * 2 ** doublings.double()
        return torch.where(levels == BLANK, torch.nan, steps * self.scale + self.offset).float()

    def of_columns(self, columns: Tensor) -> "Quantise":
        """Gives the quantiser of a row that holds these columns. All pixels share one scale and one offset."""
        at = columns % len(self.scale)
        bits = None if self.bits is None else self.bits[at]
        return Quantise(self.scale[at], self.offset[at], self.low, self.high, bits)

    def differs_from(self, other: "Quantise") -> Tensor:
        """Tells for each column whether its levels are other than in `other`."""
        bits, other_bits = (EVEN if stage.bits is None else stage.bits for stage in (self, other))
        return (self.scale != other.scale) | (self.offset != other.offset) | (bits != other_bits)


def _compressed(steps: Tensor, bits: Tensor) -> Tensor:
    """Turns even steps into growing levels, which are not yet rounded."""
    octave = 1 << bits
    mantissa, exponent = torch.frexp(steps.abs())
    halvings = exponent - bits - 1
    return torch.where(halvings > 0, steps.sign() * (mantissa * 2 * octave + halvings * octave), steps)


def split_levels(levels: Tensor, bits: Tensor) -> tuple[Tensor, Tensor]:
    """Gives the size of each growing level in even steps, as a mantissa and the number of times to double it."""
    doublings = ((levels.abs() >> bits) - 1).clamp_min(0)
    return levels.abs() - (doublings << bits), doublings


class Dequantise(_Uncharged):
    """Integer scores in the float model's units, of which each is worth `unit`. None is beyond ±`bound`."""

    unit: float
    bound: int
    treats_values_apart = True

    def __init__(self, unit: float, bound: int) -> None:
        super().__init__(unit=unit, bound=bound)

    def forward(self, x: Tensor) -> Tensor:
        return x.float() if torch.jit.is_tracing() else x.float() * self.unit


def score_unit(model: Chain) -> float | None:
    """Returns what 1 in an integer model's scores is worth, and None for a float model."""
    last = model.stages[-1] if len(model.stages) else None
    return last.unit if isinstance(last, Dequantise) else None
