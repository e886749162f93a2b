"""Telling a log's channels from the columns that only keep its books."""

import re

import numpy as np

from ecc.data.clock import Stamps, carried_on, read_stamps
from ecc.data.core import Column
from ecc.data.numbers import NumberReader
from ecc.data.readers.cells import Cells, Reading
from ecc.errors import EccError, require

ROLES = "Add it to data.drop, or name it as data.time, data.recording or data.group."
TIME = re.compile(r"(?i)time|stamp|milli|micros|second|tick|^(t|ts|ms|us|ns|secs?)($|[\W_])")
FEWEST_ROWS = 20  # to judge a column by


def find_channels(
    cells: Cells, names: list[str], time: str | None, reading: Reading
) -> tuple[tuple[Column, ...], str | None]:
    """The channels among `names`, and the column of times. Unless that is given, it is the first that is like one."""
    reader, channels = NumberReader(reading), []
    numbers = reader.read(cells, names, strict=False)
    for name in names:
        stamps = Stamps(numbers[name].values, False) if name in numbers else read_stamps(cells, name, reading)
        if stamps is None:
            raise EccError(f'"{name}" in {cells.source} holds text, so it is no channel. {ROLES}')
        if np.isnan(stamps.values).all():
            reading.warn(f'"{name}" in {cells.source} is blank in every row, so it was left out.')
        elif time is None and (stamps.in_seconds or (TIME.search(name) and _counts_up(stamps.values))):
            time = name
            reading.notes.append(f'Took "{name}" for the time. data.time names another column.')
        elif stamps.in_seconds:
            reading.notes.append(f'Left out "{name}", which holds times too.')
        else:
            channels.append(Column(name, unit=numbers[name].unit, decimal=numbers[name].decimal or reader.file_mark()))
            _warn_if_no_sensor(name, stamps.values, reading)
    require(channels, f"{cells.source} has no column of readings left to learn from.")
    return tuple(channels), time


def _counts_up(values: np.ndarray) -> bool:
    """As a clock does, which may stand still for a packet of readings, and start again for a new recording."""
    steps = np.diff(carried_on(values))
    return len(steps) >= FEWEST_ROWS and (steps > 0).sum() > max(
        len(steps) / 200, FEWEST_ROWS / 2, 30 * (steps < 0).sum()
    )


def _warn_if_no_sensor(name: str, values: np.ndarray, reading: Reading) -> None:
    changes = np.count_nonzero(np.diff(carried_on(values)))
    if _counts_up(values) or (changes * 200 < len(values) and not np.nan_to_num(values % 1).any()):
        how = "counts up" if _counts_up(values) else "hardly ever changes"
        reading.warn(f'"{name}" {how}, so it may be no sensor, and make the errors too low. If so: {ROLES}')
