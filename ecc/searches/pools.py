"""Where a search's tasks are done: in this process, or by workers."""

import math
import pickle
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

import joblib

from ecc.errors import DiskFull, EccError, explain
from ecc.io.files import writing
from ecc.searches.mailbox import Mailbox
from ecc.searches.supervisor import CLOSING, CLUSTER_PAUSE, KILL, RESULT, SETTING, TASK, Supervisors, mailbox
from ecc.searches.workshop import OUT_OF_TIME, Outcome, Result, Setting, Task, Workshop
from ecc.sweeps.workers import Workers, gpus_for

Done = Callable[[Result], None]
GRACE = 3  # seconds that a task gets to notice its deadline
DIED = Result(Outcome.FAILED, detail="Its process died, perhaps for lack of memory.")
OVERRAN = Result(Outcome.SLOW, detail=OUT_OF_TIME)


class Pool(Protocol):
    setting: Setting  # as its tasks have it

    @property
    def idle(self) -> bool:
        """Whether a task can be given now."""

    @property
    def busy(self) -> bool: ...

    def give(self, task: Task, seconds: float | None, done: Done) -> None: ...

    def collect(self) -> None:
        """Calls `done` for the tasks that have ended. If none has, it waits a moment."""


class Here:
    """Does each task as it is given. It cannot stop one that hangs, but the order of events never varies."""

    idle, busy = True, False

    def __init__(self, shop: Workshop) -> None:
        self.shop = shop
        self.setting = shop.setting

    def give(self, task: Task, seconds: float | None, done: Done) -> None:
        done(self.shop.do(task, seconds))

    def collect(self) -> None:
        pass


@dataclass(frozen=True)
class _Given:
    done: Done
    start: float
    end: float  # when it is to be killed


class _Worker:
    """The search's side of one worker's mailboxes."""

    def __init__(self, folder: Path, index: int) -> None:
        self.tasks, self.results, self.kills = (mailbox(folder, index, kind) for kind in (TASK, RESULT, KILL))
        for box in (self.tasks, self.results, self.kills):
            box.create()
        self.number = 0  # of its latest task
        self.given: _Given | None = None
        self.alive = False  # its process has announced itself, and has not been told to die

    @property
    def free(self) -> bool:
        return self.alive and self.given is None

    def give(self, task: Task, seconds: float | None, done: Done) -> None:
        now = time.monotonic()
        self.number += 1
        self.given = _Given(done, now, math.inf if seconds is None else now + seconds + GRACE)
        portable = joblib.wrap_non_picklable_objects(task, keep_wrapper=False)  # a notebook may define a learner
        self.tasks.send((self.number, pickle.dumps((portable, seconds))))

    def collect(self) -> bool:
        """Whether there was news."""
        number, answer = self.results.receive() or (None, None)
        if isinstance(answer, OSError):
            raise answer
        if number == self.number:
            self.alive = self.alive or answer is None
            self._end(answer or DIED)
        elif self.given and time.monotonic() > self.given.end:
            self.kills.send(self.number)
            self.alive = False
            self._end(OVERRAN)
        return number is not None

    def _end(self, result: Result) -> None:
        if given := self.given:
            self.given = None
            given.done(replace(result, seconds=result.seconds or time.monotonic() - given.start))


class Supervised:
    """Workers that map the `setting` into memory from one file, so that a machine holds the rows once."""

    def __init__(self, folder: Path, setting: Setting, count: int, pause: float) -> None:
        self.pause = pause
        self.closing = Mailbox(folder / CLOSING)
        self.closing.create()
        self.workers = [_Worker(folder, index) for index in range(count)]
        self.errors: list[Exception] = []
        with writing(folder / SETTING):
            joblib.dump(setting, folder / SETTING)
        self.setting: Setting = joblib.load(folder / SETTING, mmap_mode="c")

    @property
    def idle(self) -> bool:
        return any(worker.free for worker in self.workers)

    @property
    def busy(self) -> bool:
        return any(worker.given for worker in self.workers)

    def give(self, task: Task, seconds: float | None, done: Done) -> None:
        next(worker for worker in self.workers if worker.free).give(task, seconds, done)

    def collect(self) -> None:
        news = [worker.collect() for worker in self.workers]
        if self.errors:
            full = DiskFull.behind(self.errors[0], self.closing.path.parent)
            raise full or EccError(f"The search's workers failed. {explain(self.errors[0])}")
        if not any(news):
            time.sleep(self.pause)


@contextmanager
def supervised(setting: Setting, count: int, device: str, seconds: float, launcher: Workers | None) -> Iterator[Pool]:
    """`count` workers, for at most so many seconds: threads here, or the tasks of a launcher."""
    folder = setting.store / ".sweeps" / uuid.uuid4().hex[:12]
    supervisors = _supervisors(folder, count, device, seconds, remote=bool(launcher and launcher.remote))
    pool = None
    try:
        pool = Supervised(folder, setting, count, supervisors.pause)
        del setting  # so that its rows can be freed, in favour of the mapped ones
        with _running(supervisors, pool, launcher):
            yield pool
    finally:
        if not (launcher and pool and pool.errors):  # its logs are there
            shutil.rmtree(folder, ignore_errors=True)


def _supervisors(folder: Path, count: int, device: str, seconds: float, remote: bool) -> Supervisors:
    numbers, until = [[index] for index in range(count)], time.time() + seconds
    if remote:
        return Supervisors(folder, numbers, [device] * count, None, until, pause=CLUSTER_PAUSE)
    gpus = gpus_for(device)
    devices = [f"cuda:{index % gpus}" if gpus > 1 else device for index in range(count)]
    return Supervisors(folder, numbers, devices, max(1, joblib.cpu_count() // count), until, neighbours=count)


@contextmanager
def _running(supervisors: Supervisors, pool: Supervised, launcher: Workers | None) -> Iterator[None]:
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
