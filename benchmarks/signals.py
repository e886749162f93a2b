"""`ecc search` on a sensor log and on sound, within a chip's limits. Results are kept as the search benchmark's are."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measuring import table
from benchmarks.search import kept, searched
from ecc.io.text import percent

SECONDS = 300
M0 = "target=cortex-m0plus", "arithmetic=int"
M4 = "target=cortex-m4f", "limit.flash=24000", "limit.ram=12000", "limit.instructions=1200000"


def activities(folder: Path | None = None) -> list[str]:
    """Returns the settings that read the activities, or the logs of the same names in a `folder`."""
    folder = folder or Path(os.environ["ECC_DATA"], "activities")
    logs = f"data.path={folder}/train.csv.gz", f"data.test_path={folder}/test.csv.gz"
    roles = "data.label=activity", "data.time=time", "data.recording=recording", "data.group=subject"
    return ["data=signal", *logs, *roles]


def questions() -> dict[str, list[str]]:
    root = Path(os.environ["ECC_DATA"])
    small = "limit.flash=16000", "limit.ram=2500", "limit.instructions=100000"
    digits = "data=audio", f"data.path={root}/spoken-digits.zip"
    return {
        "Activities, M0+": [*activities(), *M0, *small],
        "Spoken digits, M4F": [*digits, *M4],
        "Spoken digits, M0+": [*digits, *M0, "limit.instructions=3000000"],
        "Spoken digits by new speakers, M4F": [*digits, *M4, "data.group='_([a-z]+)_'", "data.folds=6"],
    }


def rows() -> Iterator[tuple[Any, ...]]:
    for name, words in questions().items():
        choice = kept(name, partial(searched, *words, seconds=SECONDS))
        costs = (f"{choice[key]:,.0f}" for key in ("flash", "ram", "instructions"))
        errors = choice["error_val"], choice["error_test"]
        yield name, choice["label"], *costs, *map(percent, errors)


def main() -> None:
    header = "Question", "Choice", "Flash", "RAM", "Instructions", "Validation", "Test"
    table(f"With time={SECONDS} and seed 0.", header, rows())
