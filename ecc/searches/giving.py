"""Giving a worker a task or a study's trial, and entering what came of it in the search's books."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ecc.execution.pool import AnyPool
from ecc.learners.space import Values
from ecc.searches.budgets import TEACHER
from ecc.searches.context import SearchTask, give
from ecc.searches.halving import Promotion
from ecc.searches.racing import Race
from ecc.searches.recipes import TAUGHT
from ecc.searches.results import TrialResult
from ecc.searches.state import SearchState
from ecc.searches.studies import FamilyStudy, TrialRecord
from ecc.searches.time_budget import LONGER
from ecc.searches.trials import Trial
from ecc.targets.target import Target

FIRST_PATIENCE_SHARE = 0.6  # of the time that is left, for a trial while there is no model
# A task is given up after so many times the longest that a fit is meant to take, or that a trial usually does.
TRIAL_PATIENCE = 1.5
PROMOTED_PATIENCE = 3
LEAST_CHARGE = 0.2  # seconds that any trial costs its study, so that one whose trials end at once can't take every turn


class NamedTask(NamedTuple):
    title: str  # under which the user sees it
    task: SearchTask
    board: Target | None = None  # by default the main budget's


class TrialPlan(NamedTuple):
    number: int | None  # that TPE gave it. A promoted one has none
    seconds: float
    level: int = 0


def give_new_trial(
    search: SearchState,
    pool: AnyPool,
    study: FamilyStudy,
    seconds: float,
    is_long: bool = False,
    rows: int | None = None,
) -> None:
    """Gives out a study's next values, to train on all rows or on a sample of so many.

    One that `is_long` is among a few, and is worth waiting for.
    """
    number, values = study.ask(search.has_teacher)
    trial = replace(trial_of(search, study, values, seconds), race=search.race_of(study), rows=rows, cautious=is_long)
    patience = TRIAL_PATIENCE * max(trial.longest, LONGER * search.time.usual_trial)
    if trial.longest < math.inf:
        patience = min(patience, search.time.most_patience(seconds))
    if is_long and study.objectives:
        patience = TRIAL_PATIENCE * max(seconds, *(record.seconds for record in study.records))
    elif is_long or not search.has_candidate:  # to end it could leave the search with nothing
        patience = max(patience, FIRST_PATIENCE_SHARE * search.time.left)
    _give_trial(search, pool, study, trial, TrialPlan(number, seconds), patience)


def give_promotion(search: SearchState, pool: AnyPool, study: FamilyStudy, promotion: Promotion) -> None:
    parent = promotion.parent
    study.promoted.append((parent.values, parent.level))
    trial = trial_of(search, study, parent.values, promotion.planned)
    longest = max(trial.longest, LONGER * trial.problem.seconds)
    trial = replace(trial, known=parent.sizes, race=Race(favourite=search.favourite), longest=longest)
    plan = TrialPlan(None, promotion.planned, parent.level + 1)
    _give_trial(search, pool, study, trial, plan, PROMOTED_PATIENCE * promotion.expected)


def _give_trial(
    search: SearchState, pool: AnyPool, study: FamilyStudy, trial: Trial, plan: TrialPlan, patience: float
) -> None:
    study.under_way.append(plan.seconds)
    tell = partial(_tell, search, study, trial.values, plan)
    give_task(search, pool, NamedTask(study.name, trial, study.budget.board), patience, then=tell)


def trial_of(search: SearchState, study: FamilyStudy, values: Values, seconds: float) -> Trial:
    """Makes a trial of a study's values that is meant to take so many seconds."""
    if search.given_teacher and TAUGHT in values:
        values = values | {TAUGHT: True}
    folds = search.context.data.folds
    fits = 1 if folds is None else int(folds.max()) + 2  # one for each fold, and one on all the rows
    share_of_a_fit = min(1, 2 / fits)  # under folds, a trial may take twice as long
    only_family = all(other.name == study.name for other in search.studies)  # so nothing else needs the time
    return Trial(
        study.family,
        values,
        replace(study.problem, seconds=seconds * share_of_a_fit),
        limits=study.budget.limits,
        built_within=search.limits if study.budget.name == TEACHER else study.budget.limits,
        teacher=search.teacher if values.get(TAUGHT) else None,
        longest=math.inf if only_family else LONGER * search.time.usual_trial * share_of_a_fit,
    )


def _tell(search: SearchState, study: FamilyStudy, values: Values, plan: TrialPlan, result: TrialResult) -> None:
    """Tells a study what came of its trial, charges it the time, and stores that for a later search."""
    study.under_way.remove(plan.seconds)
    if search.time.trials:  # the clock must have no say
        charged = LEAST_CHARGE if result.objective is None else plan.seconds
    else:
        charged = max(result.seconds, LEAST_CHARGE)
    record = TrialRecord(
        values,
        result.outcome,
        result.objective,
        seconds=charged,
        run=result.rated.run.folder.name if result.rated else None,
        level=plan.level,
        cut_short=result.cut_short,
        planned=plan.seconds,
        training=charged if search.context.data.folds is not None else search.training_seconds(result),
        sizes=result.sizes,
    )
    study.tell(plan.number, record, result.detail)
    search.storage.add(study, record)


def give_task(
    search: SearchState,
    pool: AnyPool,
    named: NamedTask,
    patience: float | None,
    then: Callable[[TrialResult], None] | None = None,
) -> None:
    """Gives a task to an idle worker. Its result goes into the search's books, and `then` gets it.

    With no `patience`, it may also use the time that is kept for the report.
    """

    def done(result: TrialResult) -> None:
        search.until_the_end -= patience is None
        search.task_ended(named.title, result)
        if then:
            then(result)

    search.task_began(named.title)
    search.until_the_end += patience is None
    seconds = search.time.until_the_end if patience is None else search.time.patience(patience)
    give(pool, named.task, seconds, done, named.board or search.main_budget.board)
