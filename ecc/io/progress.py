"""Showing how far some work is: as a bar on a terminal, and elsewhere as a line every few seconds."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TextIO

from rich import progress as bars
from rich.console import Console

from ecc.io.text import printable

REFRESH_SECONDS = 0.2
QUIET_SECONDS = 8.0  # the longest silence where there is no bar


@contextmanager
def every(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    """Repeats `action` in the background while the block runs."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class Progress:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._console = Console(file=file, force_jupyter=False)
        self._running: dict[str, str] = {}  # what each job under way is doing, by its title
        self._done = 0
        self._total = 0
        self._last_line = time.monotonic()

    def say(self, line: str) -> None:
        self._last_line = time.monotonic()
        self._console.out(printable(line), highlight=False)

    def update(self, title: str, doing: str = "") -> None:
        self._running[title] = doing

    def drop(self, title: str) -> None:
        self._running.pop(title, None)

    def reach(self, done: float) -> None:
        """Sets how much is done, for work that is not counted in jobs."""
        self._done = int(done)

    def finish(self, title: str, result: str = "") -> None:
        self._running.pop(title, None)
        self._done += 1
        if result:
            self.say(f"[{self._done}/{self._total}] {title}: {result}")

    @contextmanager
    def counting(self, jobs: int) -> Iterator[None]:
        """Shows the progress of so many jobs while the block runs."""
        self._running = {}
        self._done = 0
        self._total = jobs
        self._last_line = time.monotonic()
        columns = bars.BarColumn(20), bars.TimeElapsedColumn(), bars.TextColumn("{task.description}", markup=False)
        bar = bars.Progress(*columns, transient=True, console=self._console)
        task = bar.add_task("", total=jobs)

        def refresh() -> None:
            text = "; ".join(f"{title}: {doing}".removesuffix(": ") for title, doing in self._running.copy().items())
            bar.update(task, completed=self._done, description=printable(text))
            if text and not self._file.isatty() and time.monotonic() - self._last_line > QUIET_SECONDS:
                self.say(f"  … {text}")

        with bar if self._file.isatty() else nullcontext(), every(REFRESH_SECONDS, refresh):
            yield
