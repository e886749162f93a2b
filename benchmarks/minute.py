"""A user's first try: short searches on sound and on logs, on a quiet machine and on a busy one.

Results are kept as the search benchmark's are.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.measuring import table
from benchmarks.search import kept, searched
from benchmarks.signals import activities
from ecc.io.text import percent

BUSY_LOOPS = 4
LONG_LOG_ROWS = 3_000_000


@contextmanager
def busy(loops: int) -> Iterator[None]:
    """Runs so many endless loops beside the block."""
    with ExitStack() as stack:
        for _ in range(loops):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(process.kill)
        yield


def beside_loops(loops: int, words: list[str], seconds: float) -> dict[str, Any]:
    with busy(loops):
        return searched(*words, seconds=seconds)


def on_a_long_log() -> dict[str, Any]:
    """Searches the activities, with their training log repeated as that of further people."""
    source = Path(os.environ["ECC_DATA"], "activities")
    log = pd.read_csv(source / "train.csv.gz", dtype=str)
    copies = range(-(-LONG_LOG_ROWS // len(log)))
    renamed = (log.assign(subject=log.subject + f"-{copy}", recording=log.recording + f"-{copy}") for copy in copies)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pd.concat(renamed)[:LONG_LOG_ROWS].to_csv(
            folder / "train.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1}
        )
        (folder / "test.csv.gz").symlink_to(source.resolve() / "test.csv.gz")
        return searched(*activities(folder), seconds=120)


def questions() -> dict[str, Any]:
    root = Path(os.environ["ECC_DATA"])
    digits = ["data=audio", f"data.path={root}/spoken-digits.zip", "target=cortex-m4f", "jobs=1"]
    keywords = "data=audio", f"data.path={root}/keywords.zip", "data.group='([a-z0-9]+)_'", "target=cortex-m4f"
    keywords_limits = "limit.flash=32000", "limit.ram=16000", "limit.cycles=3000000"
    return {
        "Spoken digits, time=60": partial(beside_loops, 0, digits, 60),
        "Spoken digits, busy, time=60": partial(beside_loops, BUSY_LOOPS, digits, 60),
        "Activities, time=30": partial(beside_loops, 0, [*activities(), "jobs=1"], 30),
        "Activities, busy, time=30": partial(beside_loops, BUSY_LOOPS, [*activities(), "jobs=1"], 30),
        "A log of 3 million rows, time=120": on_a_long_log,
        "Keywords, time=133": partial(searched, *keywords, *keywords_limits, seconds=133),
    }


def rows() -> Iterator[tuple[str, ...]]:
    for name, search in questions().items():
        choice = kept(f"minute {name}", search)
        effort = f"{choice['first_seconds']:.0f}", f"{choice['seconds']:.1f}", str(choice["trials"])
        yield name, choice["model"], *effort, percent(choice["error_test"]), percent(choice["baseline"])


def main() -> None:
    header = "Question", "Choice", "First model, s", "Seconds", "Trials", "Test", "Baseline"
    table("Short searches, with seed 0.", header, rows())
