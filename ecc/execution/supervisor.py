"""Keeping a worker's process alive, and killing it when a task does not end. Nothing here imports torch.

A supervisor talks to its pool only through files, so it may be a thread or a task on a cluster.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field

from ecc.errors import require
from ecc.execution.folder import PoolFolder
from ecc.execution.mailbox import Mailbox

WATCH = 0.1  # the fewest seconds between a supervisor's looks at its mailboxes
THREAD_VARIABLES = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"


@dataclass(frozen=True)
class Supervisors:
    """The supervisors of one pool. Calling this with a worker's index runs its supervisor until the pool closes."""

    folder: PoolFolder
    devices: list[str]  # of each worker
    threads: int | None  # by default, all that the worker has
    neighbours: int  # the workers on one machine
    until: float  # by the wall clock; a worker ends then even if its pool was killed
    pause: float  # seconds between a worker's looks for a task
    one_task: bool  # a worker ends after its first task, and is not replaced
    import_paths: list[str] = field(default_factory=lambda: [*map(os.path.abspath, sys.path)])

    @property
    def count(self) -> int:
        return len(self.devices)

    def __call__(self, index: int) -> None:
        kills = self.folder.kills(index)
        with suppress(FileNotFoundError):  # the folder goes when the pool closes
            while self._is_open():
                kills.receive()  # that request was for a process that is dead
                self._watch_one_process(index, kills)
                if self.one_task:
                    return

    def _watch_one_process(self, index: int, kills: Mailbox) -> None:
        started = self.folder.started(index)
        started.unlink(missing_ok=True)
        with self._start_process(index) as process:
            try:
                while process.poll() is None:
                    if not self._is_open() or kills.receive():
                        return
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(max(WATCH, self.pause))
            finally:
                process.kill()
        require(started.exists() or not self._is_open(), f"One ended with status {process.returncode} as it started.")

    def _is_open(self) -> bool:
        try:
            return self.folder.closing().receive() is None and time.time() < self.until
        except OSError:  # the folder is gone, which NFS calls a stale handle
            return False

    def _start_process(self, index: int) -> subprocess.Popen[bytes]:
        """Starts a worker in a session of its own, since Ctrl-C is for the pool's owner to deal with."""
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(self.import_paths)}
        if threads := self.threads or os.environ.get("SLURM_CPUS_PER_TASK"):
            environment |= dict.fromkeys(THREAD_VARIABLES, str(threads))
        # Without -P, a file in the user's folder would stand in for any module of its name.
        program = [sys.executable, "-P", "-m", "ecc.execution.worker"]
        command = [*program, str(self.folder.path), str(os.getpid()), json.dumps(self.worker_settings(index))]
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment, start_new_session=True)

    def worker_settings(self, index: int) -> dict[str, object]:
        """Returns the arguments of `worker.work`, apart from the folder."""
        return {
            "index": index,
            "device": self.devices[index],
            "neighbours": self.neighbours,
            "pause": self.pause,
            "one_task": self.one_task,
        }
