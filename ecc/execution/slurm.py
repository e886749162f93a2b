"""Following a job array to its end, and cancelling it.

submitit gives up at the first task that fails, while the others still run. On a cluster without accounting it waits
for ever on a task that was killed. So Slurm's own queue says when an array is over.
"""

import logging
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress

# Seconds between questions to the controller, which grow from the first to the longest.
FIRST_PAUSE = 1.0
PAUSE_GROWTH = 1.2
LONGEST_PAUSE = 15
GRACE = 5  # seconds for a shared file system to show the last results
COMMAND_SECONDS = 60  # the longest wait for squeue or scancel


class SlurmArray:
    """The job array called `name`. `submit` gives it to Slurm, and waits for its tasks."""

    def __init__(self, name: str, submit: Callable[[], None]) -> None:
        self.name = name
        self._submit = submit
        self._thread = threading.Thread(target=self._submit_and_wait, daemon=True)
        self._errors: list[Exception] = []
        self._seen = False  # in the queue

    def run(self) -> None:
        """Submits the array, and returns once no task is left."""
        import submitit

        logging.getLogger(submitit.__name__).setLevel(logging.ERROR)  # after the import, which resets it
        self._thread.start()
        pause = FIRST_PAUSE
        while True:
            self._thread.join(pause)
            if not self._thread.is_alive() and not self._errors:
                return
            if self._is_over():
                break
            if self._errors:  # the thread has ended, so joining it no longer waits
                time.sleep(pause)
            pause = min(PAUSE_GROWTH * pause, LONGEST_PAUSE)
        self._thread.join(GRACE)
        if self._errors:
            raise self._errors[0]

    def cancel(self) -> None:
        while not self._seen and self._thread.is_alive() and self._listed("--states=all") == "":
            self._thread.join(0.2)  # sbatch is under way, and would otherwise come after scancel
        self._ask("scancel", "--state=PENDING")
        self._ask("scancel", "--state=RUNNING", "--signal=INT")  # submitit's tasks ignore the SIGTERM of a cancel
        self._ask("scancel")

    def _submit_and_wait(self) -> None:
        try:
            self._submit()
        except Exception as error:
            self._errors.append(error)

    def _is_over(self) -> bool:
        """Tells whether Slurm refused the array, or has no task of it waiting or running any more."""
        self._seen = self._seen or bool(self._listed("--states=all"))
        return self._listed() == "" if self._seen else bool(self._errors)

    def _listed(self, *options: str) -> str | None:
        return self._ask("squeue", "--noheader", *options)

    def _ask(self, program: str, *options: str) -> str | None:
        """Returns what the program printed about this array, or None if it failed."""
        command = [program, f"--name={self.name}", *options]
        with suppress(OSError, subprocess.SubprocessError):
            done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=COMMAND_SECONDS)
            return done.stdout.strip()
        return None
