"""`ecc.search`."""

import importlib
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import joblib
import numpy as np
import torch

from ecc.analysis.comparison import Searched
from ecc.analysis.question import Question
from ecc.config.data_sets import introduce
from ecc.data import Data
from ecc.data.splits import with_folds
from ecc.data.tables.prices import ColumnPrices
from ecc.errors import EccError, check_amount, one_of, require, warn
from ecc.execution.memory import release_freed_memory
from ecc.execution.pool import AnyPool, InProcessPool, Launcher, worker_pool
from ecc.io.files import as_path
from ecc.io.progress import Progress
from ecc.io.text import plural, safe_name
from ecc.reports.decision import Decision, decide
from ecc.runs.record import Failure, Run, read_store
from ecc.runs.store import remove_stale_files
from ecc.searches.combinations import Refitting
from ecc.searches.families import Families, chosen, our_families
from ecc.searches.pace import Pace
from ecc.searches.searching import Search
from ecc.searches.workshop import Result, Setting, Workshop, give, open_workshop, shared_work
from ecc.stages.hardware import pick_device
from ecc.targets import compiler

DEFAULT_SECONDS = 300
FOLDS = 5
FEW_ROWS, FEW_IMAGES, FEW_OF_A_CLASS, FEW_GROUPS = 2000, 1000, 100, 10  # among the validation rows
MOST_WORKERS = 16  # by default; each holds torch and a copy of the rows
A_YEAR = 3e7


def search(
    data: Data,
    *,
    time: float | None = None,
    trials: int | None = None,
    models: Iterable[Any] | None = None,
    store: str | Path = "outputs/runs",
    out: str | Path | None = None,
    seed: int = 0,
    jobs: int | None = None,
    device: str | torch.device = "auto",
    arithmetic: Literal["float", "int"] | None = None,
    folds: bool | Literal["auto"] = "auto",
    refit: bool = False,
    **question: Any,
) -> Decision:
    """The best model within the limits that `time` seconds, or so many `trials`, can find. Takes `choose`'s arguments.

    `models` are names of families, or learners of your own. With `out`, the report is written there.
    """
    plan = Plan(time, trials, as_path(store), seed, jobs, str(device), arithmetic, folds, refit)
    families, progress = chosen(models, our_families()), Progress(sys.stderr)
    decision, failures = carry_out(plan, plan.pace(), data, Question.of(**question), families, progress)
    if out is not None:
        from ecc.reports.folder import write_report

        progress.say(f"Report: {write_report(decision, as_path(out), failures)}")
    return decision


@dataclass(frozen=True)
class Plan:
    """How to search, as against what for. The fields are `ecc search`'s settings."""

    time: float | None
    trials: int | None
    store: Path
    seed: int
    jobs: int | None
    device: str
    arithmetic: str | None
    folds: bool | str
    refit: bool
    launcher: Launcher | None = None
    command: str | None = None

    def __post_init__(self) -> None:
        if self.time is not None:
            check_amount("time", self.time, zero=False)
        for name, value, least in (("trials", self.trials, 1), ("jobs", self.jobs, -1), ("seed", self.seed, 0)):
            sound = (value is None and name != "seed") or (type(value) is int and least <= value < 2**31)
            require(
                sound and (value != 0 or name == "seed"),
                f"{name}={value} must be a whole number, {abs(least)} or more.",
            )
        one_of("arithmetic", self.arithmetic, [None, "float", "int"])
        require(
            self.folds in ("auto", True, False), f"folds={self.folds} must be auto, true or false. Or set data.folds."
        )
        require(isinstance(self.refit, bool), f"refit={self.refit} must be true or false.")

    def pace(self) -> Pace:
        return Pace(DEFAULT_SECONDS if self.time is None and self.trials is None else self.time, self.trials)

    @property
    def workers(self) -> int:
        if self.jobs is None and self.trials and not self.launcher:
            return 1
        return joblib.effective_n_jobs(self.jobs) if self.jobs else min(joblib.cpu_count(), MOST_WORKERS)


def carry_out(
    plan: Plan, pace: Pace, data: Data, question: Question, families: Families, progress: Progress
) -> tuple[Decision, list[Failure]]:
    require(
        isinstance(data, Data), "Give the data as one of the functions of ecc.data makes it, such as ecc.data.table."
    )
    question.require_prices(bool(ColumnPrices.of(data.schema.columns)))
    data = _validated(data, plan.folds, question)
    introduce(data, progress)
    pace.refits = plan.refit and data.folds is None
    remote = plan.launcher and plan.launcher.remote
    device = pick_device("cpu" if remote else plan.device)
    shop = Workshop(Setting(data, question, plan.store, plan.seed, plan.command), device, shared_work(data, 1))
    if shop.rater.timed:
        compiler.compiler()
    del data  # the workers' file takes the place of these rows
    search = Search(shop, families, plan.arithmetic, pace, progress)
    require(search.arms, "None of these models applies to this data.")
    remove_stale_files(plan.store)
    possible, interrupted = True, False
    try:
        with progress.counting(100):
            possible = _explore(search, plan)
            if possible:
                search.fall_back()
    except KeyboardInterrupt:
        if not search.board.rated:
            raise
        interrupted = True
    finally:
        shop.shared.clear()
    decision = _decision(search, plan)
    if pace.refits and decision.choice and not interrupted:
        warn("The choice was not refitted. Search again, with more time.")
    seconds, history = round(pace.elapsed, 1), tuple(search.history)
    decision.search = Searched(
        pace.finished, search.stopped_early, seconds, interrupted, not possible, history, search.starved
    )
    decision.remember()
    return decision, search.setbacks()


