"""The front ends that a search tries before a model of signals."""

import math
from typing import Any

from ecc.data.core import Signal
from ecc.learners import MFCC, Learner, LogMel, Spectrum, WindowStatistics
from ecc.learners.signals.front_ends import FRAMES, all_statistics
from ecc.learners.space import Range, Space, Values

KIND, STATISTICS, BANDS, COUNT, LENGTH = "front", "front.m", "front.bands", "front.frames", "front.length"
MEL = "logmel", "mfcc"
SHORT_WINDOW, LONG_WINDOW = 64, 512  # readings: one may do with no front end, and the other holds many frames
FEW_FRAMES = 10  # for a model that gives every frame weights of its own
CEPSTRAL_SHARE = 0.65  # of the bands


def front_settings(space: Space, signal: Signal) -> dict[str, Range | tuple[Any, ...]]:
    kinds = _kinds(space, signal)
    settings: dict[str, Range | tuple[Any, ...]] = {KIND: kinds}
    if "statistics" in kinds:
        settings[STATISTICS] = _upper_part(0.25, min(400, len(all_statistics(*signal.shape))), 100)
    if {"spectrum", *MEL} & set(kinds):
        settings[BANDS] = _upper_part(
            0.3 if kinds[0] in MEL else 0.1, min(36, signal.window / 4), 20 if kinds[0] in MEL else 8
        )
    if set(MEL) & set(kinds):
        frame, stride = LogMel().framing(signal)
        usual = (signal.window - frame) // stride + 1
        settings[COUNT] = (
            _upper_part(0.45, 1.5 * usual, usual)
            if space.along_time
            else _upper_part(0.15, min(usual, 3 * FEW_FRAMES), FEW_FRAMES)
        )
        settings[LENGTH] = (1.0, 0.5)
    return settings


def _upper_part(share: float, most: float, start: int) -> Range:
    """Trials on signals are slow, so none is spent on a front end that is far too small, unless a limit makes it so."""
    return Range(max(2, int(share * most)), max(2, int(most)), start, least=1)


def _kinds(space: Space, signal: Signal) -> tuple[str, ...]:
    """The likeliest first. A learner of the user's own is first tried as it is."""
    long = signal.window >= LONG_WINDOW
    if space.along_time:
        return MEL if signal.audio and long else ("none", *MEL[:long])
    kinds = ["statistics", *["spectrum"] * (signal.window >= 16)]
    kinds = ["mfcc", *reversed(kinds)] if signal.audio and long else kinds + ["mfcc"] * long
    return ("none", *kinds) if not space.predictable else (*kinds, *["none"] * (signal.window < SHORT_WINDOW))


def front_end(values: Values, signal: Signal) -> Learner | None:
    kind = values[KIND]
    if kind == "statistics":
        return WindowStatistics(values[STATISTICS] if values[STATISTICS] < len(all_statistics(*signal.shape)) else None)
    if kind not in MEL:
        return Spectrum(values[BANDS]) if kind == "spectrum" else None
    frame = max(FRAMES[0], int(LogMel().framing(signal)[0] * values[LENGTH]))
    bands, stride = min(values[BANDS], frame // 6), max(1, (signal.window - frame) // max(values[COUNT] - 1, 1))
    if kind == "logmel":
        return LogMel(bands, frame, stride)
    return MFCC(bands, frame, stride, m=math.ceil(CEPSTRAL_SHARE * bands))


def front_knob(values: Values) -> str | None:
    """The whole-number setting that makes this front end cheaper."""
    return STATISTICS if values.get(KIND) == "statistics" else COUNT if values.get(KIND) in MEL else None


def output_shape(front: Learner | None, signal: Signal) -> tuple[int, ...]:
    if isinstance(front, WindowStatistics):
        return (front.m or len(all_statistics(*signal.shape)),)
    if isinstance(front, Spectrum | LogMel):
        return tuple(front.stage(signal).output_shape(signal.shape))
    return signal.shape


def usual_features(signal: Signal) -> int:
    """About how many values a model gets from the front end that is tried first."""
    return 13 * FEW_FRAMES if signal.audio else min(100, len(all_statistics(*signal.shape)))
