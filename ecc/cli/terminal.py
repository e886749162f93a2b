"""Printing. Users' text is never read as markup."""

import sys
import time
from collections.abc import Iterable, Sequence
from typing import Self

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from ecc.io.text import printable

QUIET_SECONDS = 20  # between lines of progress, where there is no terminal to draw a bar on


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    print(f"Warning: {printable(text)}", file=sys.stderr, flush=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is text, and the others are figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for i, title in enumerate(header):
        table.add_column(Text(title), justify="right" if i else "left", no_wrap=bool(i), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


class Meter:
    """Progress through `total` jobs, and within the current one."""

    def __init__(self, total: int) -> None:
        self.total, self.done, self.label = total, 0, ""
        columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, transient=True, disable=not sys.stdout.isatty(), console=Console())
        self._task, self._spoke = self._bar.add_task("", total=total), time.monotonic()

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def begin(self, label: str) -> None:
        self.label = label
        self.within(0)

    def within(self, share: float) -> None:
        text = printable(f"{self.label} {min(share, 1):.0%}")
        self._bar.update(self._task, completed=self.done + min(share, 1), description=text)
        if self._bar.disable and time.monotonic() - self._spoke > QUIET_SECONDS:
            self._spoke = time.monotonic()
            say(f"  … {text}")

    def finish(self, line: str) -> None:
        self.done, self._spoke = self.done + 1, time.monotonic()
        self._bar.update(self._task, completed=self.done)
        if line:
            say(f"[{self.done}/{self.total}] {line}")
