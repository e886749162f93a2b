"""A log's column of time stamps, as numbers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ecc.data.core import Column
from ecc.data.readers.cells import BLANKS, Cells, Reading
from ecc.data.tables.dates import DateReader, day_comes_first, holds_dates
from ecc.data.tables.numbers import NumberReader
from ecc.data.tables.values import distinct
from ecc.errors import EccError

DAY = 86_400  # seconds
SAMPLE_ROWS = 1000  # tell how a column is written
# Such as 14:03:27.520, 2:03:27 PM, 03:27.5, 14:03:27:520 or "0 days 00:00:01.020000".
_TIME_OF_DAY = re.compile(r"(?i)(?:(\d+) days?,? )?(?:(\d+):)?(\d+):(\d\d)(?:[.,:](\d+))?(?:\s?([ap])m)?")
_HOURS_OR_MINUTES = re.compile(r"([01]?\d|2[0-3]):[0-5]\d")


@dataclass(frozen=True)
class Stamps:
    """Each row's time, or NaN. Plain numbers are in a unit that is not known."""

    values: np.ndarray
    in_seconds: bool = False
    ambiguous: bool = False  # written as 14:03, and read as minutes and seconds, though it may be hours and minutes

    def __getitem__(self, rows: np.ndarray) -> "Stamps":
        return Stamps(self.values[rows], self.in_seconds, self.ambiguous)

    def carried_on(self) -> "Stamps":
        """Gives a blank the stamp before it, since some loggers stamp only the first reading of a packet."""
        known = ~np.isnan(self.values)
        if known.all():
            return self
        return self[np.maximum.accumulate(np.where(known, np.arange(len(known)), known.argmax()))]


def read_stamps(cells: Cells, name: str, reading: Reading) -> Stamps | None:
    """Returns None unless the column holds numbers, dates or times of day."""
    column = cells.only([name])
    sample, _ = distinct(column.take(np.arange(0, len(column), len(column) // SAMPLE_ROWS + 1))[name])
    blocks = (block for _, block in column.blocks())
    if holds_dates(sample):
        return _dates(blocks, name, sample, reading)
    if any(map(_TIME_OF_DAY.fullmatch, sample[:3])):
        seconds = np.concatenate([_times_of_day(block, name) for block in blocks])
        ambiguous = all(_HOURS_OR_MINUTES.fullmatch(text) for text in sample if text.lower() not in BLANKS)
        return Stamps(seconds, in_seconds=True, ambiguous=ambiguous)
    numbers = NumberReader(reading).read(cells, [name], strict=False)
    return Stamps(numbers[name].values) if numbers else None


def _dates(blocks: Iterable[Cells], name: str, sample: list[str], reading: Reading) -> Stamps:
    dayfirst = day_comes_first(sample)
    if dayfirst is None and len({text.partition(" ")[0] for text in sample if text}) == 1:
        dayfirst = True  # within one day, either order gives the same steps
    column = Column(name, dayfirst=dayfirst)
    reader = DateReader(reading)
    seconds = []
    for block in blocks:
        dates = reader.read(block, column, *distinct(block[name]))
        column = replace(column, epoch=dates.epoch)
        seconds.append(dates.days * DAY)
    return Stamps(np.concatenate(seconds), in_seconds=True)


def _times_of_day(cells: Cells, name: str) -> np.ndarray:
    texts, places = distinct(cells[name])
    seconds = np.array([*map(_seconds, texts)])
    for i in np.flatnonzero(np.isnan(seconds)):
        if texts[i].lower() not in BLANKS:
            where = cells.where(name, (places == i).argmax())
            raise EccError(f'{where} in "{name}" is not a time. Write it as 14:03:27.520, or blank it.')
    return seconds[places]


def _seconds(text: str) -> float:
    if not (time := _TIME_OF_DAY.fullmatch(text)):
        return np.nan
    days, hours, minutes, seconds, fraction, half_of_day = time.groups("")
    if half_of_day and not hours:  # 2:03 PM has matched as minutes and seconds
        hours = minutes
        minutes = seconds
        seconds = "0"
    hour = int(hours or 0)
    if half_of_day:
        hour = hour % 12 + (12 if half_of_day.lower() == "p" else 0)
    return int(days or 0) * DAY + hour * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}")
