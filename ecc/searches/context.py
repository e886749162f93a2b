"""What a task has at hand in a worker, and how a task gets there."""

import math
import os
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import torch

from ecc.analysis.question import Question
from ecc.data import Data, Split
from ecc.errors import DiskFull, NotApplicable, explain
from ecc.execution import load
from ecc.execution.memory import memory_limit, reuse_freed_memory
from ecc.execution.pool import AnyPool, Lost
from ecc.execution.worker import WorkerContext
from ecc.learners import Learner
from ecc.learners.base import Member
from ecc.learners.networks.stack import Untrained
from ecc.learners.shared import SharedWork
from ecc.measures import Limits
from ecc.runs.fitting import Fitted, Trainer
from ecc.runs.record import Run
from ecc.runs.store import PlannedRun
from ecc.runs.training import stored_member, train
from ecc.searches.rating import RatedRun, Rater
from ecc.searches.results import OUT_OF_TIME, TrialOutcome, TrialResult
from ecc.stages.hardware import allowing, full_precision, one_thread, pick_device
from ecc.stages.signal.remembering import FeatureMemory, remembering
from ecc.targets.target import Target

SKETCH_ROWS = 320
SKETCH_PIXELS = 2**17  # of all its rows, where they are images
KEPT_BYTES = 2**29  # of shared work, in all workers together; trials have less in common than the jobs of a grid
LEAST_KEPT_BYTES = KEPT_BYTES // 4
# A trial plans for this much memory, or for a multiple of its training rows if that is more.
TRIAL_BYTES = 3 * 2**29
TIMES_THE_ROWS = 2

SearchTask = Callable[["TrialContext"], TrialResult]


class DeadlinePassed(BaseException):
    """Ends a task that is out of time. It is no `Exception`, so that a user's learner can't catch it and train on."""


@dataclass(frozen=True)
class SearchInputs:
    """What all of a search's tasks share."""

    data: Data
    question: Question
    store: Path
    seed: int
    command: str | None  # is noted in each run
    features_file: Path | None = None  # in which this machine's processes keep what costly front ends gave
    by_the_clock: bool = False  # it has a `time`, so it may drop threads, though that changes how weights round
    crowded: bool = False  # other programs took the cores as it began


