"""Keeping a worker's process alive, and killing it when a task does not end. Nothing here imports torch.

A search and its workers talk through the files of one folder, so a supervisor may be a thread or a task on a cluster.
Worker i announces itself with an empty `i.result`, takes `i.task`, and answers in `i.result`. The search asks for a
new process with `i.kill`, and ends them all by removing `open`.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ecc.errors import require

OPEN, SETTING = "open", "setting.joblib"
PAUSE = 0.01  # seconds between looks at the folder


@dataclass(frozen=True)
class Supervisors:
    """Calling it with an index is that worker's life."""

    folder: Path
    numbers: list[list[int]]  # one list for each worker, as a launcher expects
    devices: list[str]
    threads: int | None  # by default, all that the worker has
    until: float  # by the wall clock; a worker ends then even if the search was killed
    import_paths: list[str] = field(default_factory=lambda: [*map(os.path.abspath, sys.path)])

    def __call__(self, index: int) -> None:
        kill, started = (self.folder / f"{index}.{name}" for name in ("kill", "started"))
        while self._open():
            started.unlink(missing_ok=True)
            with self._process(index) as process:
                try:
                    while self._open() and not kill.exists() and process.poll() is None:
                        with suppress(subprocess.TimeoutExpired):
                            process.wait(10 * PAUSE)
                finally:
                    process.kill()
            require(started.exists() or not self._open(), f"One ended with status {process.returncode} as it started.")
            kill.unlink(missing_ok=True)

    def _open(self) -> bool:
        return (self.folder / OPEN).exists() and time.time() < self.until

    def _process(self, index: int) -> subprocess.Popen[bytes]:
        """In a session of its own, since Ctrl-C is for the search to deal with."""
        settings = {"PYTHONPATH": os.pathsep.join(self.import_paths)}
        if threads := self.threads or os.environ.get("SLURM_CPUS_PER_TASK"):
            settings |= dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads))
        arguments = map(str, [self.folder, index, self.devices[index], os.getpid()])
        # Without -P, a file in the user's folder would stand in for any module of its name.
        command = [sys.executable, "-P", "-m", "ecc.searches.worker", *arguments]
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, env=os.environ | settings, start_new_session=True)
