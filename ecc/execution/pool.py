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
import re
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import MISSING, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

import joblib

from ecc.errors import DiskFull, EccError, explain
from ecc.execution.folder import PoolFolder
from ecc.execution.supervisor import Supervisors
from ecc.execution.worker import Setup
from ecc.io.files import writing
from ecc.stages.hardware import usable_gpus

Task = Callable[[Any], Any]  # from a worker's state to an answer, which is not None
Done = Callable[[Any], None]  # takes the answer, or a `Lost`
Listen = Callable[[Any], None]  # takes what a task reports while it runs
GRACE = 3  # seconds that a task gets to notice its deadline
# Seconds between looks at a mailbox. On a cluster each look asks a server, and workers of one task may be hundreds.
PAUSE = 0.01
CLUSTER_PAUSE = 0.05
ONE_TASK_PAUSE = 0.5
LATER = object()  # stands for what the workers share, while it is not yet at hand
CLOSING_WAIT = 1  # seconds for a supervisor to kill its process

# A dataclass from a notebook is pickled whole, and its fields must still hold the one MISSING when it arrives.
copyreg.pickle(type(MISSING), lambda _: "MISSING")


@dataclass(frozen=True)
class Lost:
    """Stands in for the answer of a task whose process died, or was killed because the task `overran`."""

    overran: bool
    seconds: float  # since the task was given


class WorkersFailed(EccError):
    """A pool's workers could not be started, or their launcher gave up."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"The workers failed. {cause}")
        self.cause = cause


class Launcher(Protocol):
    """Something that starts the workers elsewhere, such as in a Slurm array."""

    name: str
    remote: bool  # the workers' cores and GPUs are not this machine's

    def start(self, supervisors: Supervisors) -> None:
        """Has `supervisors` called with each worker's index, and waits for all the calls to end."""

    def cancel(self, supervisors: Supervisors) -> None:
        """Takes back the calls that are still queued, where there is a queue."""


class InProcessPool:
    """Does each task as it is given. It cannot stop one that hangs, but the order of events never varies."""

    idle = True
    busy = False

    def __init__(self, state: Any) -> None:
        self.state = state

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
    """The pool's side of one worker's files."""

    def __init__(self, folder: PoolFolder, index: int, one_task: bool) -> None:
        self.tasks = folder.tasks(index)
        self.answers = folder.answers(index)
        self.kills = folder.kills(index)
        self.journal = folder.journal(index)
        for file in (self.tasks, self.answers, self.kills, self.journal):
            file.create()
        self.one_task = one_task
        self.number = 0  # of its latest task
        self.assignment: _Assignment | None = None
        self.alive = False  # its process has announced itself, and has not been told to die

    @property
    def free(self) -> bool:
        if self.one_task:  # its task can wait in the mailbox until it starts
            return self.number == 0
        return self.alive and self.assignment is None

    def give(self, task: Task, done: Done, seconds: float | None) -> None:
        now = time.monotonic()
        self.number += 1
        self.assignment = _Assignment(done, now, math.inf if seconds is None else now + seconds + GRACE)
        self.tasks.send((self.number, pickle.dumps(portable(task))))

    def take(self, number: int, answer: Any) -> None:
        """Takes a task's answer, or the None of a new process, which means that the task was lost with the old one."""
        if number == self.number:
            self.alive = self.alive or answer is None
            self.end_task(answer)

    def kill_if_overdue(self) -> None:
        if self.assignment and time.monotonic() > self.assignment.deadline:
            self.kills.send(self.number)
            self.alive = False
            self.end_task(None, overran=True)

    def end_task(self, answer: Any, overran: bool = False) -> None:
        if assignment := self.assignment:
            self.assignment = None
            assignment.done(Lost(overran, time.monotonic() - assignment.start) if answer is None else answer)


