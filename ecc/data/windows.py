"""Windows of a signal as a data set, split so that no reading lies on two sides."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ecc.data.checks import split_warnings
from ecc.data.core import Data, Schema, Signal, Split, digest
from ecc.data.readers.cells import Reading
from ecc.data.splits import Splitting, assemble, check_test_share, rows_by, split_off_test
from ecc.errors import listing, require
from ecc.io.text import plural

PARTS = 20  # recordings, or stretches of time, are dealt into at most this many parts, which stay whole in every split
MOST_LEVEL = 2**15 - 1
SEEN_LEVEL = 16_000  # of the furthest training reading, which leaves as much room again
OUTLYING = 64  # a reading this many times as far out as nearly all others is held at the end of the range


@dataclass(frozen=True, eq=False)
class Windows:
    """In order of time. Each array has an entry for each window."""

    rows: Split
    groups: np.ndarray | None = None
    recordings: np.ndarray | None = None  # None if the windows are clips that have nothing to do with each other
    starts: np.ndarray | None = None  # on one line of readings, so that windows less than a window apart overlap

    def __getitem__(self, kept: np.ndarray) -> "Windows":
        parts = (own if own is None else own[kept] for own in (self.groups, self.recordings, self.starts))
        return Windows(self.rows[kept], *parts)


def windows_data(
    name: str,
    windows: Windows,
    test: Split | float,
    classes: tuple[str, ...],
    schema: Schema,
    reading: Reading,
    splitting: dict[str, Any],
) -> Data:
    """`test` is the test windows, or the share to hold out."""
    assert schema.signal
    signal, settings, total = schema.signal, Splitting(**splitting), len(windows.rows)
    content = digest(windows.rows.x, windows.rows.y, classes, [own.name for own in signal.channels], signal.rate)
    how = "by group" if windows.groups is not None else "at random, class by class"
    if windows.groups is None and windows.recordings is not None:
        needed = (settings.folds or 2) + (not isinstance(test, Split))
        windows, how = replace(windows, groups=_by_recording(windows, needed)), "by recording"
    groups: np.ndarray | None
    if windows.groups is None and windows.starts is not None:
        rows, held, groups = _by_time(windows, test, signal.window, settings.folds)
        lost = total - len(rows) - (0 if held is test else len(held))
        how = "by stretches of time" + f", less {plural(lost, 'window')} that overlapped another stretch" * bool(lost)
    elif isinstance(test, Split):
        rows, held, groups = windows.rows, test, windows.groups
    else:
        rows, held, groups = split_off_test(windows.rows, test, settings.seed, windows.groups)
    schema = replace(schema, signal=signal if signal.steps else _with_levels(signal, rows.x))
    content = digest(content, held.x, held.y, rows.index)
    data = assemble(name, rows, held, classes, schema, content, settings, groups=groups, variant={}, source={})
    counts = Counter(np.concatenate([rows.y, held.y]).tolist())
    notes = (
        *dict.fromkeys(reading.notes),
        f"Split {how}.",
        f"Classes: {listing((f'{own} ({counts[k]:,})' for k, own in enumerate(classes)), most=20)}",
    )
    return replace(data, notes=notes, warnings=(*reading.warnings.values(), *split_warnings(data)))


def _by_recording(windows: Windows, needed: int) -> np.ndarray | None:
    """Groups of whole recordings, unless some class has fewer than are `needed`."""
    assert windows.recordings is not None
    recording, label = np.unique([windows.recordings, windows.rows.y], axis=1)
    members = [own for own in rows_by(label) if len(own)]
    if (fewest := min(map(len, members))) < needed:
        return None
    if len(set(recording)) < len(recording):
        return windows.recordings
    part = np.zeros(recording.max() + 1, dtype=np.int64)
    for own in members:  # each recording is of one class, so every part is dealt some of each
        part[recording[own]] = np.arange(len(own)) % min(fewest, max(PARTS, needed))
    return part[windows.recordings]


def _by_time(windows: Windows, test: Split | float, length: int, folds: int | None) -> tuple[Split, Split, np.ndarray]:
    """The latest windows are the test windows. The others are grouped: each class's first part, its second, and on."""
    if not isinstance(test, Split):
        check_test_share(test)
        y = windows.rows.y
        late = np.arange(len(y)) >= (1 - test) * len(y)
        if not set(y[late]) == set(y[~late]) == set(y):  # as where one class was recorded after another
            late = _progress(y) >= 1 - test
        kept = _apart(windows, late, length)
        require((late & kept).any(), "There are too few windows to hold any out. Lower data.window, or add readings.")
        windows, test = windows[~late & kept], windows.rows[late & kept]
    assert windows.starts is not None
    readings = np.minimum(np.diff(windows.starts, append=np.inf), length)
    whole_windows = np.bincount(windows.rows.y, readings) / length
    count = max(folds or 0, int(np.clip(np.median(whole_windows[whole_windows > 0]) // 8, 5, PARTS)))
    parts = (_progress(windows.rows.y) * count).astype(np.int64)
    kept = _apart(windows, parts, length)
    return windows.rows[kept], test, parts[kept]


def _progress(y: np.ndarray) -> np.ndarray:
    """For each window, the share of its class that comes before it."""
    shares = np.zeros(len(y))
    for own in rows_by(y):
        shares[own] = np.arange(len(own)) / max(len(own), 1)
    return shares


def _apart(windows: Windows, parts: np.ndarray, length: int) -> np.ndarray:
    """A mask without the windows that overlap an earlier one of another part."""
    assert windows.starts is not None
    kept, end, last = np.zeros(len(parts), dtype=bool), -np.inf, None
    for i, (start, part) in enumerate(zip(windows.starts.tolist(), parts.tolist())):
        if part == last or start >= end:
            kept[i], end, last = True, start + length, part
    return kept


def _with_levels(signal: Signal, x: np.ndarray) -> Signal:
    """Settles the 16-bit integers that stand for each channel."""
    sample = x[:: x.size // 2**23 + 1].reshape(-1, *signal.shape)
    steps, offsets = zip(*(_levels(sample[:, i].astype(np.float64)) for i in range(len(signal.channels))))
    return replace(signal, steps=steps, offsets=offsets)


def _levels(values: np.ndarray) -> tuple[float, float]:
    """A step and an offset. A converter's own counts stay as they are, though some were filled in or resampled."""
    if (values == values.round()).mean() > 0.9 and np.ptp(values) >= 256 and np.abs(values).max() <= MOST_LEVEL + 1:
        return 1.0, 0.0
    median = float(np.float32(np.median(values)))
    distances = np.abs(values - median)
    reach = min(distances.max(), OUTLYING * np.quantile(distances[distances > 0], 0.95)) if distances.any() else 1
    return float(np.float32(reach / SEEN_LEVEL)), median
