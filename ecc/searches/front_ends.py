"""The front ends that a search tries before a model of signals."""

import math
from typing import Any

from ecc.data.core import Signal
from ecc.learners import MFCC, Dilated, Learner, LogMel, Spectrum, WindowStatistics
from ecc.learners.signals.front_ends import FRAMES, all_statistics
from ecc.learners.space import Problem, Range, Space, Values, short
from ecc.stages.signal.dilated import TAPS

# The names of the settings.
KIND = "front"
STATISTICS = "front.m"
CHANNELS = "front.channels"
BANDS = "front.bands"
FRAME_COUNT = "front.frames"
FRAME_LENGTH = "front.length"  # as a share of the usual
POOL = "front.pool"  # likewise
COUNTS = "front.counts"  # that are kept of a pool of dilated kernels

MEL = "logmel", "mfcc"
SPECTRUM_WINDOW = 16  # readings; a shorter window has no spectrum to speak of
SHORT_WINDOW = 64  # readings; a shorter window may do with no front end
LONG_WINDOW = 512  # readings, which hold many frames
READING_BYTES = 2
WORKING_BYTES = 400  # of RAM, for a small model's features and stack
USUAL_STATISTICS = 100
MOST_STATISTICS = 400
MOST_BANDS = 36
READINGS_A_BAND = 6  # of a frame; with fewer, some mel bands would be empty
FEW_FRAMES = 10  # for a model that gives every frame weights of its own
CEPSTRAL_SHARE = 0.65  # of the bands
USUAL_POOL = 10_000
LEAST_POOL = 840
POOL_WORK = 1e9  # comparisons, of one pass of a pool over the training rows
COUNT_BYTES = 6  # of one kernel and its threshold
USUAL_COEFFICIENTS = 13  # which that share gives of the first 20 bands


def front_ranges(space: Space, signal: Signal, problem: Problem) -> dict[str, Range | tuple[Any, ...]]:
    """Returns the kinds of front end to try before this family, and the ranges of their settings."""
    kinds = _kinds(space, signal)
    channels = _channels_held(signal, problem.ram)
    if channels < len(signal.channels) and "statistics" in kinds:
        kinds = tuple(kind for kind in kinds if kind == "statistics" or kind in MEL)  # the others hold whole windows
    has_frames = any(kind in MEL for kind in kinds)
    ranges: dict[str, Range | tuple[Any, ...]] = {KIND: kinds}
    if "statistics" in kinds:
        if channels < len(signal.channels):
            ranges[CHANNELS] = tuple(dict.fromkeys([max(channels, 1), max(channels - 1, 1), channels + 1]))
        most = min(MOST_STATISTICS, _statistics_count(signal, max(channels, 1)))
        ranges[STATISTICS] = _upper_part(most, share=0.25, start=USUAL_STATISTICS)
    if "dilated" in kinds:
        pool = _usual_pool(signal, problem.rows)
        ranges[POOL] = 1.0, 2.0, 0.4
        ranges[COUNTS] = _upper_part(min(2 * pool, problem.bytes / COUNT_BYTES), share=0.03, start=2 * pool)
    if has_frames or "spectrum" in kinds:
        most_bands = min(MOST_BANDS, signal.window / 4)
        if kinds[0] in MEL:
            ranges[BANDS] = _upper_part(
                most_bands, share=0.3, start=24 if space.along_time and not problem.hops else 20
            )
        else:
            ranges[BANDS] = _upper_part(most_bands, share=0.1, start=8)
    if has_frames:
        frame, stride = LogMel().framing(signal)
        usual = (signal.window - frame) // stride + 1
        if space.along_time:
            ranges[FRAME_COUNT] = _upper_part(1.5 * usual, share=0.45, start=usual)
        else:
            ranges[FRAME_COUNT] = _upper_part(min(usual, 3 * FEW_FRAMES), share=0.15, start=FEW_FRAMES)
        # Within a limit, a network gains more from many short frames than from few long ones.
        many_and_short = space.along_time and problem.flops < math.inf and not problem.hops
        ranges[FRAME_LENGTH] = (0.5, 1.0) if many_and_short else (1.0, 0.5)
    return ranges


