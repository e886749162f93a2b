"""An integer model so far, what its outputs stand for, and moving them onto other integers."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ecc.stages import Conv, Conv1d, Stage
from ecc.stages.integer import IntDistances, IntProducts, Lookup, Quantise, Rescale
from ecc.stages.integer.ends import MOST_SCORE

MOST_SUM = 2**31 - 1
BYTE, SHORT = 255, 2**15 - 1
HEADROOM = 2  # a later row may go this many times as far as the sample did, where the bits allow
KEPT_BITS = 17  # of a sum that is rescaled, which leaves the rest of 32 to its multiplier


@dataclass(frozen=True)
class Flow:
    """The `stages` give the integers `x` for a sample of rows. Each stands for x * step + shift of the float model.

    No row can give an integer outside `low` to `high`. `step` and `shift` are float64, with one for each value.
    """

    stages: tuple[Stage, ...]
    x: Tensor
    step: Tensor
    shift: Tensor
    low: int
    high: int
    exact: Tensor  # what the float model has at this point
    fine: bool = False  # the input has 16 bits, so hidden units get as many
    channels: int | None = None  # of values along time, which then share their multipliers
    inputs: Quantise | None = None  # what made `x`, for as long as that is the model's own input
    even: Quantise | None = None  # the input's levels for all stages but trees

    @property
    def real(self) -> Tensor:
        return self.x * self.step + self.shift

    @property
    def size(self) -> int:
        return self.x.shape[1]

    @property
    def bound(self) -> int:
        return max(-self.low, self.high)

    @property
    def is_bytes(self) -> bool:
        return self.low >= 0 and self.high <= BYTE

    @property
    def has_one_step(self) -> bool:
        return is_uniform(self.step) and float(self.step[0]) > 0

    @property
    def most_level(self) -> int:
        """The largest 16-bit value for which any 8-bit dot product of a row fits 32 bits."""
        return max(1, min(SHORT, MOST_SUM // (128 * self.size)))

    def then(self, stage: Stage, step: Tensor | float, shift: Tensor | float, low: int, high: int) -> "Flow":
        x = stage.map(self.x)
        channels = self.channels if isinstance(stage, Rescale | Lookup) else None
        after = replace(self, stages=(*self.stages, stage), x=x, low=low, high=high, channels=channels)
        return after.standing_for(step, shift)

    def onto(self, step: Tensor | float, shift: Tensor | float, low: int, high: int) -> "Flow":
        """The same values as integers from `low` to `high` with this step and shift."""
        return self.rescaled(self.step / step, (self.shift - shift) / step, low, high).standing_for(step, shift)

    def standing_for(self, step: Tensor | float, shift: Tensor | float) -> "Flow":
        step, shift = (torch.as_tensor(value, dtype=torch.float64).expand(self.size) for value in (step, shift))
        return replace(self, step=step, shift=shift, inputs=None)

    def rescaled(self, gain: Tensor, bias: Tensor, low: int, high: int) -> "Flow":
        """x * gain + bias, rounded. A layer's sums are rescaled as they are made, so that they need no buffer."""
        last = self.stages[-1] if self.stages else None
        if not isinstance(last, IntProducts | IntDistances) or last.rescale is not None:
            runs = self.channels if self.channels and all(map(is_uniform, gain.view(self.channels, -1))) else self.size
            return self.then(_rescale(self, gain, bias, runs, low, high), 1, 0, low, high)
        convolved = isinstance(last, IntProducts) and isinstance(last.layer, Conv | Conv1d)
        planes = len(last.layer.weight) if isinstance(last, IntProducts) and convolved else self.size
        if not all(map(is_uniform, gain.view(planes, -1))):
            return self.then(_rescale(self, gain, bias, self.size, low, high), 1, 0, low, high)
        rescale = _rescale(self, gain, bias, planes, low, high)
        return replace(self.then(rescale, 1, 0, low, high), stages=(*self.stages[:-1], last.replace(rescale=rescale)))

    def as_bytes(self) -> "Flow":
        """With one step and one shift for all values, and room for zero, which pads images."""
        if self.is_bytes and self.has_one_step and is_uniform(self.shift):
            return self
        least, most = min(float(self.real.min()), 0), max(float(self.real.max()), 0)
        step = (most - least) / BYTE or 1.0
        return self.onto(step, round(least / step) * step, 0, BYTE)

    def around_zero(self, most: int) -> "Flow":
        """With one step, no shift, and no integer beyond ±`most`."""
        if self.has_one_step and not self.shift.any() and self.bound <= most:
            return self
        return self.onto(HEADROOM * float(self.real.abs().max()) / most or 1.0, 0, -most, most)

    def levelled(self, steps: Tensor) -> "Flow":
        """Each value about its own middle, in 16 bits, with steps in proportion to `steps`."""
        least, most = self.real.aminmax(dim=0)
        factor = HEADROOM * float(((most - least) / steps).max()) / self.most_level or 1.0
        return self.onto(steps * factor, (least + most) / 2, -self.most_level, self.most_level)

    def as_scores(self) -> "Flow":
        """Comparable with each other, and small enough for `Dequantise`. A shift that all have is dropped."""
        if self.has_one_step and is_uniform(self.shift) and self.bound <= MOST_SCORE:
            return self.standing_for(self.step, 0)
        return self.onto(8 * float(self.real.abs().max()) / MOST_SCORE or 1.0, 0, -MOST_SCORE, MOST_SCORE)


def is_uniform(values: Tensor) -> bool:
    return bool(((values - values.flatten()[0]).abs() <= 1e-12 * values.abs().max()).all())


def _rescale(flow: Flow, gain: Tensor, bias: Tensor, planes: int, low: int, high: int) -> Rescale:
    """With the finest multipliers for which no input can overflow 32 bits."""
    seen = max(int(flow.x.abs().max()), 1)
    reach = 16 * seen if flow.bound > max(64 * seen, SHORT + 1) else None
    drop = max(0, (reach or flow.bound).bit_length() - KEPT_BITS)
    largest = ((reach or flow.bound) >> drop) + 1

    x, bias = flow.x.view(len(flow.x), planes, -1), bias.expand(flow.size).reshape(planes, -1)
    gain = gain.view(planes, -1)[:, :1]
    bias = bias[:, :1] if all(map(is_uniform, bias)) else bias
    slope = (gain * 2**drop).clamp(-(2**29) // largest, 2**29 // largest)
    # Offsets are worked out at the mean input, where neither the dropped bits nor the multiplier's rounding then err.
    exact, kept = (values.double().mean(dim=(0, 2))[:, None] for values in (x, x >> drop))
    at_mean = gain * exact + bias + 0.5
    extent = (largest + kept.abs()) * slope.abs() + at_mean.abs().amax(dim=1, keepdim=True)
    shift = torch.minimum(2**30 / extent, SHORT / slope.abs()).log2().floor().clamp(0, 24)
    multiplier = (slope * 2**shift).round()
    offset = (at_mean * 2**shift - multiplier * kept).floor().clamp(-(2**30), 2**30)
    tensors = (own[:1] if bool((own == own[:1]).all()) else own for own in (multiplier, offset, shift))
    multiplier, offset, shift = (own.long() for own in tensors)
    return Rescale(multiplier, offset, shift, flow.size, planes, drop, reach, low, high)
