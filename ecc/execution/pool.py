"""Pools that do tasks: one with worker processes, and a twin that works in this process.

Each worker has a state, which it makes once. A task is a function of that state, and what it returns is its answer.

    with worker_pool(setup, shared, store, count=4) as pool:
        while tasks or pool.busy:
            if tasks and pool.idle:
                pool.give(tasks.pop(), answers.append)
            pool.collect()
"""

import copyreg
import math
import pickle
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import MISSING, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import joblib

from ecc.errors import DiskFull, EccError, explain
from ecc.execution.mailbox import Mailbox
from ecc.execution.supervisor import CLOSING, CLUSTER_PAUSE, KILL, RESULT, SETUP, TASK, Supervisors, mailbox
from ecc.execution.worker import Setup
from ecc.io.files import writing
from ecc.stages.hardware import usable_gpus

Task = Callable[[Any], Any]  # from a worker's state to an answer, which is not None
Done = Callable[[Any], None]  # takes the answer, or a `Lost`
GRACE = 3  # seconds that a task gets to notice its deadline

# A dataclass from a notebook is pickled whole, and its fields must still hold the one MISSING when it arrives.
copyreg.pickle(type(MISSING), lambda _: "MISSING")


@dataclass(frozen=True)
class Lost:
    """Stands in for the answer of a task whose process died, or was killed because the task `overran`."""

    overran: bool
    seconds: float  # since the task was given


class Launcher(Protocol):
    """Something that starts the workers elsewhere, such as in a Slurm array."""

    remote: bool  # the workers' cores and GPUs are not this machine's

    def start(self, supervisors: Supervisors, count: int, /) -> None:
        """Has `supervisors` called with each worker's index, and waits for all the calls to end."""

    def cancel(self, supervisors: Supervisors, /) -> None:
        """Takes back the calls that are still queued, where there is a queue."""


class InProcessPool:
    """Does each task as it is given. It cannot stop one that hangs, but the order of events never varies."""

    idle = True
    busy = False

    def __init__(self, state: Any, shared: Any = None) -> None:
        self.state = state
        self.shared = shared

    def give(self, task: Task, done: Done, seconds: float | None = None) -> None:
        done(task(self.state))

    def collect(self) -> None:
        pass


@dataclass(frozen=True)
class _Assignment:
    done: Done
    start: float
    deadline: float  # when its process is to be killed


class _Worker:
    """The pool's side of one worker's mailboxes."""

    def __init__(self, folder: Path, index: int) -> None:
        self.tasks, self.results, self.kills = (mailbox(folder, index, kind) for kind in (TASK, RESULT, KILL))
        for box in (self.tasks, self.results, self.kills):
            box.create()
        self.number = 0  # of its latest task
        self.assignment: _Assignment | None = None
        self.alive = False  # its process has announced itself, and has not been told to die

    @property
    def free(self) -> bool:
        return self.alive and self.assignment is None

    def give(self, task: Task, done: Done, seconds: float | None) -> None:
        now = time.monotonic()
        self.number += 1
        self.assignment = _Assignment(done, now, math.inf if seconds is None else now + seconds + GRACE)
        portable = joblib.wrap_non_picklable_objects(task, keep_wrapper=False)  # a notebook may define part of it
        self.tasks.send((self.number, pickle.dumps(portable)))

    def collect(self) -> bool:
        """Ends the worker's task if it is answered, lost or overdue. Returns whether there was a message."""
        number, answer = self.results.receive() or (None, None)
        if isinstance(answer, OSError):
            raise answer
        if number == self.number:
            self.alive = self.alive or answer is None
            self._end(answer)
        elif self.assignment and time.monotonic() > self.assignment.deadline:
            self.kills.send(self.number)
            self.alive = False
            self._end(None, overran=True)
        return number is not None

    def _end(self, answer: Any, overran: bool = False) -> None:
        if assignment := self.assignment:
            self.assignment = None
            assignment.done(Lost(overran, time.monotonic() - assignment.start) if answer is None else answer)


