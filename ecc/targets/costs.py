"""What a prediction takes on a chip."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ecc.targets.cores import CORES
from ecc.targets.emulator import Chip
from ecc.targets.firmware import build
from ecc.targets.target import Target

FEWEST_ROWS = 8


@dataclass(frozen=True)
class ChipCost:
    """docs/chips.md defines each. The means are over so many `rows`."""

    flash: int
    ram: int
    instructions: float
    cycles: float
    cycles_worst: int
    rows: int


def measure(
    files: dict[str, str],
    target: Target,
    entry: str,
    rows: np.ndarray,
    budget: float = float("inf"),
    progress: Callable[[int], None] = lambda rows: None,
) -> tuple[ChipCost, np.ndarray]:
    """The cost of `entry`, and its answers. It stops taking rows once they have used `budget` instructions."""
    firmware = build(files, target, [entry])
    chip, calls, spent = Chip(firmware), [], 0
    if firmware.static_ram:
        chip.call(entry, rows[0])  # the first call may fill a table
    for row in rows:
        calls.append(chip.call(entry, row))
        spent += calls[-1].instructions
        progress(len(calls))
        if spent > budget and len(calls) >= FEWEST_ROWS:
            break
    frame = CORES[target.core].frame  # the last one may not be all written
    stack = max(-(-chip.painted_stack() // frame) * frame, firmware.stack)
    ram, cycles = firmware.static_ram + stack, [call.cycles for call in calls]
    cost = ChipCost(firmware.flash, ram, spent / len(calls), fmean(cycles), max(cycles), len(calls))
    return cost, np.array([call.result for call in calls])
