"""Where a search's tasks are done: in this process, or by workers."""

import math
import pickle
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

import joblib

from ecc.errors import EccError, explain
from ecc.io.files import write_bytes
from ecc.searches.supervisor import OPEN, PAUSE, SETTING, Supervisors
from ecc.searches.workshop import Outcome, Result, Setting, Task, Workshop
from ecc.sweeps.workers import Workers, gpus_for

Done = Callable[[Result], None]
GRACE = 3  # seconds that a task gets to notice its deadline
DIED = Result(Outcome.FAILED, detail="Its process died, perhaps for lack of memory.")
OVERRAN = Result(Outcome.SLOW, detail="It ran out of time.")


class Pool(Protocol):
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

    def give(self, task: Task, seconds: float | None, done: Done) -> None:
        done(self.shop.do(task, seconds))

    def collect(self) -> None:
        pass


class Supervised:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.free: list[int] = []
        self.given: dict[int, tuple[Done, float, float]] = {}  # with when it began, and when it is to be killed
        self.errors: list[Exception] = []

    @property
    def idle(self) -> bool:
        return bool(self.free)

    @property
    def busy(self) -> bool:
        return bool(self.given)

    def give(self, task: Task, seconds: float | None, done: Done) -> None:
        index, now = self.free.pop(), time.monotonic()
        self.given[index] = done, now, math.inf if seconds is None else now + seconds + GRACE
        portable = joblib.wrap_non_picklable_objects(task, keep_wrapper=False)  # a notebook may define a learner
        write_bytes(self.folder / f"{index}.task", pickle.dumps((portable, seconds)))

    def collect(self) -> None:
        if self.errors:
            raise EccError(f"The search's workers failed. {explain(self.errors[0])}")
        if not (paths := sorted(self.folder.glob("*.result"))):
            time.sleep(PAUSE)
        for path in paths:
            index, answer = int(path.stem), path.read_bytes()
            path.unlink()
            if index in self.given:
                self._end(index, pickle.loads(answer) if answer else DIED)
            if index not in self.free and not (answer and path.with_suffix(".kill").exists()):
                self.free.append(index)
        for index in [index for index, (*_, end) in self.given.items() if time.monotonic() > end]:
            write_bytes(self.folder / f"{index}.kill", b"")
            self._end(index, OVERRAN)

    def _end(self, index: int, result: Result) -> None:
        done, start, _ = self.given.pop(index)
        done(replace(result, seconds=result.seconds or time.monotonic() - start))


@contextmanager
def supervised(setting: Setting, count: int, device: str, seconds: float, launcher: Workers | None) -> Iterator[Pool]:
    """`count` workers, for at most so many seconds: threads here, or the tasks of a launcher."""
    folder, remote = setting.store / ".sweeps" / uuid.uuid4().hex[:12], bool(launcher and launcher.remote)
    write_bytes(folder / OPEN, b"")
    gpus = 0 if remote else gpus_for(device)
    devices = [f"cuda:{i % gpus}" if gpus > 1 else device for i in range(count)]
    threads = None if remote else max(1, joblib.cpu_count() // count)
    supervisors = Supervisors(folder, [[i] for i in range(count)], devices, threads, time.time() + seconds)
    pool = Supervised(folder)

    def guarded(life: Callable[[], None]) -> None:
        try:
            life()
        except Exception as error:
            pool.errors.append(error)

    lives = (
        [partial(launcher.start, supervisors, count)] if launcher else [partial(supervisors, i) for i in range(count)]
    )
    running = [threading.Thread(target=guarded, args=(life,), daemon=True) for life in lives]
    try:
        joblib.dump(setting, folder / SETTING)
        for thread in running:
            thread.start()
        yield pool
    finally:
        (folder / OPEN).unlink(missing_ok=True)
        if launcher:
            launcher.cancel(supervisors)
        for thread in filter(threading.Thread.is_alive, running):
            thread.join(1)
        if not (launcher and pool.errors):  # its logs are there
            shutil.rmtree(folder, ignore_errors=True)