class WorkerPool:
    """Worker processes that each do one task at a time. One that dies or overruns is replaced.

    They map the arrays of `shared` into memory from one file, so that a machine holds them once. `pool.shared` is
    mapped too, so the caller can let go of the original.
    """

    def __init__(self, folder: Path, setup: Setup, shared: Any, count: int, pause: float) -> None:
        self.folder = folder
        self.pause = pause
        self.closing = Mailbox(folder / CLOSING)
        self.closing.create()
        self.workers = [_Worker(folder, index) for index in range(count)]
        self.errors: list[Exception] = []
        with writing(folder / SETUP):
            joblib.dump((setup, shared), folder / SETUP)
        _, self.shared = joblib.load(folder / SETUP, mmap_mode="c")

    @property
    def idle(self) -> bool:
        """Tells whether a task can be given now."""
        return any(worker.free for worker in self.workers)

    @property
    def busy(self) -> bool:
        """Tells whether any task is under way."""
        return any(worker.assignment for worker in self.workers)

    def give(self, task: Task, done: Done, seconds: float | None = None) -> None:
        """Hands the task to an idle worker, which is killed if it takes much longer than `seconds`."""
        next(worker for worker in self.workers if worker.free).give(task, done, seconds)

    def collect(self) -> None:
        """Calls `done` for the tasks that have ended. If none has, it waits a moment."""
        messages = [worker.collect() for worker in self.workers]
        if self.errors:
            full = DiskFull.behind(self.errors[0], self.folder)
            raise full or EccError(f"The workers failed. {explain(self.errors[0])}")
        if not any(messages):
            time.sleep(self.pause)


AnyPool = WorkerPool | InProcessPool


def gpus_for(device: object) -> int:
    """Returns how many GPUs the workers may spread over."""
    return usable_gpus() if device in ("auto", "cuda") else 0


@contextmanager
def worker_pool(
    setup: Setup,
    shared: Any,
    store: Path,
    count: int,
    device: str = "auto",
    seconds: float = math.inf,
    launcher: Launcher | None = None,
) -> Iterator[WorkerPool]:
    """Runs `count` workers for at most so many `seconds`, on this machine or through a `launcher`.

    Each makes its state by `setup(shared, context)`, which must be importable. Their files are kept in the `store`.
    """
    folder = store / ".sweeps" / uuid.uuid4().hex[:12]
    supervisors = _supervisors(folder, count, device, seconds, remote=bool(launcher and launcher.remote))
    pool = None
    try:
        pool = WorkerPool(folder, setup, shared, count, supervisors.pause)
        del shared  # so that its arrays can be freed, in favour of the mapped ones
        with _running(supervisors, pool, launcher):
            yield pool
    finally:
        if not (launcher and pool and pool.errors):  # its logs are there
            shutil.rmtree(folder, ignore_errors=True)


def _supervisors(folder: Path, count: int, device: str, seconds: float, remote: bool) -> Supervisors:
    numbers = [[index] for index in range(count)]
    until = time.time() + seconds
    if remote:
        return Supervisors(folder, numbers, [device] * count, None, until, pause=CLUSTER_PAUSE)
    gpus = gpus_for(device)
    devices = [f"cuda:{index % gpus}" if gpus > 1 else device for index in range(count)]
    return Supervisors(folder, numbers, devices, max(1, joblib.cpu_count() // count), until, neighbours=count)


@contextmanager
def _running(supervisors: Supervisors, pool: WorkerPool, launcher: Launcher | None) -> Iterator[None]:
    def guarded(life: Callable[[], None]) -> None:
        try:
            life()
        except Exception as error:
            pool.errors.append(error)

    count = len(pool.workers)
    lives = [partial(supervisors, index) for index in range(count)]
    if launcher:
        lives = [partial(launcher.start, supervisors, count)]
    threads = [threading.Thread(target=guarded, args=(life,), daemon=True) for life in lives]
    try:
        for thread in threads:
            thread.start()
        yield
    finally:
        with suppress(OSError):  # removing the folder ends them too
            pool.closing.send(True)
        if launcher:
            launcher.cancel(supervisors)
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(1)
