"""Front ends: feature steps that take a signal's raw windows."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ecc.data.core import Signal
from ecc.errors import NotApplicable, at_least, require
from ecc.learners.base import Context, Learner, Rows
from ecc.learners.features import Selection
from ecc.learners.traits import Traits
from ecc.stages import Chain, Conv1d, Pool1d, Scale, SparseAffine, Spectrogram, Stage, Statistics
from ecc.stages.signal.fourier import sine_table
from ecc.stages.signal.statistics import IntStatistics, Statistic, StatisticKind

NEAR_CHANNELS = 5  # only channels this near each other are correlated, so that the pairs do not grow as the square
FRAMES = [2**bits for bits in range(3, 11)]  # the lengths that a frame may have
CHANNEL_SAMPLE = 4096  # rows on which channels are chosen
CHANNEL_RIDGE = 0.01  # of each statistic's variance, so that one which others determine adds nothing
FRAME_SECONDS = 0.032
ASSUMED_RATE = 8000  # places the mel bands of a signal whose rate is not known


@dataclass(frozen=True)
class WindowStatistics:
    """Each channel's level, spread and shape, and its correlations with itself and its neighbours.

    With `m`, only the m of them that forward selection finds best. With `channels`, only those of so many adjacent
    channels, so that a stream need not hold the others.
    """

    traits = Traits(name="statistics", revision=2)
    m: int | None = None
    channels: int | None = None

    def __post_init__(self) -> None:
        at_least(1, "features", m=self.m, channels=self.channels)

    def parts(self) -> tuple[Learner, ...]:
        """Returns steps that do the same in turn, so that fits that differ in `m` can share the first."""
        return (self,) if self.m is None else (WindowStatistics(channels=self.channels), Selection(self.m))

    def fit(self, train: Rows, context: Context) -> Stage:
        signal = raw_signal(train, context, "features=statistics")
        stage = Statistics(all_statistics(*signal.shape), signal.shape, signal.steps)
        if self.channels and self.channels < len(signal.channels):
            stage = _of_the_best_channels(stage, self.channels, train)
        resolution, _ = IntStatistics(**stage.fields()).meanings(signal.offsets)
        whole = standardised(stage, train, resolution.to(train.x.device) / 2)
        if self.m is None:
            return whole
        return Chain([whole, Selection(self.m).fit(train.through(whole, "statistics"), context)])


def standardised(front: Stage, train: Rows, resolution: Tensor | float = 0) -> Stage:
    """Returns the front end, followed by the scaling that gives its features a mean of 0 and a deviation of 1.

    A feature that varies by less than its `resolution` in integers becomes 0, or scaling would magnify their rounding.
    """
    sample = front.map(train.sample(1024)).double()
    deviation = sample.std(dim=0, correction=0)
    gain = torch.where(deviation > (1e-6 * sample.abs().amax(dim=0)).clamp_min(resolution), 1 / deviation, 0)
    return Chain([front, Scale(gain, -sample.mean(dim=0) * gain)])


def _of_the_best_channels(stage: Statistics, count: int, train: Rows) -> Statistics:
    """Keeps the statistics of those `count` adjacent channels that tell the classes apart best, by Wilks's lambda."""
    every = math.ceil(len(train) / CHANNEL_SAMPLE)
    x = stage.map(train.x[::every]).double()
    total = (x - x.mean(dim=0)) / x.std(dim=0, correction=0).clamp_min(1e-12)
    members = train.one_hot()[::every].double()
    within = total - members @ (members.T @ total / members.sum(dim=0).clamp_min(1)[:, None])

    def places(first: int) -> list[int]:
        inside = (first <= wanted.channel and wanted.other < first + count for wanted in stage.wanted)
        return [place for place, is_inside in enumerate(inside) if is_inside]

    def log_volume(deviations: Tensor) -> float:
        ridge = CHANNEL_RIDGE * torch.eye(deviations.shape[1]).to(deviations)
        return float((deviations.T @ deviations / len(deviations) + ridge).logdet())

    options = [places(first) for first in range(stage.shape[0] - count + 1)]
    best = max(options, key=lambda kept: log_volume(total[:, kept]) - log_volume(within[:, kept]))
    return stage.replace(statistics=[stage.statistics[place] for place in best])


