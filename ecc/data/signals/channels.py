"""Telling a log's channels from the columns that only keep its books."""

import re

import numpy as np

from ecc.data.core import Column
from ecc.data.readers.cells import MONITOR_TIME, Cells, Reading
from ecc.data.signals.clock import is_evenly_spaced, read_clock, runs_like_a_clock
from ecc.data.signals.stamps import DAY, Stamps, read_stamps
from ecc.data.tables.numbers import NumberReader
from ecc.data.tables.values import as_number
from ecc.errors import EccError, require

ROLES = "Add it to data.drop, or name it as data.time, data.recording or data.group."
TIME = re.compile(
    r"(?i)time|stamp|milli|micros|nanos|second|tick|elapsed|clock|epoch|date|zeit"
    r"|(^|[\W_])(t|ts|ms|us|µs|ns|secs?)($|[\W_])"
)
FEWEST_ROWS = 20  # to judge a column by
JUDGED_ROWS = 100_000


def find_channels(
    cells: Cells, names: list[str], time: str | None, rows: np.ndarray, reading: Reading
) -> tuple[tuple[Column, ...], str | None]:
    """Returns the channels among `names`, and the column of times. `rows` are those of one recording."""
    reader = NumberReader(reading)
    numbers = reader.read(cells, names, strict=False)
    judged = rows[:JUDGED_ROWS]
    channels = []
    clocks: dict[str, Stamps] = {}
    for name in names:
        if name not in numbers:
            clocks[name] = _written_times(cells.only([name]).take(judged), name, reading)
            continue
        if np.isnan(numbers[name].values).all():
            reading.warn(f'"{name}" in {cells.source} is blank in every row, so it was left out.')
            continue
        stamps = Stamps(numbers[name].values).carried_on()
        is_clock = _is_named_clock(name, stamps, rows) if cells.named else time is None and _is_timer(stamps[judged])
        if is_clock:
            clocks[name] = stamps[judged]
        else:
            channels.append(Column(name, unit=numbers[name].unit, decimal=numbers[name].decimal or reader.file_mark()))
            _warn_if_no_sensor(name, stamps, judged, reading)
    require(channels, f"{cells.source} has no column of readings left to learn from.")
    if time is None and clocks:
        time = min(clocks, key=lambda name: _shortcomings(name, clocks[name], cells.source))
        reading.notes.append(f'Took "{time}" for the time. data.time names another column.')
    reading.notes += [f'Left out "{name}", which holds times too.' for name in clocks if name != time]
    return tuple(channels), time


def _written_times(cells: Cells, name: str, reading: Reading) -> Stamps:
    stamps = read_stamps(cells, name, reading)
    if stamps is None or not stamps.in_seconds:
        texts = cells[name].to_pylist()
        row = next((i for i, text in enumerate(texts) if text and as_number(text) is None), 0)
        example = f'"{texts[row]}" on line {cells.lines[row]}'
        raise EccError(f'"{name}" in {cells.source} holds text, so it is no channel: it has {example}. {ROLES}')
    return stamps.carried_on()


def _is_named_clock(name: str, stamps: Stamps, rows: np.ndarray) -> bool:
    if len(rows) < FEWEST_ROWS or not TIME.search(name):
        return False
    return runs_like_a_clock(stamps[rows[:JUDGED_ROWS]]) or is_evenly_spaced(stamps.values[rows])


def _is_timer(stamps: Stamps) -> bool:
    """Tells a clock with no name: it rises at nearly every row, in whole ticks or evenly, but not by one."""
    steps = np.diff(stamps.values)
    if len(steps) < FEWEST_ROWS or (steps > 0).mean() < 0.97 or np.isclose(np.median(steps), 1):
        return False
    return not (stamps.values % 1).any() or bool(np.isclose(steps, np.median(steps), rtol=0.05).mean() > 0.9)


def _shortcomings(name: str, stamps: Stamps, source: str) -> tuple[bool, ...]:
    """Ranks a file's clocks. One that stands still is the worst, and the device's own is better than a monitor's."""
    clock = read_clock(stamps, source)
    only_dates = stamps.in_seconds and not (stamps.values % DAY).any()
    return clock.interval is None, only_dates, clock.ambiguous, name == MONITOR_TIME


def _warn_if_no_sensor(name: str, stamps: Stamps, judged: np.ndarray, reading: Reading) -> None:
    changes = np.count_nonzero(np.diff(stamps.values))
    moves = np.sign(np.diff(stamps.values[judged]))
    if changes * 200 < len(stamps.values) and not (stamps.values % 1).any():
        how = "hardly ever changes"
    elif abs(moves.sum()) > max(FEWEST_ROWS, 0.93 * np.count_nonzero(moves)):
        how = "counts up"
    else:
        return
    reading.warn(f'"{name}" {how}, so it may be no sensor, and make the errors too low. If so: {ROLES}')
