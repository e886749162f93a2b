"""A worker's process, which its supervisor starts."""

import errno
import gc
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib

from ecc.errors import DiskFull
from ecc.execution.supervisor import RESULT, SETUP, TASK, mailbox, started_file


@dataclass(frozen=True)
class WorkerContext:
    """Where a worker runs."""

    device: str  # as `pick_device` takes it
    neighbours: int  # the workers on its machine, itself included


Setup = Callable[[Any, WorkerContext], Any]  # makes a worker's state from what all workers share


def work(folder: Path, index: int, device: str, neighbours: int, pause: float) -> None:
    gc.disable()  # loading imports torch, which is quicker so
    setup, shared = joblib.load(folder / SETUP, mmap_mode="c")
    gc.freeze()
    gc.enable()
    serve(setup(shared, WorkerContext(device, neighbours)), folder, index, pause)


def serve(state: Any, folder: Path, index: int, pause: float) -> None:
    """Answers each task with its result, or with the full disk that kept it from having one."""
    tasks, results = mailbox(folder, index, TASK), mailbox(folder, index, RESULT)
    number, _ = tasks.receive() or (0, None)  # that task was for a process that is dead
    try:
        started_file(folder, index).touch()
        results.send((number, None))
    except OSError as error:
        results.send((number, DiskFull.behind(error, folder) or error))
    while True:
        while (message := tasks.receive()) is None:
            time.sleep(pause)
        number, content = message
        try:
            results.send((number, pickle.loads(content)(state)))
        except DiskFull as full:
            results.send((number, full))


def end_with(parent: int) -> None:
    """Ends this process when its parent ends. Otherwise the workers of a program that was killed would work on."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    folder, index, device, parent, neighbours, pause = sys.argv[1:]
    end_with(int(parent))
    try:
        work(Path(folder), int(index), device, int(neighbours), float(pause))
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):  # the folder goes when the pool closes
            raise