def all_statistics(channels: int, window: int) -> list[Statistic]:
    """Lists every statistic that is taken of windows of this shape."""
    auto_lags = [2**bits for bits in range((window // 4).bit_length())]
    cross_lag = min(4, window // 8)
    statistics = set()
    for channel in range(channels):
        statistics |= {Statistic(channel, channel, kind) for kind in StatisticKind if kind != StatisticKind.CORRELATION}
        statistics |= {Statistic(channel, channel, StatisticKind.CORRELATION, lag) for lag in auto_lags}
        for other in range(channel + 1, min(channel + 1 + NEAR_CHANNELS, channels)):
            statistics |= {
                Statistic(channel, other, StatisticKind.CORRELATION, lag) for lag in (-cross_lag, 0, cross_lag)
            }
    return sorted(statistics)


@dataclass(frozen=True)
class Spectrum:
    """Each channel's power in `bands` bands, which widen with frequency, in decibels, averaged over its frames.

    A `frame` is by default the longest that fits, up to 256 readings. Frames overlap by half or more.
    """

    traits = Traits(headline=("bands",))
    bands: int = 8
    frame: int | None = None

    def __post_init__(self) -> None:
        _check_framing(self.bands, self.frame, None)

    def fit(self, train: Rows, context: Context) -> Stage:
        return self.stage(raw_signal(train, context, "features=spectrum")).to(train.x.device)

    def stage(self, signal: Signal) -> Stage:
        frame = _frame(self.frame, min(signal.window, 256), signal)
        if self.bands > frame // 2:
            raise NotApplicable(f"features.bands={self.bands} is more than a frame of {frame} readings has. Lower it.")
        stride = max(1, min(frame // 2, signal.window - frame))
        front = _spectrogram(signal, _widening_bands(self.bands, frame), stride, centred=True)
        return Chain([front, Pool1d.over_time(front.out_shape, "mean")]) if front.frames > 1 else front


@dataclass(frozen=True)
class LogMel:
    """Each frame's power in `bands` triangular mel bands, in decibels.

    By default a `frame` is the power of two nearest to 32 ms, and the next starts a `stride` of 5/8 of it later.
    """

    traits = Traits(headline=("bands",))
    bands: int = 20
    frame: int | None = None
    stride: int | None = None

    def __post_init__(self) -> None:
        _check_framing(self.bands, self.frame, self.stride)

    def fit(self, train: Rows, context: Context) -> Stage:
        return self.stage(raw_signal(train, context, f"features={type(self).__name__.lower()}")).to(train.x.device)

    def framing(self, signal: Signal) -> tuple[int, int]:
        """Returns the frame's length and the stride, in readings."""
        usual = max((signal.rate or ASSUMED_RATE) * FRAME_SECONDS * math.sqrt(2), 8 * self.bands)
        frame = _frame(self.frame, min(usual, signal.window), signal)
        return frame, self.stride or frame * 5 // 8

    def stage(self, signal: Signal) -> Stage:
        frame, stride = self.framing(signal)
        bands = mel_bands(self.bands, frame, signal.rate or ASSUMED_RATE)
        if not bands.any(dim=1).all():
            raise NotApplicable(
                f"With features.bands={self.bands}, some lie between the bins of a frame of {frame} readings. "
                "Lower it, or raise features.frame."
            )
        return _spectrogram(signal, bands, stride, centred=not signal.audio)


@dataclass(frozen=True)
class MFCC(LogMel):
    """The first `m` cepstral coefficients of each frame: the orthonormal cosine transform of its log-mel bands."""

    traits = Traits(headline=("m",))
    m: int = 13

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.m <= self.bands, f"features.m={self.m} must be from 1 to features.bands, {self.bands}.")

    def stage(self, signal: Signal) -> Stage:
        front = super().stage(signal)
        assert isinstance(front, Spectrogram)
        angles = torch.arange(self.m)[:, None] * (torch.arange(self.bands, dtype=torch.float64) + 0.5) * math.pi
        cosines = torch.nn.functional.normalize((angles / self.bands).cos(), dim=1)
        return Chain([front, Conv1d(cosines.repeat(len(signal.channels), 1)[:, :, None], None, front.out_shape)])


def mel_bands(count: int, frame: int, rate: float) -> Tensor:
    """Returns triangles of height 1, evenly spaced on the HTK mel scale from 0 to half the rate."""
    mels = torch.linspace(0, math.log1p(rate / 2 / 700), count + 2, dtype=torch.float64)
    edges = (700 * mels.expm1())[:, None]
    bins = torch.arange(frame // 2 + 1) * (rate / frame)
    rising = (bins - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - bins) / (edges[2:] - edges[1:-1])
    weights = torch.minimum(rising, falling)
    return torch.where(weights > 1e-9, weights, 0)


def _widening_bands(count: int, frame: int) -> Tensor:
    """Puts every bin but the first in one band. The edges grow as the square, since slow movements differ most."""
    spare = frame // 2 - count  # the bins that are left once each band has one
    steps = torch.arange(count + 1)
    edges = (1 + steps + spare * steps**2 // count**2)[:, None]
    bins = torch.arange(frame // 2 + 1)
    return ((bins >= edges[:-1]) & (bins < edges[1:])).double()


def _spectrogram(signal: Signal, bands: Tensor, stride: int, centred: bool) -> Spectrogram:
    frame = 2 * (bands.shape[1] - 1)
    channels = torch.arange(len(signal.channels))
    taper = torch.hann_window(frame, dtype=torch.float64) / 2
    sums = SparseAffine.of(bands, None)
    return Spectrogram(taper, sine_table(frame), sums, channels, signal.shape, stride, centred, signal.steps)


def _frame(given: int | None, most: float, signal: Signal) -> int:
    """Returns the `given` length of a frame or, without one, the longest up to `most`."""
    frame = given or max((length for length in FRAMES if length <= most), default=FRAMES[0])
    if frame > signal.window:
        raise NotApplicable(f"A frame of {frame} readings is longer than the window of {signal.window}.")
    return frame


def _check_framing(bands: int, frame: int | None, stride: int | None) -> None:
    at_least(1, "features", bands=bands, stride=stride)
    require(frame in (None, *FRAMES), f"features.frame={frame} must be a power of two from 8 to 1024.")


def raw_signal(train: Rows, context: Context, needed_by: str) -> Signal:
    """Returns the signal's description, and refuses rows that are not its raw windows."""
    signal = context.schema.signal
    if signal is None or train.signal_shape != signal.shape:
        raise NotApplicable(f"{needed_by} needs the windows of data=signal or data=audio.")
    return signal
