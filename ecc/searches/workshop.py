"""What a worker has at hand, and what it answers."""

import os
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

import torch

from ecc.analysis.question import Question
from ecc.data import Data, Split
from ecc.errors import DiskFull, NotApplicable, explain
from ecc.execution.memory import memory_limit, reuse_freed_memory
from ecc.execution.pool import AnyPool, Lost
from ecc.execution.worker import WorkerContext
from ecc.learners import Learner
from ecc.learners.shared import SharedWork
from ecc.runs.fitting import Fitted, Trainer
from ecc.runs.record import Run
from ecc.runs.store import PlannedRun
from ecc.runs.training import stored_member, train
from ecc.searches.rating import Rated, Rater
from ecc.stages.hardware import allowing, full_precision, pick_device

SKETCH_ROWS = 320
KEPT_BYTES = 2**29  # of shared work, in all workers together; trials have less in common than the jobs of a grid
OUT_OF_TIME = "It ran out of time."
# A trial plans for this much memory, or for a multiple of its training rows if that is more.
TRIAL_BYTES, TIMES_THE_ROWS = 3 * 2**29, 2


class Outcome(StrEnum):
    FINISHED = "finished"
    HOPELESS = "hopeless"  # stopped early, as it would not be among the better of its kind
    UNFIT = "unfit"  # no size of it meets the limits, or it cannot apply to this data
    SLOW = "slow"  # not started or not finished, for lack of time
    FAILED = "failed"


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    rated: Rated | None = None
    objective: float | None = None
    detail: str = ""
    cut_short: bool = False  # with more time it would have trained for longer
    seconds: float = 0.0


Done = Callable[[Result], None]


class Ended(BaseException):
    """Ends a task that gives no run. Like Ctrl-C, it passes through a learner's own handlers."""

    def __init__(self, outcome: Outcome, detail: str = "", objective: float | None = None) -> None:
        self.result = Result(outcome, objective=objective, detail=detail)


class Task(Protocol):
    def __call__(self, shop: "Workshop") -> Result: ...


@dataclass(frozen=True)
class Setting:
    """What all of a search's tasks share."""

    data: Data
    question: Question
    store: Path
    seed: int
    command: str | None


def shared_work(data: Data, workers: int) -> SharedWork:
    """For one of a machine's `workers`. Each copies a fold's rows while it trains, which counts against the bound."""
    copies = 0 if data.folds is None else workers * data.train.x.nbytes
    return SharedWork(workers, max(KEPT_BYTES - copies, KEPT_BYTES // 4))


@dataclass
class Workshop:
    setting: Setting
    device: torch.device
    shared: SharedWork = field(default_factory=SharedWork)
    deadline: float | None = None

    @cached_property
    def rater(self) -> Rater:
        return Rater(self.setting.question, self.setting.data)

    @cached_property
    def trainer(self) -> Trainer:
        return Trainer(self.setting.data, self.setting.seed, self.device, self.shared, self.check_time)

    @cached_property
    def sketcher(self) -> Trainer:
        """With few rows, unless the rows decide what is encoded or which priced columns are read."""
        data = self.setting.data
        if any(column.categories or column.blanks or column.cost is not None for column in data.schema.columns):
            return self.trainer
        few = replace(data, variant={"per_class": -(-SKETCH_ROWS // len(data.classes))} | data.variant)
        return Trainer(few, self.setting.seed, self.device, self.shared, self.check_time)

    @property
    def held(self) -> Split:
        """The rows that choose."""
        return self.setting.data.val if self.setting.data.folds is None else self.setting.data.train

    def move_to(self, setting: Setting) -> None:
        """Goes on with an equal setting whose rows lie elsewhere, and lets go of the old rows."""
        self.setting = setting
        for name in ("trainer", "sketcher"):
            vars(self).pop(name, None)

    def check_time(self, doing: str = "") -> None:
        if self.deadline is not None and time.monotonic() > self.deadline:
            raise Ended(Outcome.SLOW, OUT_OF_TIME)

    def planned(self, learner: Learner) -> PlannedRun:
        return PlannedRun.of(self.setting.store, learner, self.setting.data, self.setting.seed)

    def fit(self, learner: Learner) -> Fitted:
        """As its run would be, but not scored or stored."""
        return self.trainer.fit(learner, partial(stored_member, self.planned(learner), self.trainer), self.held.y)

    def run(self, planned: PlannedRun) -> Run:
        return planned.finished() or train(
            planned, self.device, self.shared, self.check_time, False, self.setting.command
        )

    def do(self, task: Task, seconds: float | None) -> Result:
        """Whatever goes wrong is a result, but for a full disk, which would fail every later task too.

        A model's warnings are kept with its run.
        """
        start = time.monotonic()
        self.deadline = None if seconds is None else start + seconds
        allowance = max(TRIAL_BYTES, TIMES_THE_ROWS * self.setting.data.train.x.nbytes)
        try:
            with memory_limit(), allowing(allowance), full_precision(), warnings.catch_warnings(action="ignore"):
                result = task(self)
        except Ended as ended:
            result = ended.result
        except (Exception, SystemExit) as error:
            if full := DiskFull.behind(error):
                raise full from None
            if os.environ.get("HYDRA_FULL_ERROR"):
                traceback.print_exc()
            result = Result(
                Outcome.UNFIT if isinstance(error, NotApplicable) else Outcome.FAILED, detail=explain(error)
            )
            if "memory" in result.detail:
                self.shared.clear()
        self.shared.end_job()
        return replace(result, seconds=time.monotonic() - start)


def open_workshop(setting: Setting, context: WorkerContext) -> Workshop:
    """Makes the state of a worker's process."""
    reuse_freed_memory(large_blocks=False)
    return Workshop(setting, pick_device(context.device), shared_work(setting.data, context.neighbours))


def give(pool: AnyPool, task: Task, seconds: float | None, done: Done) -> None:
    """Has a workshop of the pool do the task. `done` gets a result even if the worker is lost."""

    def answered(answer: Result | Lost) -> None:
        if isinstance(answer, Result):
            done(answer)
        elif answer.overran:
            done(Result(Outcome.SLOW, detail=OUT_OF_TIME, seconds=answer.seconds))
        else:
            done(Result(Outcome.FAILED, detail="Its process died, perhaps for lack of memory.", seconds=answer.seconds))

    pool.give(partial(Workshop.do, task=task, seconds=seconds), answered, seconds)
