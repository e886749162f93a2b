"""Stages on signals. A flat row holds channel after channel, each in order of time."""

from ecc.stages.signal.conv import Conv1d, Pad1d, Pool1d
from ecc.stages.signal.dilated import DilatedCounts, IntDilatedCounts
from ecc.stages.signal.spectrogram import IntSpectrogram, Spectrogram
from ecc.stages.signal.statistics import IntStatistics, Statistics

__all__ = [
    "Conv1d", "DilatedCounts", "IntDilatedCounts", "IntSpectrogram", "IntStatistics", "Pad1d", "Pool1d", "Spectrogram",
    "Statistics",
]  # fmt: skip
