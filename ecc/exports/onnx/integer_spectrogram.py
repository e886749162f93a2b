"""ONNX nodes for an integer spectrogram. Its transform rounds at each step, so the graph takes the same steps."""

import numpy as np
import torch
from torch import Tensor

from ecc.exports.onnx.graph import Graph
from ecc.exports.onnx.registry import nodes
from ecc.stages.signal import IntSpectrogram
from ecc.stages.signal.fourier import UNIT_BITS, reversed_order
from ecc.stages.signal.logarithm import FRACTIONS, OCTAVE
from ecc.stages.signal.spectrogram import HALF, LEVELS, POWER_SHIFT, SUM_BITS


def whole_log2(g: Graph, x: str) -> str:
    """Does what `logarithm.whole_log2` does."""
    x = g.Where(g.Less(x, 1), 1, x)
    octaves = g.Sub(g.bit_length(x), 1)
    leading_bits = g.shift_right(g.Mul(x, OCTAVE), octaves)
    return g.Add(g.Mul(octaves, OCTAVE), g.Gather(FRACTIONS, g.Sub(leading_bits, OCTAVE)))


@nodes.register
def spectrogram(stage: IntSpectrogram, g: Graph, x: str) -> str:
    channels = g.Gather(g.Reshape(x, [0, *stage.shape]), stage.channels, axis=1)
    frames = g.Reshape(g.windows(channels, stage.frames, stage.frame, stage.stride), [-1, stage.frame])
    if stage.centred:
        frames = g.Sub(frames, g.floor_divide(g.sum(frames), stage.frame))
    shift = g.Max(g.Sub(g.bit_length(g.sum(g.Abs(frames))), SUM_BITS - UNIT_BITS), 0)
    tapered = g.shift_right(g.Mul(frames, stage.taper), shift)
    real, imaginary = (g.shift_right(part, POWER_SHIFT) for part in _transform(g, tapered, stage.sines, stage.frame))
    power = g.Add(g.Mul(real, real), g.Mul(imaginary, imaginary))
    logarithm = g.Add(_logarithm_of_bands(stage, g, power), g.Mul(shift, 2 * OCTAVE))
    levels = g.Clip(g.floor_divide(g.Sub(logarithm, stage.floor_level), OCTAVE // LEVELS), 0, 255)
    by_frame = g.Reshape(levels, [-1, len(stage.channels), stage.frames, stage.bands.outputs])
    return g.Flatten(g.Transpose(by_frame, perm=[0, 1, 3, 2]))


def _logarithm_of_bands(stage: IntSpectrogram, g: Graph, power: str) -> str:
    """Sums the powers' high and low halves apart, since a band's sum may need more than 32 bits."""
    bands = g.table(stage.bands.dense().T.long())
    high = g.whole_product(g.shift_right(power, HALF), bands)
    low = g.whole_product(g.Mod(power, 2**HALF), bands)
    large = g.GreaterOrEqual(high, 2 ** (31 - HALF))
    total = g.Where(large, g.Add(high, g.shift_right(low, HALF)), g.Add(g.Mul(high, 2**HALF), low))
    return g.Add(whole_log2(g, total), g.Mul(g.long(large), OCTAVE * HALF))


def _transform(g: Graph, frames: str, sines: Tensor, n: int) -> tuple[str, str]:
    """Does what `fourier.transform` does, on a frame in each row."""
    order = 2 * np.array(reversed_order(n // 2))
    real = g.Gather(frames, order, axis=1)
    imaginary = g.Gather(frames, order + 1, axis=1)
    for half in (2**step for step in range(n.bit_length() - 2)):
        real, other_real = g.Split(g.Reshape(real, [0, -1, 2, half]), axis=2, outputs=2)
        imaginary, other_imaginary = g.Split(g.Reshape(imaginary, [0, -1, 2, half]), axis=2, outputs=2)
        angles = torch.arange(half) * (n // 2 // half)
        other_real, other_imaginary = _turned(g, other_real, other_imaginary, sines[angles + n // 4], sines[angles])
        real = g.Concat(g.Add(real, other_real), g.Sub(real, other_real), axis=2)
        imaginary = g.Concat(g.Add(imaginary, other_imaginary), g.Sub(imaginary, other_imaginary), axis=2)
    return _separated(g, g.Flatten(real), g.Flatten(imaginary), sines, n)


def _turned(g: Graph, real: str, imaginary: str, cosine: Tensor, sine: Tensor) -> tuple[str, str]:
    """Multiplies complex values by cosine - i sine, and rounds."""

    def rounded(x: str) -> str:
        return g.shift_right(g.Add(x, 2 ** (UNIT_BITS - 1)), UNIT_BITS)

    return (
        rounded(g.Add(g.Mul(real, cosine), g.Mul(imaginary, sine))),
        rounded(g.Sub(g.Mul(imaginary, cosine), g.Mul(real, sine))),
    )


def _separated(g: Graph, real: str, imaginary: str, sines: Tensor, n: int) -> tuple[str, str]:
    """Returns the transform of n real readings, from that of their n / 2 pairs taken as complex values."""
    bins = torch.arange(n // 4 + 1)
    a, b = (g.Gather(part, bins, axis=1) for part in (real, imaginary))
    c, d = (g.Gather(part, -bins % (n // 2), axis=1) for part in (real, imaginary))
    even_real, even_imaginary = (g.shift_right(part, 1) for part in (g.Add(a, c), g.Sub(b, d)))
    odd_real, odd_imaginary = (g.shift_right(part, 1) for part in (g.Add(b, d), g.Sub(c, a)))
    odd_real, odd_imaginary = _turned(g, odd_real, odd_imaginary, sines[bins + n // 4], sines[bins])

    def joined(lower: str, upper: str) -> str:
        return g.Concat(g.Gather(lower, bins[:-1], axis=1), g.Gather(upper, bins.flip(0), axis=1), axis=1)

    return (
        joined(g.Add(even_real, odd_real), g.Sub(even_real, odd_real)),
        joined(g.Add(even_imaginary, odd_imaginary), g.Sub(odd_imaginary, even_imaginary)),
    )