class WorkerPool:
    """Worker processes that each do one task at a time. One that dies or overruns is replaced. See `worker_pool`."""

    def __init__(
        self, supervisors: Supervisors, setup: Setup, launcher: Launcher | None, listen: Listen | None
    ) -> None:
        self._setup = pickle.dumps(setup)
        self.folder = supervisors.folder
        self.keep_logs = False  # a launcher's, which are in the folder and would go with it
        self._supervisors = supervisors
        self._launcher = launcher
        self._listen = listen
        self._workers: list[_Worker] = []
        self._threads: list[threading.Thread] = []
        self._errors: list[Exception] = []

    @cached_property
    def shared(self) -> Any:
        """Returns what the workers share, mapped from their file, so that the caller can let go of the original."""
        return joblib.load(self.folder.setup, mmap_mode="c")

    @property
    def idle(self) -> bool:
        """Tells whether a task can be given now."""
        return any(worker.free for worker in self._workers)

    @property
    def busy(self) -> bool:
        """Tells whether any task is under way."""
        return any(worker.assignment for worker in self._workers)

    def give(self, task: Task, done: Done, seconds: float | None = None) -> None:
        """Hands the task to an idle worker, which is killed if it takes much longer than `seconds`."""
        next(worker for worker in self._workers if worker.free).give(task, done, seconds)

    def collect(self) -> None:
        """Calls `done` for the tasks that have ended. If none has, it waits a moment."""
        # These two are looked at first, so that the workers' last messages are read before we give up on them.
        failed = bool(self._errors)
        ended = not any(thread.is_alive() for thread in self._threads)
        messages = [self._collect_from(worker) for worker in self._workers]
        one_task = self._supervisors.one_task
        if failed and (ended or not one_task):  # a worker of one task that fails does not hold up the others
            self.keep_logs = self._launcher is not None
            raise DiskFull.behind(self._errors[0], self.folder.path) or WorkersFailed(_cause(self._errors[0]))
        if one_task and ended and not self._errors:
            for worker in self._workers:
                worker.end_task(None)
        if not any(messages):
            time.sleep(self._supervisors.pause)

    def _collect_from(self, worker: _Worker) -> bool:
        """Deals with one worker's news. Returns whether it had sent a message."""
        message = worker.answers.receive()
        self._pass_on_reports(worker)  # now, so that all of a task's reports come before its answer
        if message is None:
            worker.kill_if_overdue()
            return False
        number, answer = message
        if isinstance(answer, DiskFull):
            raise answer
        if isinstance(answer, EccError):
            self._errors.insert(0, answer)  # it says more than its supervisor can
        else:
            worker.take(number, answer)
        return True

    def _pass_on_reports(self, worker: _Worker) -> None:
        if self._listen:
            for news in worker.journal.new_entries():
                self._listen(news)

    def open(self) -> None:
        """Writes the workers' files, and starts a thread for each supervisor, unless a launcher is to start them."""
        supervisors = self._supervisors
        self.folder.closing().create()
        self.folder.opening().create()
        self.folder.opening().send((self._setup, False))
        self._workers = [_Worker(self.folder, index, supervisors.one_task) for index in range(supervisors.count)]
        for index in () if self._launcher else range(supervisors.count):
            self._start_thread(partial(supervisors, index))

    def share(self, shared: Any) -> None:
        """Hands the workers what they make their state from. A launcher's workers are asked for only now."""
        with writing(self.folder.setup):
            joblib.dump(shared, self.folder.setup)
        self.folder.opening().send((self._setup, True))
        if self._launcher:
            self._start_thread(partial(self._launcher.start, self._supervisors))

    def _start_thread(self, function: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                function()
            except Exception as error:
                self._errors.append(error)

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        self._threads.append(thread)

    def wait_for_workers(self) -> None:
        """Waits for workers of one task each to end by themselves, so that a cluster lists them as completed."""
        for thread in self._threads:
            thread.join()

    def close(self) -> None:
        """Ends the workers, passes on their last reports, and removes the folder."""
        try:
            with suppress(OSError):  # removing the folder ends them too
                self.folder.closing().send(True)
            if self._launcher:
                self._launcher.cancel(self._supervisors)
            for thread in self._threads:
                thread.join(CLOSING_WAIT)
            with suppress(FileNotFoundError):
                for worker in self._workers:
                    self._pass_on_reports(worker)
        finally:
            if self.keep_logs:
                self.folder.setup.unlink(missing_ok=True)
            else:
                shutil.rmtree(self.folder.path, ignore_errors=True)


AnyPool = WorkerPool | InProcessPool


@contextmanager
def worker_pool(
    setup: Setup,
    shared: Any,
    store: Path,
    count: int,
    device: str = "auto",
    seconds: float = math.inf,
    launcher: Launcher | None = None,
    *,
    listen: Listen | None = None,
    one_task: bool = False,
) -> Iterator[WorkerPool]:
    """Runs `count` workers for at most so many `seconds`, on this machine or through a `launcher`.

    Each makes its state by `setup(shared, context)`, which must be importable. The arrays of `shared` are mapped
    from one file in the `store`, so that a machine holds them once. `listen` gets what they give to `context.report`.

    If `shared` is `LATER`, the workers import their libraries meanwhile, and wait for `pool.share`.

    With `one_task`, a worker is idle even before it starts, does one task and ends. That suits a cluster's queue.
    """
    folder = PoolFolder(store / ".sweeps" / uuid.uuid4().hex[:12])
    remote = launcher is not None and launcher.remote
    supervisors = Supervisors(
        folder,
        devices=[device] * count if remote else local_devices(device, count),
        threads=None if remote else max(1, joblib.cpu_count() // count),
        neighbours=1 if remote else count,
        until=time.time() + seconds,
        pause=ONE_TASK_PAUSE if one_task else CLUSTER_PAUSE if remote else PAUSE,
        one_task=one_task,
    )
    pool = WorkerPool(supervisors, setup, launcher, listen)
    try:
        pool.open()
        if shared is not LATER:
            pool.share(shared)
        del shared  # so that its arrays can be freed, in favour of the mapped ones
        yield pool
    finally:
        pool.close()


def gpus_for(device: object) -> int:
    """Returns how many GPUs the workers may spread over."""
    return usable_gpus() if device in ("auto", "cuda") else 0


def local_devices(device: str, count: int) -> list[str]:
    """Returns each worker's device. They take turns among several GPUs."""
    gpus = gpus_for(device)
    return [f"cuda:{index % gpus}" if gpus > 1 else device for index in range(count)]


def portable(value: Any) -> Any:
    """Wraps a value so that it can be pickled even if a notebook defined part of it. It unpickles as the value."""
    return joblib.wrap_non_picklable_objects(value, keep_wrapper=False)


def _cause(error: Exception) -> str:
    """Returns the line that says what went wrong, since launchers wrap a worker's traceback in many."""
    lines = explain(error).splitlines()
    return next((line for line in reversed(lines) if re.match(r"[\w.]+Error: ", line)), lines[0])
