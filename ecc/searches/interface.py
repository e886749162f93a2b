"""`ecc.search`: sets a search up, runs its steps in order, and gives the verdict."""

import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import torch

from ecc.analysis.comparison import Searched
from ecc.analysis.question import Question
from ecc.config.data_sets import introduce
from ecc.data import Data
from ecc.data.tables.prices import ColumnPrices
from ecc.errors import require
from ecc.execution import load
from ecc.execution.memory import release_freed_memory
from ecc.execution.pool import LATER, AnyPool, InProcessPool, WorkerPool, worker_pool
from ecc.io.files import as_path
from ecc.io.progress import Progress
from ecc.io.text import plural
from ecc.learners import File
from ecc.learners.users.wrapping import as_learner
from ecc.reports.decision import Decision
from ecc.runs.record import Failure
from ecc.runs.store import remove_stale_files
from ecc.searches.choosing import decision_of, refit_the_choice, warn_of_no_refit
from ecc.searches.context import SearchInputs, TrialContext, open_context, shared_work
from ecc.searches.fallback import needs_a_quick_model, train_a_quick_model
from ecc.searches.families import Families, named_families, our_families
from ecc.searches.feasibility import limits_can_be_met
from ecc.searches.folds import with_rows_to_choose_by
from ecc.searches.loop import run_trials
from ecc.searches.settings import SearchSettings
from ecc.searches.state import SearchState
from ecc.searches.time_budget import TimeBudget
from ecc.stages.hardware import one_thread, pick_device
from ecc.targets import compiler

A_YEAR = 3e7  # seconds that the workers of a search with no `time` may live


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
    teacher: Any = None,
    **question: Any,
) -> Decision:
    """Finds the best model within the limits in `time` seconds, or in so many `trials`. Takes `choose`'s arguments.

    `models` are names of families, or learners of your own. A `teacher` is measured too, and the networks learn from
    it. With `out`, the report is written there.
    """
    settings = SearchSettings(time, trials, as_path(store), seed, jobs, str(device), arithmetic, folds, refit)
    if teacher is not None:
        settings = replace(settings, teacher=as_learner(teacher))
    families = named_families(models, our_families())
    progress = Progress(sys.stderr)
    decision, setbacks = run_search(
        settings, settings.start_clock(), lambda: data, Question.of(**question), families, progress
    )
    if out is not None:
        from ecc.reports.folder import write_report  # matplotlib is slow to import

        progress.say(f"Report: {write_report(decision, as_path(out), setbacks)}")
    return decision


def run_search(
    settings: SearchSettings,
    time: TimeBudget,
    read_data: Callable[[], Data],
    question: Question,
    families: Families,
    progress: Progress,
) -> tuple[Decision, list[Failure]]:
    """Searches, and returns the verdict and the setbacks. After Ctrl-C, the verdict is on the runs so far."""
    time.slowness = load.slowness()  # before the workers add to it
    with TemporaryDirectory(prefix="ecc-") as scratch, ExitStack() as workers, one_thread(time.is_crowded):
        pool = workers.enter_context(_pool(settings, time))  # first, so that they start while the data is read
        context = _context(settings, time, read_data(), question, Path(scratch), progress)
        time.refit_due = settings.refit and context.data.folds is None
        state = SearchState(context, families, settings, time, progress)
        require(state.studies, "None of these models applies to this data.")
        if isinstance(settings.teacher, File):
            context.sketcher.fit(settings.teacher)  # refuses at once a network that does not suit the data
        remove_stale_files(settings.store)

        possible = True
        interrupted = False
        try:
            with progress.counting(100):
                with workers:
                    possible = _search_with_workers(state, settings, pool)
                if possible and needs_a_quick_model(state):
                    train_a_quick_model(state)
        except KeyboardInterrupt:
            if not state.board.rated:
                raise
            interrupted = True
        finally:
            context.shared.clear()

    decision = decision_of(state)
    if time.refit_due and decision.choice and not interrupted:
        warn_of_no_refit()
    decision.search = Searched(
        trials=time.new_runs,
        stopped_early=state.stopped_early,
        seconds=round(time.elapsed, 1),
        interrupted=interrupted,
        impossible=not possible,
        history=tuple(state.history),
        starved=state.starved,
    )
    decision.remember()
    return decision, state.setbacks()


def _context(
    settings: SearchSettings, time: TimeBudget, data: Data, question: Question, scratch: Path, progress: Progress
) -> TrialContext:
    """Checks that the question can be answered on this data and machine, and returns this process's context."""
    is_data = isinstance(data, Data)
    require(is_data, "Give the data as one of the functions of ecc.data makes it, such as ecc.data.table.")
    question.require_prices(bool(ColumnPrices.of(data.schema.columns)))
    question = question.for_data(data.schema.to_dict())
    require(data.streams or not question.smooth, f"smooth={question.smooth} needs whole recordings, such as a log.")
    for kind, name in {"detector": data.schema.background, "one-class model": data.schema.normal}.items():
        require(name is None or not settings.refit, f"A {kind} cannot be refitted: its threshold needs held-out rows.")
    data = with_rows_to_choose_by(data, settings.folds, question)
    introduce(data, progress)
    remote = settings.launcher and settings.launcher.remote
    device = pick_device("cpu" if remote else settings.device)
    inputs = SearchInputs(
        data,
        question,
        settings.store,
        settings.seed,
        settings.command,
        features_file=scratch / "features.sqlite",
        by_the_clock=time.seconds is not None,
        crowded=time.is_crowded and not remote,
    )
    context = TrialContext(inputs, device, shared_work(data, workers=1))
    rater = context.rater  # refuses a class that the data lacks, and a target with no compiler
    if rater.question.timed:
        compiler.compiler()  # raises if this machine has none
    return context


def _search_with_workers(state: SearchState, settings: SearchSettings, workers: WorkerPool | None) -> bool:
    """Runs the trials and the refit. Returns False at once if no model can be within the limits."""
    pool: AnyPool = workers or InProcessPool(state.context)
    if workers:
        workers.share(state.context.inputs)
        state.context.move_to(workers.shared)
    state.resume()
    possible = limits_can_be_met(state)
    release_freed_memory()
    if not possible:
        return False
    count = plural(settings.workers, "worker")
    state.progress.say(f"Searching {_extent(state.time)} with {count}. Ctrl-C gives the best so far.")
    run_trials(state, pool)
    if state.time.refit_due and state.board.best and not needs_a_quick_model(state):
        refit_the_choice(state, pool)
    return True


def _pool(settings: SearchSettings, time: TimeBudget) -> AbstractContextManager[WorkerPool | None]:
    """Returns worker processes, or None if this process will do as the one worker and no task need ever be killed."""
    if time.seconds is None and settings.workers == 1 and not settings.launcher:
        return nullcontext()
    seconds = time.seconds or A_YEAR
    return worker_pool(
        open_context, LATER, settings.store, settings.workers, settings.device, seconds, settings.launcher
    )


def _extent(time: TimeBudget) -> str:
    bounds = []
    if time.seconds:
        bounds.append(f"for {time.seconds:g} s")
    if time.trials:
        bounds.append(f"for {plural(time.trials, 'trial')}")
    return " or ".join(bounds)
