"""Following a job array to its end.

submitit gives up at the first task that fails, while the others still run. On a cluster without accounting it waits
for ever on a task that was killed. So Slurm's own queue says when an array is over.
"""

import logging
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress

LONGEST_PAUSE = 15  # seconds between questions to the controller
GRACE = 5  # seconds for a shared file system to show the last results


def follow(submit: Callable[[], None], name: str) -> None:
    """Calls `submit`, which waits for the array called `name`, and returns once no task is left. Ctrl-C cancels it."""
    import submitit

    logging.getLogger(submitit.__name__).setLevel(logging.ERROR)  # after the import, which resets it
    errors: list[Exception] = []

    def submitting() -> None:
        try:
            submit()
        except Exception as error:
            errors.append(error)

    thread, pause, submitted = threading.Thread(target=submitting, daemon=True), 1.0, False
    thread.start()
    try:
        while True:
            thread.join(pause)
            if not thread.is_alive() and not errors:
                return
            submitted = submitted or bool(_ask("squeue", name, "--noheader", "--states=all"))
            if (errors and not submitted) or (submitted and _ask("squeue", name, "--noheader") == ""):
                break
            time.sleep(pause if errors else 0)
            pause = min(1.2 * pause, LONGEST_PAUSE)
        thread.join(GRACE)
    except KeyboardInterrupt:
        while not submitted and thread.is_alive() and _ask("squeue", name, "--noheader", "--states=all") == "":
            thread.join(0.2)  # sbatch is under way, and would otherwise come after scancel
        cancel(name)
        raise
    if errors:
        raise errors[0]


def cancel(name: str) -> None:
    _ask("scancel", name, "--state=PENDING")
    _ask("scancel", name, "--state=RUNNING", "--signal=INT")  # submitit's tasks ignore the SIGTERM of a cancel
    _ask("scancel", name)


def _ask(program: str, name: str, *options: str) -> str | None:
    """What it printed about the jobs called `name`, or None if it failed."""
    with suppress(OSError, subprocess.SubprocessError):
        command = [program, f"--name={name}", *options]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.strip()
    return None