def _usual_pool(signal: Signal, rows: int) -> int:
    return int(short(min(max(POOL_WORK / rows / signal.window, LEAST_POOL), USUAL_POOL)))


def _channels_held(signal: Signal, ram: float) -> int:
    """Counts the channels whose window leaves a small integer model its working memory."""
    a_channel = READING_BYTES * signal.window
    spare = min(ram - WORKING_BYTES - a_channel, a_channel * len(signal.channels))  # two are centred, in bytes
    return max(int(spare // a_channel), 0)


def _upper_part(most: float, share: float, start: int) -> Range:
    """Returns the range from a `share` of `most` up to it.

    Trials on signals are slow, so none is spent on a front end that is far too small, unless a limit makes it so.
    """
    return Range(max(2, int(share * most)), max(2, int(most)), start, least=1)


def _kinds(space: Space, signal: Signal) -> tuple[str, ...]:
    """Returns the kinds of front end that suit the signal and the family, the likeliest first."""
    long = signal.window >= LONG_WINDOW
    if space.along_time and long:
        return MEL if signal.audio else ("none", "logmel")
    if space.along_time:
        return ("none",)

    if space.wide and signal.window >= TAPS:
        return "dilated", "statistics"

    kinds: tuple[str, ...]
    if long:
        kinds = ("mfcc", "spectrum", "statistics") if signal.audio else ("statistics", "spectrum", "mfcc")
    else:
        kinds = ("statistics", "spectrum") if signal.window >= SPECTRUM_WINDOW else ("statistics",)
    if not space.predictable:  # a learner of the user's own is first tried as it is
        return ("none", *kinds)
    return (*kinds, "none") if signal.window < SHORT_WINDOW else kinds


def front_end(values: Values, signal: Signal, rows: int) -> Learner | None:
    """Returns the front end that a trial's values describe."""
    kind = values[KIND]
    if kind == "none":
        return None
    if kind == "statistics":
        channels = values.get(CHANNELS) if values.get(CHANNELS, math.inf) < len(signal.channels) else None
        fewer = values[STATISTICS] < _statistics_count(signal, channels)
        return WindowStatistics(values[STATISTICS] if fewer else None, channels)
    if kind == "dilated":
        pool = round(values[POOL] * _usual_pool(signal, rows))
        return Dilated(pool, values[COUNTS] if values[COUNTS] < pool else None)
    if kind == "spectrum":
        return Spectrum(values[BANDS])
    usual_frame, _ = LogMel().framing(signal)
    frame = max(FRAMES[0], int(usual_frame * values[FRAME_LENGTH]))
    bands = min(values[BANDS], frame // READINGS_A_BAND)
    stride = max(1, (signal.window - frame) // max(values[FRAME_COUNT] - 1, 1))
    if kind == "logmel":
        return LogMel(bands, frame, stride)
    return MFCC(bands, frame, stride, m=math.ceil(CEPSTRAL_SHARE * bands))


def front_knob(values: Values) -> str | None:
    """Names the whole-number setting that makes this front end cheaper, if it has one."""
    knobs = {"statistics": STATISTICS, "dilated": COUNTS} | dict.fromkeys(MEL, FRAME_COUNT)
    return knobs.get(values.get(KIND, "none"))


def front_bytes(front: Learner | None) -> float:
    """Returns the size of a front end's tables, on the low side. Only those of dilated kernels grow with it."""
    return COUNT_BYTES * front.features if isinstance(front, Dilated) else 0


def output_shape(front: Learner | None, signal: Signal) -> tuple[int, ...]:
    """Returns the shape of what the model gets for one window."""
    if isinstance(front, WindowStatistics):
        return (front.m or _statistics_count(signal, front.channels),)
    if isinstance(front, Dilated):
        return (front.features,)
    if isinstance(front, Spectrum | LogMel):
        return tuple(front.stage(signal).output_shape(signal.shape))
    return signal.shape


def usual_features(signal: Signal) -> int:
    """Returns about how many values a model gets from the front end that is tried first."""
    return USUAL_COEFFICIENTS * FEW_FRAMES if signal.audio else min(USUAL_STATISTICS, _statistics_count(signal))


def _statistics_count(signal: Signal, channels: int | None = None) -> int:
    return len(all_statistics(channels or len(signal.channels), signal.window))
