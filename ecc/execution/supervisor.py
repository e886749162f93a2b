"""Keeping a worker's process alive, and killing it when a task does not end. Nothing here imports torch.

A search and its workers talk through the mailboxes of one folder, so a supervisor may be a thread or a task on a
cluster. Worker i takes numbered tasks from `i.task`, and answers in `i.result`. A new process announces itself there
with an empty answer. The search asks for a new process in `i.kill`, and ends them all in `closing`.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ecc.errors import require
from ecc.execution.mailbox import Mailbox

CLOSING, SETUP = "closing", "setup.joblib"
TASK, RESULT, KILL = "task", "result", "kill"
PAUSE, CLUSTER_PAUSE = 0.01, 0.05  # seconds between looks at a mailbox; on a cluster, each look asks a server
WATCH = 0.1  # seconds between a supervisor's looks


def mailbox(folder: Path, index: int, kind: str) -> Mailbox:
    return Mailbox(folder / f"{index}.{kind}")


def started_file(folder: Path, index: int) -> Path:
    """Only a worker and its supervisor use it, and they are on one machine."""
    return folder / f"{index}.started"


@dataclass(frozen=True)
class Supervisors:
    """Calling it with an index is that worker's life."""

    folder: Path
    numbers: list[list[int]]  # one list for each worker, as a launcher expects
    devices: list[str]
    threads: int | None  # by default, all that the worker has
    until: float  # by the wall clock; a worker ends then even if the search was killed
    neighbours: int = 1  # the workers on one machine
    pause: float = PAUSE
    import_paths: list[str] = field(default_factory=lambda: [*map(os.path.abspath, sys.path)])

    def __call__(self, index: int) -> None:
        kills = mailbox(self.folder, index, KILL)
        with suppress(FileNotFoundError):  # the folder goes when the search is over
            while self._open():
                kills.receive()  # that request was for a process that is dead
                self._watch_one_process(index, kills)

    def _watch_one_process(self, index: int, kills: Mailbox) -> None:
        started = started_file(self.folder, index)
        started.unlink(missing_ok=True)
        with self._process(index) as process:
            try:
                while process.poll() is None:
                    if not self._open() or kills.receive():
                        return
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(WATCH)
            finally:
                process.kill()
        require(started.exists() or not self._open(), f"One ended with status {process.returncode} as it started.")

    def _open(self) -> bool:
        try:
            return Mailbox(self.folder / CLOSING).receive() is None and time.time() < self.until
        except OSError:  # the folder is gone, which NFS calls a stale handle
            return False

    def _process(self, index: int) -> subprocess.Popen[bytes]:
        """In a session of its own, since Ctrl-C is for the search to deal with."""
        settings = {"PYTHONPATH": os.pathsep.join(self.import_paths)}
        if threads := self.threads or os.environ.get("SLURM_CPUS_PER_TASK"):
            settings |= dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads))
        arguments = map(str, [self.folder, index, self.devices[index], os.getpid(), self.neighbours, self.pause])
        # Without -P, a file in the user's folder would stand in for any module of its name.
        command = [sys.executable, "-P", "-m", "ecc.execution.worker", *arguments]
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, env=os.environ | settings, start_new_session=True)
