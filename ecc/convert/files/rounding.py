"""Integer stages that round as LiteRT does by default, which is by its XNNPACK kernels.

Those multiply a sum by a float32 and round it, as ONNX Runtime does too. One level's difference in an early layer can
change a label, and LiteRT's other kernels, which round in other ways, disagree with these on some labels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ecc.convert.files.network import Clamp, Levels, Refused, Weights
from ecc.stages import Pool
from ecc.stages.integer import FineRescale, Rescale

BYTE = 255
MOST_SUM = 2**31 - 1
GAIN_BITS = 20  # after the point, of the largest gain in a sum of tensors
MOST_SHIFT = 30


@dataclass(frozen=True)
class Bytes:
    """The bytes from `low` to `high` that a result is held within, and their `levels`."""

    levels: Levels
    low: int
    high: int

    @classmethod
    def within(cls, levels: Levels, bounds: Clamp) -> "Bytes":
        low, high = cls(levels, 0, BYTE).nearest(np.array([bounds.low, bounds.high])).tolist()
        return cls(levels, low, high)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        return (np.rint(values / self.levels.scale) + self.levels.zero).clip(self.low, self.high).astype(np.int64)


def of_products(levels: Levels, weights: Weights, size: int, out: Bytes) -> FineRescale:
    """Returns the stage that finishes the sums of a layer's weights and the bytes of its input."""
    assert weights.scales is not None
    codes = weights.values.reshape(len(weights.values), -1).astype(np.int64)
    units = weights.scales.astype(float) * levels.scale
    bias = np.rint((0 if weights.bias is None else weights.bias) / units) - levels.zero * codes.sum(axis=1)
    gains = np.float32(levels.scale) * weights.scales.astype(np.float32) / np.float32(out.levels.scale)
    most = BYTE * np.abs(codes).sum(axis=1)
    return _fine(bias, _fitted(gains, out), most, size, out)


def of_means(levels: Levels, pool: Pool, ties_leave: int | None, out: Bytes) -> FineRescale:
    """Returns the stage that turns each tile's sum into its mean."""
    size = math.prod(pool.out_shape)
    most = np.array([BYTE * pool.taps])
    if ties_leave is not None and levels == out.levels:
        about_it = Bytes(Levels(levels.scale, ties_leave), out.low, out.high)
        a_hair_more = np.array([(1 + 2**-26) / pool.taps])
        return _fine(np.array([-ties_leave * pool.taps]), a_hair_more, most, size, about_it)
    gains = np.array([levels.scale / pool.taps / out.levels.scale], np.float32)
    return _fine(np.array([-levels.zero * pool.taps]), _fitted(gains, out), most, size, out)


def of_a_sum(all_levels: Sequence[Levels], size: int, out: Bytes) -> tuple[Tensor, Rescale]:
    """Returns the whole gain of each tensor in a sum, and the stage that finishes that sum."""
    ratios = np.array([levels.scale for levels in all_levels], np.float32) / np.float32(out.levels.scale)
    shift = min(GAIN_BITS - math.floor(math.log2(ratios.max())), GAIN_BITS + 1)
    if shift < 1:
        raise Refused("on tensors whose scales are a million times that of their sum")
    gains = np.rint(ratios.astype(float) * 2**shift).astype(np.int64)
    offset = 2 ** (shift - 1) + (out.levels.zero << shift) - gains @ [levels.zero for levels in all_levels]
    return torch.tensor(gains), _plain(np.ones(1), np.array([offset]), shift, size, out)


def scaled(levels: Levels, gain: np.ndarray, shift: np.ndarray, out: Bytes) -> Rescale:
    """Returns the stage that gives x * gain + shift for each value, from bytes of these `levels`."""
    slopes = gain * levels.scale / out.levels.scale
    offsets = shift / out.levels.scale + out.levels.zero + 0.5 - slopes * levels.zero
    bits = math.floor(math.log2(2**30 / max(float((BYTE * np.abs(slopes) + np.abs(offsets)).max()), 1)))
    if bits < 0:
        raise Refused("with a constant far beyond its tensor's range")
    changes = np.flatnonzero((np.diff(slopes) != 0) | (np.diff(offsets) != 0)) + 1
    run = math.gcd(len(gain), *changes.tolist())  # of values that share their constants, as a plane's do
    return _plain(np.rint(slopes[::run] * 2**bits), np.rint(offsets[::run] * 2**bits), bits, len(gain), out)


def _plain(multipliers: np.ndarray, offsets: np.ndarray, shift: int, size: int, out: Bytes) -> Rescale:
    tensors = _by_plane(multipliers), _by_plane(offsets), torch.tensor([[shift]])
    return Rescale(*tensors, size, planes=len(multipliers), drop=0, reach=None, low=out.low, high=out.high)


def _fine(bias: np.ndarray, gains: np.ndarray, most: np.ndarray, size: int, out: Bytes) -> FineRescale:
    """Returns the stage for (sum + bias) * gain, where no plane's sum is beyond its one of `most`."""
    _, exponents = np.frexp(gains)
    lift = max(int(exponents.max()) + 2, 0)
    if (most + np.abs(bias)).max() * 2**lift > MOST_SUM:
        raise Refused("with sums that could overflow 32 bits")
    shifts = np.minimum(lift - 2 - exponents, MOST_SHIFT)
    multipliers = np.minimum(np.rint(np.ldexp(gains, 33 + shifts - lift)), MOST_SUM)
    tensors = _by_plane(bias), _by_plane(multipliers), _by_plane(shifts)
    return FineRescale(*tensors, size, len(gains), lift, out.levels.zero, out.low, out.high)


def _fitted(gains: np.ndarray, out: Bytes) -> np.ndarray:
    """Moves each gain by a hair, so that its exact products reach each level at the same sum as float32's.

    Each level bounds the gain from both sides. Where no gain meets all the bounds, it stays as it is.
    """
    in_float32 = gains[:, None]
    gains = gains.astype(float).clip(min=2.0**-60)
    levels = np.arange(out.low + 1, out.high + 1) - out.levels.zero
    if not len(levels):
        return gains
    edges = levels - 0.5
    nearest = np.rint(edges / gains[:, None])
    rounded = np.rint(nearest.astype(np.float32) * in_float32)
    first = np.where(rounded >= levels, nearest, nearest + 1)  # the least sum that reaches each level
    inner, outer = np.where(edges > 0, first - 1, first), np.where(edges > 0, first, first - 1)  # as seen from zero
    with np.errstate(divide="ignore"):
        least = np.abs(edges / outer).max(axis=1)
        most = np.abs(edges / inner).min(axis=1)
    return np.where(least < most, (least + np.minimum(most, 2 * gains)) / 2, gains)


def _by_plane(values: np.ndarray) -> Tensor:
    return torch.tensor(values.astype(np.int64))[:, None]
