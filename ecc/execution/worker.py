"""A worker's process, which its supervisor starts."""

import errno
import gc
import json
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

from ecc.errors import DiskFull, EccError, explain
from ecc.execution.folder import PoolFolder

PARENT_WATCH = 0.5  # seconds between looks at whether the supervisor lives


@dataclass(frozen=True)
class WorkerContext:
    """Where a worker runs, and how it reaches its pool."""

    device: str  # as `pick_device` takes it
    neighbours: int  # the workers on its machine, itself included
    report: Callable[[Any], None] = lambda news: None  # sends a JSON value to the pool's `listen`


Setup = Callable[[Any, WorkerContext], Any]  # makes a worker's state from what all workers share


def work(folder: PoolFolder, index: int, device: str, neighbours: int, pause: float, one_task: bool) -> None:
    """Makes the worker's state, and then answers tasks. It sends the pool an error that keeps it from starting."""
    tasks = folder.tasks(index)
    answers = folder.answers(index)
    # A task that is there already was for a process that died, unless it is this worker's only one.
    lost_number, _ = (0, None) if one_task else tasks.receive() or (0, None)
    try:
        state = _make_state(folder, WorkerContext(device, neighbours, folder.journal(index).append), pause)
        folder.started(index).touch()
    except Exception as error:
        answers.send((lost_number, DiskFull.behind(error, folder.path) or EccError(explain(error))))
        raise
    answers.send((lost_number, None))
    while True:
        while (message := tasks.receive()) is None:
            time.sleep(pause)
        number, task = message
        try:
            answers.send((number, pickle.loads(task)(state)))
        except DiskFull as full:
            answers.send((number, full))
        if one_task:
            return


def _make_state(folder: PoolFolder, context: WorkerContext, pause: float) -> Any:
    gc.disable()  # loading imports torch, which is quicker so
    try:
        opening = folder.opening()
        written = False
        while not written:  # the function comes first, so that its modules are imported while the data is read
            if message := opening.receive():
                setup, written = pickle.loads(message[0]), message[1]
            time.sleep(0 if written else pause)
        shared = joblib.load(folder.setup, mmap_mode="c")
        gc.freeze()
    finally:
        gc.enable()
    return setup(shared, context)


def _end_with(parent: int) -> None:
    """Ends this process when its parent ends. Otherwise the workers of a program that was killed would work on."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_WATCH)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    path, parent, settings = sys.argv[1:]
    _end_with(int(parent))
    try:
        work(PoolFolder(Path(path)), **json.loads(settings))
    except DiskFull:
        sys.exit(1)  # the pool says so
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):  # the folder goes when the pool closes
            raise
