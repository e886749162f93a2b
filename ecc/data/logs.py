"""A table with a row for each reading, as recordings, unbroken stretches, and windows."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ecc.data.clock import Timing, carried_on, is_disordered, read_stamps, timing
from ecc.data.columns import ColumnReader
from ecc.data.core import Signal
from ecc.data.readers.cells import Cells, Reading
from ecc.data.splits import rows_by
from ecc.data.values import distinct
from ecc.errors import EccError, require
from ecc.io.text import plural

RATE_TOLERANCE = 0.05  # a recording is resampled if its rate is further off than this
FILLED_SHARE = 8  # a run of blanks is filled in if it is no longer than this part of a window


@dataclass(frozen=True, eq=False)
class Recording:
    name: str  # for messages
    cells: Cells  # its file
    rows: np.ndarray  # of the file, in order of time
    x: np.ndarray  # readings × channels, with NaN for blanks
    timing: Timing
    in_seconds: bool


@dataclass(frozen=True, eq=False)
class Stretch:
    """Readings with no gap, blank or change of label among them."""

    x: np.ndarray  # readings × channels
    rows: np.ndarray  # each reading's row in its file, or the nearest one after resampling

    def windows(self, signal: Signal) -> np.ndarray:
        """A view: windows × channels × readings."""
        return sliding_window_view(self.x, signal.window, axis=0)[:: signal.hop]


def recordings(cells: Cells, signal: Signal, reading: Reading) -> list[Recording]:
    """The rows of each group and recording, as far as the file has those columns."""
    x, times, in_seconds = ColumnReader(signal.channels, reading).matrix(cells), None, False
    if signal.time is not None and signal.time in cells.names:
        times, in_seconds = _times(cells, signal.time, reading)
    keys = {name: distinct(cells[name]) for name in (signal.group, signal.recording) if name and name in cells.names}
    codes = np.zeros(len(cells), dtype=np.int64)
    for texts, places in keys.values():
        codes = codes * len(texts) + places
    found = []
    for rows in sorted(rows_by(np.unique(codes, return_inverse=True)[1]), key=lambda rows: rows[0]):
        name = ", ".join(
            [cells.source, *(f'{key} "{texts[places[rows[0]]]}"' for key, (texts, places) in keys.items())]
        )
        if times is not None and is_disordered(times[rows]):
            reading.warn(f"{name} is not in order of time, so its rows were sorted.", topic="sorted")
            rows = rows[::-1] if times[rows[0]] > times[rows[-1]] else rows  # so that equal stamps turn round too
            rows = rows[times[rows].argsort(kind="stable")]
        spacing = Timing(np.diff(rows) > 1, None) if times is None else timing(times[rows])
        found.append(Recording(name, cells, rows, x[rows], spacing, in_seconds))
    return found


def warn_if_untimed(cells: Cells, signal: Signal, reading: Reading) -> None:
    if signal.time not in (None, *cells.names):
        reading.warn(f'{cells.source} has no "{signal.time}", so its gaps and its rate are not known.')


def _times(cells: Cells, name: str, reading: Reading) -> tuple[np.ndarray, bool]:
    if (stamps := read_stamps(cells, name, reading)) is None:
        raise EccError(f'"{name}" in {cells.source} holds neither numbers nor times such as 2024-03-25 14:03:27.520.')
    blanks = int(np.isnan(stamps.values).sum())
    require(blanks < len(cells), f'"{name}" in {cells.source} is blank in every row.')
    if blanks:
        reading.notes.append(f"{cells.source}: {plural(blanks, 'reading')} with no time got the time before them.")
    return carried_on(stamps.values), stamps.in_seconds


class Cutter:
    """Cuts recordings into stretches that hold a window, and keeps count of what it leaves out."""

    def __init__(self, signal: Signal, reading: Reading) -> None:
        self.signal, self.reading, self.counts = signal, reading, Counter[str]()
        self.longest = 0, ""  # stretch, and its recording

    def stretches(self, recording: Recording, labels: np.ndarray | None = None) -> Iterator[Stretch]:
        """`labels` are those of the file's rows, with -1 for none."""
        y = np.zeros(len(recording.rows), dtype=np.int64) if labels is None else labels[recording.rows]
        y = np.where(_in_long_blanks(recording.x, max(1, self.signal.window // FILLED_SHARE)) & (y >= 0), -2, y)
        starts = np.flatnonzero(np.r_[True, recording.timing.gaps | (np.diff(y) != 0)])
        ends, ratio = np.r_[starts[1:], len(y)], self._ratio(recording)
        lengths = np.where(y[starts] >= 0, -(-(ends - starts) * ratio.numerator // ratio.denominator), 0)
        self.longest = max(self.longest, (int(lengths.max()), recording.name))
        kept = lengths >= self.signal.window
        self.counts.update(gaps=int(recording.timing.gaps.sum()), blank=int((y == -2).sum()))
        self.counts.update(short=int((ends - starts)[~kept & (y[starts] >= 0)].sum()))
        for start, end in zip(starts[kept], ends[kept]):
            x = resampled(self._filled(recording.x[start:end]), ratio, "line")
            nearest = np.arange(len(x)) * ratio.denominator // ratio.numerator
            yield Stretch(x, recording.rows[start:end][nearest])

    def _filled(self, x: np.ndarray) -> np.ndarray:
        for values in x.T:
            if (blank := np.isnan(values)).any():
                values[blank] = np.interp(np.flatnonzero(blank), np.flatnonzero(~blank), values[~blank])
                self.counts.update(filled=int(blank.sum()))
        return x

    def _ratio(self, recording: Recording) -> Fraction:
        """The readings that the model takes for each that the recording has."""
        if recording.timing.interval is None or self.signal.interval is None:
            return Fraction(1)
        ratio = recording.timing.interval / self.signal.interval
        if not (recording.in_seconds and self.signal.in_seconds):  # one may count seconds, and the other milliseconds
            ratio /= 1000 ** round(math.log(ratio, 1000))
        if abs(ratio - 1) <= RATE_TOLERANCE + recording.timing.doubt:
            return Fraction(1)
        message = f"{recording.name} has {1 / ratio:.3g} times the model's sampling rate, so it was resampled."
        self.reading.warn(message + " So was any other recording at another rate.", topic="resampled")
        return Fraction(ratio).limit_denominator(max(20, round(20 / ratio)))

    def report(self, source: str) -> None:
        """Notes what was left out, and refuses a source that had no window."""
        length, name = self.longest
        require(
            length >= self.signal.window,
            f"{source} has no window of {self.signal.window:,} readings. Its longest stretch with no gap, "
            f"run of blanks or change of label has {length:,} ({name}). "
            + ("Lower data.window." if self.reading.prefix else "Give a longer recording."),
        )
        sentences = {
            "gaps": "No window spans its {gaps} in time.",
            "filled": "Filled {filled} in from the readings on either side.",
            "blank": "Left out {blank} in long runs of blanks.",
            "short": "Left out {short} in stretches shorter than a window.",
        }
        nouns = {"gaps": "gap", "filled": "blank", "blank": "reading", "short": "reading"}
        amounts = {key: plural(self.counts[key], noun) for key, noun in nouns.items()}
        if said := [sentence.format(**amounts) for key, sentence in sentences.items() if self.counts[key]]:
            self.reading.notes.append(f"{source}: {' '.join(said)}")


def _in_long_blanks(x: np.ndarray, most: int) -> np.ndarray:
    """The readings at which some channel is in a run of over `most` blanks."""
    inside = np.zeros(len(x), dtype=bool)
    for blank in np.isnan(x).T:
        if blank.any():
            runs = np.cumsum(~blank)
            inside |= blank & (np.bincount(runs, blank)[runs] > most)
    return inside


def resampled(x: np.ndarray, ratio: Fraction, beyond: str = "constant") -> np.ndarray:
    """Along the first axis, with `ratio` readings for each one. `beyond` is SciPy's `padtype`."""
    if ratio == 1:
        return x
    from scipy.signal import resample_poly

    centre = x.mean(axis=0) if beyond == "line" else 0  # the filter's ripple would otherwise show on a large offset
    changed = resample_poly(x - centre, ratio.numerator, ratio.denominator, axis=0, padtype=beyond) + centre
    return changed.astype(np.float32)
