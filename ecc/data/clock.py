"""A log's time stamps: reading them, and finding the gaps between them."""

import re
from dataclasses import dataclass

import numpy as np

from ecc.data.core import Column
from ecc.data.dates import DateReader, holds_dates
from ecc.data.numbers import NumberReader
from ecc.data.readers.cells import BLANKS, Cells, Reading
from ecc.data.values import distinct
from ecc.errors import EccError

# Such as 14:03:27.520, 03:27.5, 14:03:27:520 or "0 days 00:00:01.020000".
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(?:(\d+):)?(\d+):(\d\d)(?:[.,:](\d+))?")


@dataclass(frozen=True)
class Stamps:
    """Each row's time, or NaN. Plain numbers are in a unit that is not known."""

    values: np.ndarray
    in_seconds: bool


@dataclass(frozen=True)
class Timing:
    """How one recording's readings are spaced."""

    gaps: np.ndarray  # for each reading after the first, whether time jumps before it
    interval: float | None  # the mean step between gaps
    doubt: float = 0.0  # the share by which coarse stamps may have put `interval` off


def read_stamps(cells: Cells, name: str, reading: Reading) -> Stamps | None:
    """None unless the column holds numbers, dates or times of day."""
    if numbers := NumberReader(reading).read(cells, [name], strict=False):
        return Stamps(numbers[name].values, False)
    texts, places = distinct(cells[name])
    if holds_dates(texts):
        return Stamps(DateReader(reading).read(cells, Column(name), texts, places).days * 86_400, True)
    if not any(map(_CLOCK.fullmatch, texts[:3])):
        return None
    seconds = np.array([*map(_seconds, texts)])
    for i in np.flatnonzero(np.isnan(seconds)):
        if texts[i].lower() not in BLANKS:
            where = cells.where(name, (places == i).argmax())
            raise EccError(f'{where} in "{name}" is not a time. Write it as 14:03:27.520, or blank it.')
    return Stamps(seconds[places], True)


def _seconds(text: str) -> float:
    if not (found := _CLOCK.fullmatch(text)):
        return np.nan
    days, hours, minutes, seconds, fraction = found.groups("0")
    return ((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60 + float(f"{seconds}.{fraction}")


def carried_on(times: np.ndarray) -> np.ndarray:
    """A blank gets the stamp before it, since some loggers stamp only the first reading of a packet."""
    known = ~np.isnan(times)
    return times[np.maximum.accumulate(np.where(known, np.arange(len(times)), known.argmax()))]


def is_disordered(times: np.ndarray) -> bool:
    """Newest first, or shuffled. A few steps back are rather a clock that starts again."""
    steps = np.diff(times)
    return bool((steps < 0).sum() > max(2, 0.1 * np.count_nonzero(steps)))


def timing(times: np.ndarray) -> Timing:
    """A gap is a step well beyond the recording's own jitter. Lost readings that are common count as jitter."""
    steps = np.diff(times)
    if not (forward := steps[steps > 0]).size:
        return Timing(np.zeros(len(steps), dtype=bool), None)
    low, tick, high, rare = np.quantile(forward, [0.25, 0.5, 0.75, 0.98], method="lower")
    gaps = np.abs(steps) > max(tick + max(tick / 2, 4 * (high - low)), min(2.5 * tick, 1.25 * rare))
    if (duration := float(steps[~gaps].sum())) <= 0:
        return Timing(gaps, None)
    return Timing(gaps, duration / int((~gaps).sum()), float(tick * (gaps.sum() + 1) / duration))
