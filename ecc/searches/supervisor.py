"""One worker of a search. It passes tasks to a process of its own, which it can kill when a task does not end.

The search and its workers talk through files, so a worker may be a thread or a task on a cluster. Worker i announces
itself with an empty `i.result`, takes `i.task`, and answers in `i.result`. It ends when `open` is gone.
"""

import os
import pickle
import pkgutil
import signal
import sys
import time
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from ecc.io.files import write_bytes

OPEN, SETTING = "open", "setting.joblib"
PAUSE = 0.01  # seconds between looks at the folder
GRACE = 3  # seconds that a task gets to notice its deadline
DIED, OVERRAN = b"died", b"overran"  # in place of a result


@dataclass(frozen=True)
class Supervisors:
    """Calling it with an index is that worker's life."""

    folder: Path
    numbers: list[list[int]]  # one list for each worker, as a launcher expects
    devices: list[str]
    threads: int | None
    until: float  # by the wall clock; a worker ends then even if the search was killed
    import_paths: list[str] = field(default_factory=lambda: [*map(os.path.abspath, sys.path)])

    def __call__(self, index: int) -> None:
        answer = b""
        with suppress(FileNotFoundError):  # the folder is removed when the search is over
            while self._open():
                threads = {name: str(self.threads) for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS") if self.threads}
                process = ProcessPoolExecutor(1, initializer=_begin, initargs=(self.import_paths,), env=threads)
                try:
                    self._wait(process.submit(_call, "start", self, index, os.getpid()), None, starting=True)
                    answer = self._serve(process, index, answer)
                finally:
                    process.shutdown(kill_workers=True)

    def _open(self) -> bool:
        return (self.folder / OPEN).exists() and time.time() < self.until

    def _serve(self, process: Any, index: int, answer: bytes) -> bytes:
        """Until the process is lost. Gives what became of its last task."""
        task = self.folder / f"{index}.task"
        while self._open():
            write_bytes(task.with_suffix(".result"), answer)
            while not task.exists():
                if not self._open():
                    return b""
                time.sleep(PAUSE)
            seconds, content = pickle.loads(task.read_bytes())
            task.unlink()
            answer = self._wait(process.submit(_call, "do", content, seconds), seconds)
            if answer in (DIED, OVERRAN):
                break
        return answer

    def _wait(self, future: Future[bytes], seconds: float | None, starting: bool = False) -> bytes:
        start = time.monotonic()
        while not wait([future], timeout=5 * PAUSE).done:
            if not self._open() or (seconds is not None and time.monotonic() - start > seconds + GRACE):
                return OVERRAN
        return DIED if isinstance(future.exception(), BrokenExecutor) and not starting else future.result()


def _begin(import_paths: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the search to deal with
    sys.path += [path for path in import_paths if path not in sys.path]


def _call(name: str, *arguments: Any) -> bytes:
    """By name, so that only the working process imports torch."""
    return pkgutil.resolve_name(f"ecc.searches.worker:{name}")(*arguments)
