"""The power of a signal's frames in bands of frequency, in decibels, in floats and in integers."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ecc.cost.ops import Ops, dot
from ecc.stages.base import Narrowed, Stage, places_in_runs
from ecc.stages.linear import SparseAffine
from ecc.stages.signal.fourier import UNIT_BITS, transform, transform_ops
from ecc.stages.signal.logarithm import OCTAVE, bit_length, whole_log2
from ecc.stages.signal.remembering import remembered

WEIGHT_BITS = 7  # of a band's weights, in integers
HALF = 15  # a bin's power is summed in two halves of so many bits
SUM_BITS = 18  # the sizes of a frame's tapered values add up to less than 2 to this
POWER_SHIFT = 3  # of a bin before it is squared
LEVELS = 8  # of the output bytes, for each doubling of power


class Spectrogram(Stage):
    """A frame starts every `stride` readings of each of `channels`. It is tapered, transformed, and summed in `bands`.

    The outputs are channels × bands × frames. A `centred` frame first loses its mean. No band counts as weaker than
    a sine wave of half of its channel's `step`. `taper` is halved, as the transform wants it.
    """

    taper: Tensor
    sines: Tensor
    bands: SparseAffine
    channels: Tensor
    shape: list[int]
    stride: int
    centred: bool
    steps: list[float]
    floors: Tensor
    is_front_end = True
    follows_time = True
    can_drop_outputs = True

    def __init__(
        self,
        taper: Tensor,
        sines: Tensor,
        bands: SparseAffine,
        channels: Tensor,
        shape: Sequence[int],
        stride: int,
        centred: bool,
        steps: Sequence[float],
    ) -> None:
        tables = {"taper": taper, "sines": sines, "bands": bands, "channels": channels}
        super().__init__(**tables, shape=list(shape), stride=stride, centred=centred, steps=list(steps))
        self.frame = len(taper)
        self.frames = (shape[1] - self.frame) // stride + 1
        self.out_shape = [len(channels) * bands.outputs, self.frames]
        floors = [(self.frame * steps[channel] / 8) ** 2 for channel in channels.tolist()]
        self.register_buffer("floors", torch.tensor(floors, device=taper.device), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        frames = x.reshape(-1, *self.shape).index_select(1, self.channels).unfold(2, self.frame, self.stride)
        return self._decibels(frames).transpose(2, 3).flatten(1)

    def powers(self, readings: Tensor) -> Tensor:
        """Returns the power in each band, as rows × channels × frames × bands, for readings of any length."""
        return self._powers(readings.index_select(1, self.channels).unfold(2, self.frame, self.stride))

    def _decibels(self, frames: Tensor) -> Tensor:
        return torch.maximum(self._powers(frames), self.floors[:, None, None]).log10() * 10

    def _powers(self, frames: Tensor) -> Tensor:
        frames = (frames - frames.mean(dim=3, keepdim=True) if self.centred else frames) * self.taper
        if torch.jit.is_tracing():  # step by step as the C does it, so that each step is counted
            real, imaginary = (part.t() for part in transform(frames.flatten(0, 2).t(), self.sines))
        else:
            real, imaginary = torch.view_as_real(torch.fft.rfft(2 * frames)).unbind(-1)
        return self._in_bands(real * real + imaginary * imaginary).view(*frames.shape[:3], -1)

    def _in_bands(self, power: Tensor) -> Tensor:
        power = power.reshape(-1, self.bands.inputs)
        if torch.jit.is_tracing():
            return torch.cat([self.bands(row) for row in power.split(1)])
        return power @ self.bands.dense().to(power.dtype).T

    def ops(self) -> Ops:
        return self._frame_ops() * (len(self.channels) * self.frames)

    def _frame_ops(self) -> Ops:
        n = self.frame
        centring = Ops(mul=1, add=2 * n) if self.centred else Ops()
        squaring = Ops(mul=2, add=1) * self.bands.inputs
        finishing = Ops(mul=1, cmp=1, fn=1) * self.bands.outputs
        return centring + Ops(mul=n) + transform_ops(n, integer=False) + squaring + self.bands.ops() + finishing

    @property
    def width(self) -> int:
        return len(self.channels) * self.frames * self.frame

    def n_parameters(self) -> int:
        return 0  # its tables are constants, which nothing learns

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return self.out_shape

    def for_outputs(self, needed: Tensor) -> Narrowed:
        """Keeps the channels and the bands that are needed. It still takes the whole window."""
        n_bands = self.bands.outputs
        runs = (needed // self.frames).unique()  # a run is the frames of one band of one channel
        channels = (runs // n_bands).unique()
        bands = (runs % n_bands).unique()
        narrower = self.replace(
            channels=self.channels[channels], bands=SparseAffine.of(self.bands.dense()[bands], None)
        )
        kept_runs = (channels[:, None] * n_bands + bands).flatten()
        window = torch.arange(math.prod(self.shape), device=needed.device)
        return Narrowed(narrower, inputs=window, outputs=places_in_runs(kept_runs, self.frames))

    def describe(self) -> str:
        channels = f"{len(self.channels)}×" if len(self.channels) > 1 else ""
        return f"Spectrogram, {channels}{self.bands.outputs} bands of {self.frames} frames of {self.frame}"


class IntSpectrogram(Spectrogram):
    """A `Spectrogram` of 16-bit levels, as bytes that count from the floor. Each frame is scaled by a power of two."""

    @property
    def floor_level(self) -> int:
        """Returns the logarithm of a band at the floor in an unshifted frame, less half a level so as to round."""
        octaves = 2 * (self.frame.bit_length() - 1) - 6 + 2 * (UNIT_BITS - POWER_SHIFT) + WEIGHT_BITS
        return OCTAVE * octaves - OCTAVE // LEVELS // 2

    def forward(self, x: Tensor) -> Tensor:
        if torch.jit.is_tracing():
            return super().forward(x.int())
        return remembered(self, x, lambda windows: Spectrogram.forward(self, windows.int()).short()).long()

    @property
    def width(self) -> int:
        return 8 * super().width  # the transform holds several copies, some of them in 64 bits

    def _decibels(self, frames: Tensor) -> Tensor:
        shape = frames.shape[:3]
        frames = frames.flatten(0, 2).t().contiguous()
        if self.centred:
            frames = frames - (frames.sum(dim=0) >> (self.frame.bit_length() - 1)).int()
        shift = (bit_length(frames.abs().sum(dim=0)) - (SUM_BITS - UNIT_BITS)).clamp_min(0)
        spectrum = transform((frames * self.taper.int()[:, None]) >> shift.int(), self.sines.int())
        real, imaginary = (part >> POWER_SHIFT for part in spectrum)
        power = (real * real + imaginary * imaginary).t()

        # A band's sum may not fit 32 bits, so the high and the low halves of the powers are summed apart.
        high = self._in_bands((power >> HALF).double()).long()
        low = self._in_bands((power & (2**HALF - 1)).double()).long()
        large = high >= 2 ** (31 - HALF)
        logarithm = whole_log2(torch.where(large, high + (low >> HALF), (high << HALF) + low))
        logarithm = logarithm + OCTAVE * (HALF * large + 2 * shift[:, None]) - self.floor_level
        level_bits = (OCTAVE // LEVELS).bit_length() - 1
        return (logarithm >> level_bits).clamp(0, 255).view(*shape, -1)

    def _frame_ops(self) -> Ops:
        n = self.frame
        centring = Ops(add=2 * n + 1) if self.centred else Ops()
        tapering = Ops(mul=n, add=2 * n + 1, cmp=n + 1, fn=1)
        squaring = Ops(mul=2, add=4, cmp=1) * self.bands.inputs
        summing = dot(2 * len(self.bands.weight))
        finishing = Ops(mul=2, add=8, cmp=3, fn=1) * self.bands.outputs + Ops(mul=1)
        return centring + tapering + transform_ops(n, integer=True) + squaring + summing + finishing

    def describe(self) -> str:
        return f"{super().describe()}, in integers"