def _explore(search: Search, plan: Plan) -> bool:
    """The part of a search that has workers. Gives whether any model can be within the limits."""
    with _pool(plan, search.pace, search.shop) as pool:
        search.shop.move_to(pool.shared)
        search.resume([run for run in _stored(search.shop) if not run.result.get("refit_of")])
        possible = search.is_possible()
        release_freed_memory()
        if not possible:
            return False
        workers = plural(plan.workers, "worker")
        search.progress.say(f"Searching {_extent(search.pace)} with {workers}. Ctrl-C gives the best so far.")
        importlib.import_module("ecc.reports.folder")  # while the workers start
        search.go(pool)
        if search.pace.refits and search.has_candidate:
            _refit(search, pool, plan)
    return True


def _validated(data: Data, folds: bool | str, question: Question) -> Data:
    """With folds in place of validation rows that are too few to choose among hundreds of trials."""
    units = len(data.train) if data.groups is None else len(np.unique(data.groups))
    possible = data.folds is None and not data.by_time and units > 1
    if possible and (_too_few(data, question) if folds == "auto" else folds):
        data = with_folds(data, min(FOLDS, units))
    require(len(data.val) or data.folds is not None, "A search needs rows to choose by. Set data.val above 0.")
    return data


def _too_few(data: Data, question: Question) -> bool:
    """A share that the user has set is kept."""
    if "data.val" in data.source or "per_class" in data.variant:
        return not len(data.val)
    if data.groups is not None:
        in_source_order = np.sort(np.concatenate([data.train.index, data.val.index]))
        held = data.groups[np.isin(in_source_order, data.val.index)]
        if len(np.unique(held)) < FEW_GROUPS:
            return True
    by_class = question.metric != "error" or "false_alarms" in question.limit or question.ruled
    rarest = np.bincount(data.val.y, minlength=len(data.classes))[np.unique(data.train.y)].min()
    return len(data.val) < (FEW_IMAGES if data.image_shape else FEW_ROWS) or (by_class and rarest < FEW_OF_A_CLASS)


def _pool(plan: Plan, pace: Pace, shop: Workshop) -> AbstractContextManager[AnyPool]:
    if pace.time is None and plan.workers == 1 and not plan.launcher:
        return nullcontext(InProcessPool(shop, shop.setting))
    seconds = pace.time or A_YEAR
    return worker_pool(open_workshop, shop.setting, plan.store, plan.workers, plan.device, seconds, plan.launcher)


def _extent(pace: Pace) -> str:
    return " or ".join(
        [f"for {pace.time or 0:g} s"] * bool(pace.time)
        + [f"for {plural(pace.trials or 0, 'trial')}"] * bool(pace.trials)
    )


def _stored(shop: Workshop) -> list[Run]:
    data = shop.setting.data
    runs, _ = read_store(shop.setting.store / safe_name(data.name))
    return [run for run in runs if run.result["data"]["split"] == data.split]


def _decision(search: Search, plan: Plan) -> Decision:
    """Among the runs of this split. One whose C would have to be built first is left out, as there is no time.

    A refit is always handed on, since `decide` measures it.
    """
    shop, asked, rated = search.shop, search.shop.setting.question, search.board.rated
    shop.planned(search.arms[0].family).note_use()  # first, so that NFS lists the workers' latest runs
    wanted = [run for run in _stored(shop) if _is_wanted(run, plan)]
    refits = [run for run in wanted if run.result.get("refit_of")]
    runs = [run for run in wanted if not run.result.get("refit_of")]
    if asked.target or shop.rater.timed:
        figures = {
            run: rated[run.folder].figures if run.folder in rated else shop.rater.measured(run, None) for run in wanted
        }
        times = {run.folder: figures[run]["latency_us"] for run in wanted if figures[run].get("latency_us") is not None}
        runs = [run for run in runs if run.folder in times]
    if not runs:
        causes = "".join(f" {setback.label}: {setback.reason}" for setback in search.setbacks()[:3])
        raise EccError(f"No trial finished.{causes}")
    return decide(runs + refits, asked)


def _is_wanted(run: Run, plan: Plan) -> bool:
    """A teacher may have another arithmetic than was asked for."""
    return plan.arithmetic in (None, "int" if run.result.get("score_unit") else "float")


def _refit(search: Search, pool: AnyPool, plan: Plan) -> None:
    """Has a worker train the choice on the validation rows too, and build its C if the question needs that."""
    search.pace.reserved = 0
    search.pace.refits = False
    decision = _decision(search, plan)
    if decision.choice is None:
        return
    rated = search.board.rated.get(decision.run_of(decision.choice).folder)
    learner = rated and search.board.learner(rated)
    results: list[Result] = []
    while learner and not pool.idle and search.pace.left > 0:
        pool.collect()
    if learner and pool.idle:
        give(pool, Refitting(learner), search.pace.patience(A_YEAR), results.append)
        while not results and search.pace.left > 0:
            pool.collect()
    if not (results and results[0].rated):
        warn(f"The choice was not refitted. {results[0].detail if results else 'Search again, with more time.'}")
