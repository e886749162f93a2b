"""Searches for networks on MLPerf Tiny's tasks. Results are kept as the search benchmark's are."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.files import cifar10
from benchmarks.measuring import table
from benchmarks.search import kept, searched
from ecc.io.text import count, percent


def on_cifar10(seconds: float) -> dict[str, Any]:
    limits = "target=cortex-m4f", "limit.flash=96000", "limit.ram=48000", "limit.cycles=10000000"
    with cifar10() as folder:
        return searched("data=images", f"data.path={folder}", *limits, seconds=seconds)


def on_keywords(seconds: float) -> dict[str, Any]:
    data = "data=audio", f"data.path={os.environ['ECC_DATA']}/keywords.zip", "data.group='([a-z0-9]+)_'"
    limits = "target=cortex-m4f", "limit.flash=32000", "limit.ram=16000", "limit.cycles=3000000"
    return searched(*data, *limits, seconds=seconds)


QUESTIONS = [("CIFAR-10", on_cifar10, 400), ("Keywords", on_keywords, 900), ("CIFAR-10", on_cifar10, 1800)]


def rows() -> Iterator[list[str]]:
    for name, search, seconds in QUESTIONS:
        choice = kept(f"networks {name} {seconds}", partial(search, seconds))
        costs = (count(choice[measure]) for measure in ("flash", "ram", "cycles"))
        yield [name, str(seconds), choice["label"], percent(choice["error_val"]), percent(choice["error_test"]), *costs]


def main() -> None:
    header = "Data", "Seconds", "Choice", "Validation", "Test", "Flash", "RAM", "Cycles"
    table("Networks for a Cortex-M4F, with seed 0.", header, rows())
