"""Columns of dates, as numbers of days."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from dateutil import parser

from ecc.data.core import Column
from ecc.data.readers.cells import BLANKS, Cells, Reading
from ecc.errors import EccError

# dateutil makes a date of almost anything, "3" included, so it is given only what has one of these shapes.
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-3]?\d(st|nd|rd|th)?"
_SHAPES = (
    r"[12]\d{3}[-/.]\d\d?[-/.]\d\d?",
    r"(?P<first>[0-3]?\d)(?P<mark>[-/.])(?P<second>[0-3]?\d)(?P=mark)([12]\d{3}|(?<=/)\d\d|(?<=\d\d\.\d\d\.)\d\d)",
    rf"{_DAY}[-./ ]+{_MONTH}[-,/ ]+(\d{{4}}|\d\d)",
    rf"{_MONTH} {_DAY},? \d{{4}}",
)
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = r"((T|,? +)\d\d?:\d\d(:\d\d([.,]\d+)?)?\s?([ap]m)?\s?(z|utc|gmt|[-+]\d\d(:?\d\d)?)?)?"
DATE = re.compile(rf"{_WEEKDAY}({'|'.join(_SHAPES)}){_TIME}", re.IGNORECASE)


@dataclass(frozen=True)
class Dates:
    days: np.ndarray  # since `epoch` began, with NaN for blanks
    epoch: str
    dayfirst: bool | None  # None if the year comes first or the month is a word


def holds_dates(values: Sequence[str]) -> bool:
    """Tells whether a column with these distinct values is meant as dates, though a few may be mistyped."""
    sample = [text for text in values[:200] if text.lower() not in BLANKS]
    return bool(sample) and sum(_parse(text, True) is not None for text in sample) >= 0.8 * len(sample)


def unambiguous_date(text: str) -> datetime | None:
    moment = _parse(text, True)
    return moment if moment and (day_comes_first([text]) is not None or moment == _parse(text, False)) else None


class DateReader:
    """Reads the chunks of one file. Day and month are in the order that a column shows, else in that of training."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.orders: dict[str, bool] = {}  # whether the day comes first, by column

    def read(self, cells: Cells, column: Column, values: Sequence[str], places: np.ndarray) -> Dates:
        """Reads a column whose distinct texts are `values`. `places` has each row's place among them."""

        def refusal(i: int, problem: str) -> EccError:
            return EccError(f'{cells.where(column.name, int((places == i).argmax()))} in "{column.name}" {problem}')

        dayfirst = self._dayfirst(column, values)
        key = f"{self.reading.prefix}dayfirst"
        remedy = f"Set {key}=true or {key}=false to say whether the day comes first."
        moments = [_parse(text, bool(dayfirst)) for text in values]
        for i, (text, moment) in enumerate(zip(values, moments)):
            if moment is None and text.lower() not in BLANKS:
                other = "" if column.epoch else ", or list the column in data.categorical or data.drop"
                raise refusal(i, f"is not a date. Write it as 2024-03-25 or blank it{other}.")
            if dayfirst is None and moment and _parts(text) and not unambiguous_date(text):
                raise refusal(i, f"is ambiguous. {remedy}")
            if dayfirst is not None and _proven_order(text) not in (None, dayfirst):
                raise refusal(i, f"has its day and month in another order than the column's. Mend it. Or: {remedy}")
        # Counting from the first day, not from 1970, leaves float32 the digits for the time of day.
        epoch = column.epoch or min(filter(None, moments), default=datetime(2000, 1, 1)).date().isoformat()
        start = datetime.fromisoformat(epoch)
        days = np.array([(moment - start) / timedelta(days=1) if moment else np.nan for moment in moments])
        return Dates(days[places], epoch, dayfirst)

    def _dayfirst(self, column: Column, values: Sequence[str]) -> bool | None:
        if not any(map(_parts, values)):
            return None
        for order in (self.reading.dayfirst, self.orders.get(column.name), day_comes_first(values), column.dayfirst):
            if order is not None:
                return self.orders.setdefault(column.name, order)
        return None


def _parse(text: str, dayfirst: bool) -> datetime | None:
    """Returns a date with no time zone: in UTC if the text gives a zone, and otherwise as written."""
    if not (date := DATE.fullmatch(text)):
        return None
    with suppress(ValueError, OverflowError):
        try:
            moment = datetime.fromisoformat(text)  # many times quicker
        except ValueError:
            moment = parser.parse(text, dayfirst=dayfirst and date["first"] is not None)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return None


def _parts(text: str) -> tuple[int, str, int] | None:
    """Returns the first two numbers and the mark between them, of a date that ends in its year."""
    date = DATE.fullmatch(text)
    return (int(date["first"]), date["mark"], int(date["second"])) if date and date["first"] else None


def _proven_order(text: str) -> bool | None:
    first, _, second = _parts(text) or (0, "", 0)
    return first > 12 if max(first, second) > 12 else None


def day_comes_first(values: Sequence[str]) -> bool | None:
    """Tells whether the day comes first, if a number over 12 shows it. Dates with dots put it first by convention."""
    proven = next((order for order in map(_proven_order, values) if order is not None), None)
    if proven is not None:
        return proven
    dotted = any(mark == "." for _, mark, _ in filter(None, map(_parts, values)))
    return True if dotted else None
