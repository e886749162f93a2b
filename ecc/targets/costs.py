"""What a prediction takes on a chip."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from ecc.errors import require
from ecc.targets.cores import CORES
from ecc.targets.emulator import Chip
from ecc.targets.firmware import build
from ecc.targets.parts import Extra, PartCost, Parts
from ecc.targets.target import Target

FEWEST_ROWS = 8
DRIVER = "push_all"


@dataclass(frozen=True)
class FirstWindows:
    """The readings × channels of a signal's first two windows, and the second window as a row."""

    readings: np.ndarray
    window: np.ndarray


@dataclass(frozen=True)
class ChipCost:
    """A model's figures on a chip, which docs/chips.md defines. The means are over so many `rows`."""

    flash: int
    ram: int
    instructions: float
    cycles: float
    cycles_worst: int
    rows: int
    stages: list[PartCost]  # these add up to `cycles` and `flash`


def measure(
    files: dict[str, str],
    target: Target,
    entry: str,
    rows: np.ndarray,
    budget: float = float("inf"),
    progress: Callable[[int], None] = lambda rows: None,
    stream: FirstWindows | None = None,
    parts: Parts | None = None,
) -> tuple[ChipCost, np.ndarray]:
    """Returns the cost of `entry`, and its answers. It stops taking rows once they have used `budget` instructions.

    With a `stream`, each figure covers both ways to call the model.
    """
    firmware = build(files | _driver(entry), target, [entry, DRIVER]) if stream else build(files, target, [entry])
    parts = parts or Parts()
    chip = Chip(firmware, parts)
    calls = []
    spent = 0
    if firmware.static_ram:
        chip.call(entry, rows[0])  # the first call may fill a table
    for row in rows:
        calls.append(chip.call(entry, row))
        spent += calls[-1].instructions
        progress(len(calls))
        if spent > budget and len(calls) >= FEWEST_ROWS:
            break
    more_instructions, more_cycles = _streaming_excess(chip, entry, stream) if stream else (0, 0)
    frame = CORES[target.core].frame  # the last one may not be all written
    stack = max(math.ceil(chip.painted_stack() / frame) * frame, firmware.stack)
    cycles = [call.cycles + more_cycles for call in calls]
    cycles_by_part = {part: fmean(call.cycles_by_part[part] for call in calls) for part in parts.all}
    cycles_by_part[Extra.STREAMING] += more_cycles
    cost = ChipCost(
        flash=firmware.flash - firmware.sizes.get(DRIVER, 0),
        ram=firmware.static_ram + stack,
        instructions=spent / len(calls) + more_instructions,
        cycles=fmean(cycles),
        cycles_worst=max(cycles),
        rows=len(calls),
        stages=parts.costs(cycles_by_part, fmean(cycles), parts.flash(firmware, without=DRIVER)),
    )
    return cost, np.array([call.result for call in calls])


def _driver(entry: str) -> dict[str, str]:
    """Returns the file of the function that pushes many readings in one call."""
    reading = "ecc_input_t" if entry.endswith("_int") else "float"
    names = f"#define PUSH {entry.replace('predict', 'push')}\n#define READING {reading}\n"
    return {"pushing.c": names + Path(__file__).with_name("pushing.c").read_text()}


def _streaming_excess(chip: Chip, entry: str, stream: FirstWindows) -> tuple[int, int]:
    """Returns the instructions and cycles by which pushing one hop exceeds predicting from the whole window."""
    window_length = len(stream.window) // stream.readings.shape[1]
    chip.call(DRIVER, _counted(stream.readings[:window_length]))
    pushed = chip.call(DRIVER, _counted(stream.readings[window_length:]))
    whole = chip.call(entry, stream.window)
    require(pushed.result == whole.result, "it answers a stream differently from a whole window.")
    return max(0, pushed.instructions - whole.instructions), max(0, pushed.cycles - whole.cycles)


def _counted(readings: np.ndarray) -> np.ndarray:
    """Returns the driver's input: the number of readings, and then their bytes."""
    return np.frombuffer(np.int32(len(readings)).tobytes() + readings.tobytes(), np.uint8)