@dataclass
class TrialContext:
    """The means to train and rate models in one process, and the work that its tasks share."""

    inputs: SearchInputs
    device: torch.device
    shared: SharedWork = field(default_factory=SharedWork)
    deadline: float | None = None  # of the current task
    build_error: str = ""  # the latest of the current task
    board: Target | None = None  # that it works for now, in a search among several
    _raters: dict[str | None, Rater] = field(default_factory=dict, repr=False)

    @property
    def data(self) -> Data:
        return self.inputs.data

    @property
    def question(self) -> Question:
        return self.rater.question

    @property
    def choosing_rows(self) -> Split:
        """Returns the validation rows or, under folds, the training rows, which are each held out once."""
        return self.data.val if self.data.folds is None else self.data.train

    @property
    def rater(self) -> Rater:
        name = self.board.name if self.board else None
        if name not in self._raters:
            self._raters[name] = Rater(self.inputs.question.on(self.board), self.data)
        return self._raters[name]

    @contextmanager
    def on(self, board: Target | None) -> Iterator[None]:
        """Works for one of the question's boards within the block."""
        before = self.board
        self.board = board or before
        try:
            yield
        finally:
            self.board = before

    @cached_property
    def trainer(self) -> Trainer:
        return Trainer(self.data, self.inputs.seed, self.device, self.shared, self.check_time)

    @cached_property
    def feature_memory(self) -> FeatureMemory | None:
        return FeatureMemory(self.inputs.features_file) if self.inputs.features_file else None

    @cached_property
    def sketcher(self) -> Trainer:
        """Returns a trainer with few rows, unless the rows decide what is encoded or which priced columns are read."""
        data = self.data
        if any(column.categories or column.blanks or column.cost is not None for column in data.schema.columns):
            return self.trainer
        shape = data.schema.image_shape
        rows = min(SKETCH_ROWS, SKETCH_PIXELS / math.prod(shape)) if shape else SKETCH_ROWS
        few = replace(data, variant={"per_class": math.ceil(rows / len(data.classes))} | data.variant, streams=())
        return Trainer(few, self.inputs.seed, self.device, self.shared, self.check_time)

    def move_to(self, inputs: SearchInputs) -> None:
        """Goes on with equal inputs whose rows lie elsewhere, and lets go of the old rows."""
        self.inputs = inputs
        for name in ("trainer", "sketcher"):
            vars(self).pop(name, None)

    def check_time(self, doing: str = "") -> None:
        """Ends the task if its deadline has passed. Learners call it as they report their progress."""
        if self.deadline is not None and time.monotonic() > self.deadline:
            raise DeadlinePassed

    def planned(self, learner: Learner) -> PlannedRun:
        return PlannedRun.of(self.inputs.store, learner, self.data, self.inputs.seed)

    def fit(self, learner: Learner) -> Fitted:
        """Trains a learner as its run would, but does not score or store it."""
        return self.trainer.fit(learner, self._member_finder(learner), self.choosing_rows.y)

    def network_of(self, learner: Learner) -> Untrained | None:
        """Returns the small network that `fit` would train, if there is one."""
        return self.trainer.network_of(learner, self._member_finder(learner))

    def _member_finder(self, learner: Learner) -> Callable[[Learner], Member]:
        """Returns the function that gives a learner the stored runs that it builds on, such as its teacher's."""
        return partial(stored_member, self.planned(learner), self.trainer)

    def run(self, planned: PlannedRun) -> Run:
        """Returns the stored run, and trains it first if there is none."""
        finished = planned.finished()
        lacks_streams = finished is not None and bool(self.question.smooth) and "stream" not in finished.result
        if finished and not lacks_streams:
            return finished
        return train(planned, self.device, self.shared, self.check_time, lacks_streams, self.inputs.command)

    def rate(self, run: Run, build_within: Limits) -> RatedRun:
        """Rates a run. If its C can't be measured, the task's result will say why."""
        rated = self.rater.rate(run, build_within)
        self.build_error = rated.build_error or self.build_error
        return rated

    def train_and_rate(self, learner: Learner, build_within: Limits) -> RatedRun:
        return self.rate(self.run(self.planned(learner)), build_within)

    def do(self, task: SearchTask, seconds: float | None, board: Target | None = None) -> TrialResult:
        """Does a task within so many seconds. Whatever goes wrong is in its result, but for a full disk."""
        start = time.monotonic()
        self.deadline = None if seconds is None else start + seconds
        self.build_error = ""
        allowance = max(TRIAL_BYTES, TIMES_THE_ROWS * self.data.train.x.nbytes)
        try:
            # A model's warnings are kept with its run, so they need not be shown here.
            with (
                self.on(board),
                memory_limit(),
                allowing(allowance),
                full_precision(),
                one_thread(self.inputs.crowded or (self.inputs.by_the_clock and load.threads_hinder())),
                remembering(self.feature_memory),
                warnings.catch_warnings(action="ignore"),
            ):
                result = task(self)
        except DeadlinePassed:
            result = TrialResult(TrialOutcome.SLOW, detail=OUT_OF_TIME)
        except (Exception, SystemExit) as error:
            result = self._result_of(error)
        self.shared.end_job()
        return replace(result, seconds=time.monotonic() - start, build_error=self.build_error)

    def _result_of(self, error: BaseException) -> TrialResult:
        if full := DiskFull.behind(error):
            raise full from None  # it would fail every later task too
        if os.environ.get("HYDRA_FULL_ERROR"):
            traceback.print_exception(error)
        detail = explain(error)
        if "memory" in detail:
            self.shared.clear()
        outcome = TrialOutcome.UNFIT if isinstance(error, NotApplicable) else TrialOutcome.FAILED
        return TrialResult(outcome, detail=detail)


def shared_work(data: Data, workers: int) -> SharedWork:
    """Returns the store of shared work for one of a machine's `workers`. Their copies of a fold count against it."""
    copies = 0 if data.folds is None else workers * data.train.x.nbytes
    return SharedWork(workers, max(KEPT_BYTES - copies, LEAST_KEPT_BYTES))


def open_context(inputs: SearchInputs, worker: WorkerContext) -> TrialContext:
    """Makes the state of a worker's process."""
    reuse_freed_memory(large_blocks=False)
    return TrialContext(inputs, pick_device(worker.device), shared_work(inputs.data, worker.neighbours))


def give(
    pool: AnyPool, task: SearchTask, seconds: float | None, done: Callable[[TrialResult], None], board: Target | None
) -> None:
    """Has a worker of the pool do the task. `done` gets a result even if the worker is lost."""

    def answered(answer: TrialResult | Lost) -> None:
        if isinstance(answer, TrialResult):
            done(answer)
        elif answer.overran:
            done(TrialResult(TrialOutcome.SLOW, detail=OUT_OF_TIME, seconds=answer.seconds))
        else:
            died = "Its process died, perhaps for lack of memory."
            done(TrialResult(TrialOutcome.FAILED, detail=died, seconds=answer.seconds))

    pool.give(partial(TrialContext.do, task=task, seconds=seconds, board=board), answered, seconds)
