"""Numbering the groups and the stretches of time by which intervals go."""

from dataclasses import replace

import numpy as np

from ecc.data.core import Column, Data
from ecc.data.readers.cells import Cells, Reading
from ecc.data.separation import Separation
from ecc.data.tables.dates import DateReader, holds_dates
from ecc.data.tables.numbers import NumberReader
from ecc.data.tables.values import distinct
from ecc.errors import EccError, require

FEWEST_STRETCHES = 10
MOST_STRETCHES = 20
STRETCH_ROWS = 50  # a part has more than the fewest stretches only if each can have this many rows


def numbered_groups(training: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers the names of the training rows' groups and of the test rows'. A name has one number in both."""
    numbers = np.unique(np.concatenate([training, test]), return_inverse=True)[1]
    return numbers[: len(training)], numbers[len(training) :]


def grouped(data: Data, name: str | None = None) -> Data:
    """Marks data whose units are the groups of data.group. `name` is their column."""
    assert data.train.units is not None and data.val.units is not None
    trained = np.concatenate([data.train.units, data.val.units])
    shared = data.test.units is not None and bool(np.isin(data.test.units, trained).any())
    return replace(data, separation=Separation("group", name, shared))


def stretches(times: np.ndarray) -> np.ndarray:
    """Numbers stretches of about as many rows each, from 0 and in order of time. Rows of one time stay together."""
    count = np.clip(len(times) // STRETCH_ROWS, FEWEST_STRETCHES, MOST_STRETCHES)
    earlier = np.searchsorted(np.sort(times), times)
    return np.unique(earlier * count // max(len(times), 1), return_inverse=True)[1]


def in_stretches(data: Data, name: str, times: np.ndarray, test_times: np.ndarray) -> Data:
    """Gives each part stretches of its own. `times` are by `index`, and `test_times` are those of the test rows."""
    return replace(
        data,
        train=replace(data.train, units=stretches(times[data.train.index])),
        val=replace(data.val, units=stretches(times[data.val.index]) + MOST_STRETCHES),
        test=replace(data.test, units=stretches(test_times) + 2 * MOST_STRETCHES),
        separation=Separation("time", name),
    )


class TimeReader:
    """Reads a column of numbers or dates in the chunks of one file, in full precision. A blank is NaN."""

    def __init__(self, name: str, reading: Reading) -> None:
        self.name = name
        self.numbers = NumberReader(reading)
        self.dates = DateReader(reading)

    def read(self, cells: Cells) -> np.ndarray:
        if numbers := self.numbers.read(cells, [self.name], strict=False):
            return numbers[self.name].values
        texts, places = distinct(cells[self.name])
        neither = f'"{self.name}", which holds neither numbers nor dates such as 2024-03-25.'
        require(holds_dates(texts), f"{self.dates.reading.prefix}time names {neither}")
        return self.dates.read(cells, Column(self.name, epoch="1970-01-01"), texts, places).days


class LaterTimes:
    """Gathers the times of test rows. They only shape an interval, so if they are faulty the rows' order serves."""

    def __init__(self, name: str, reading: Reading) -> None:
        self.reader = TimeReader(name, reading)
        self.reading = reading
        self.chunks: list[np.ndarray] = []
        self.readable = True

    def add(self, cells: Cells) -> None:
        times = np.zeros(len(cells))
        try:
            require(self.reader.name in cells.names, f'{cells.source} lacks "{self.reader.name}".')
            times = self.reader.read(cells)
        except EccError as error:
            self.reading.warn(f"{error} The test rows are taken to be in order of time.", topic="times")
            self.readable = False
        self.chunks.append(times)

    def times(self) -> np.ndarray:
        times = np.concatenate(self.chunks)
        return times if self.readable else np.arange(len(times))
