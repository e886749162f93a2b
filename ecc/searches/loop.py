"""The search's main loop: while there is time, give each idle worker the next task.

That is a combination of the runs so far, if one is due. Otherwise it is a trial from the study whose turn it is.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from ecc.execution.pool import AnyPool
from ecc.learners.space import Values
from ecc.measures import Limits
from ecc.searches.budgets import TEACHER, limits_a_mean
from ecc.searches.combinations import CascadeTask, EnsembleTask
from ecc.searches.context import SearchTask, give
from ecc.searches.fallback import smallest_values
from ecc.searches.recipes import TAUGHT
from ecc.searches.results import TrialResult
from ecc.searches.sharing import next_study
from ecc.searches.state import SearchState
from ecc.searches.studies import FamilyStudy, TrialRecord
from ecc.searches.time_budget import LONGER
from ecc.searches.trials import Trial

# Shares of the search. Runs are combined at these two, the second of which leaves a combination time to finish.
MIDWAY = 0.5
LATE = 0.86
# Trials are promoted between these: once there are some to compare, and while they can still join the last combination.
PROMOTING_FROM = 0.2
PROMOTING_UNTIL = 0.76

PROMOTED_UNDER_FOLDS = 0.6  # of a promoted trial's time, since it also has the folds to train
# A task is given up after so many times the longest that a fit is meant to take, or that a trial usually does.
TRIAL_PATIENCE = 1.5
PROMOTED_PATIENCE = 3
QUEUED_PATIENCE = 20
LEAST_CHARGE = 0.2  # seconds that any trial costs its study, so that one whose trials end at once can't take every turn
SMALL_ENSEMBLE = 3  # members
LARGE_ENSEMBLE = 6  # for the costly end of the front
MOST_SMALLEST = 4  # families whose smallest model is trained when nothing fits

NamedTask = tuple[str, SearchTask]  # with the title under which the user sees it


@dataclass
class Agenda:
    """What the loop has to do besides trials."""

    combine_at: list[float]  # shares of the search
    queue: list[NamedTask] = field(default_factory=list)  # these go before any further trial
    tried_smallest: bool = False


def run_trials(search: SearchState, pool: AnyPool) -> None:
    """Keeps the workers busy until the time, the number of trials or the candidates run out."""
    time = search.time
    agenda = Agenda(combine_at=[LATE] if time.trials else [MIDWAY, LATE])
    while time.left > 0:
        search.progress.reach(100 * time.share_done)
        pool.collect()
        if agenda.combine_at and time.share_done >= agenda.combine_at[0]:
            agenda.combine_at.pop(0)
            agenda.queue += _combinations(search, last=not agenda.combine_at)

        if time.trials_left <= 0 and not pool.busy:
            break
        if not pool.idle or search.under_way >= time.trials_left:
            continue  # `collect` waits a moment for a worker
        if agenda.queue:
            title, task = agenda.queue.pop(0)
            _give(search, pool, title, task, patience=QUEUED_PATIENCE * time.usual_trial)
        elif study := next_study(search.budgets, search.studies):
            _give_trial(search, pool, study)
        elif not pool.busy and not _plan_last_tasks(search, agenda):
            break
    pool.collect()
    search.starved = time.starved


def _give_trial(search: SearchState, pool: AnyPool, study: FamilyStudy) -> None:
    """Gives a worker the study's next trial: a good one again with more time if one is due, or else new values."""
    time = search.time
    promoted = study.due_for_promotion() if PROMOTING_FROM <= time.share_done <= PROMOTING_UNTIL else None
    if promoted:
        study.promoted.append(promoted)
        number = None
        seconds = time.next_trial * (LONGER if search.context.data.folds is None else LONGER * PROMOTED_UNDER_FOLDS)
        trial = _trial(search, study, promoted, seconds)
    else:
        number, values = study.ask(search.has_teacher)
        seconds = time.next_trial
        trial = replace(_trial(search, study, values, seconds), bar=study.bar)
    study.under_way.append(seconds)
    patience = max(trial.longest, LONGER * time.usual_trial) * (PROMOTED_PATIENCE if promoted else TRIAL_PATIENCE)
    _give(search, pool, study.name, trial, patience, then=partial(_tell, search, study, number, trial.values, seconds))


def _trial(search: SearchState, study: FamilyStudy, values: Values, seconds: float) -> Trial:
    """Makes a trial of a study's values that is meant to take so many seconds."""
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
        teacher=search.board.teacher() if values.get(TAUGHT) and search.has_teacher else None,
        longest=math.inf if only_family else LONGER * search.time.usual_trial * share_of_a_fit,
    )


def _tell(
    search: SearchState, study: FamilyStudy, number: int | None, values: Values, planned: float, result: TrialResult
) -> None:
    """Tells a study what came of its trial, charges it the time, and stores that for a later search."""
    study.under_way.remove(planned)
    if search.time.trials:  # the clock must have no say
        charged = LEAST_CHARGE if result.objective is None else planned
    else:
        charged = max(result.seconds, LEAST_CHARGE)
    record = TrialRecord(
        values,
        result.outcome,
        result.objective,
        seconds=charged,
        run=result.rated.run.folder.name if result.rated else None,
        promoted=number is None,
        cut_short=result.cut_short,
    )
    study.tell(number, record, result.detail)
    search.storage.add(study, record)


def _give(
    search: SearchState,
    pool: AnyPool,
    title: str,
    task: SearchTask,
    patience: float,
    then: Callable[[TrialResult], None] | None = None,
) -> None:
    """Gives a task to an idle worker. Its result goes into the search's books, and `then` gets it."""

    def done(result: TrialResult) -> None:
        search.task_ended(title, result)
        if then:
            then(result)

    search.task_began(title)
    give(pool, task, search.time.patience(patience), done)


def _combinations(search: SearchState, last: bool) -> list[NamedTask]:
    """Returns the tasks that build ensembles and cascades of the runs so far."""
    fills_the_front = last and not search.limits
    sizes = [LARGE_ENSEMBLE, SMALL_ENSEMBLE] if fills_the_front else [SMALL_ENSEMBLE]
    budgets = search.budgets if fills_the_front else [search.main_budget]
    tasks: list[NamedTask] = []
    for arithmetic in [search.arithmetic] if search.arithmetic else ["float", "int"]:
        contenders = search.board.combinable(integer=arithmetic == "int")
        if len(contenders) < 2:
            continue
        if "ensemble" in search.families:
            tasks += [("ensemble", EnsembleTask(contenders, search.limits, size)) for size in sizes]
        if "cascade" in search.families:
            all_limits = [budget.limits for budget in budgets if limits_a_mean(budget.limits)]
            tasks += [("cascade", CascadeTask(contenders, limits)) for limits in all_limits]
    return tasks


def _plan_last_tasks(search: SearchState, agenda: Agenda) -> bool:
    """Adds to the agenda what is still worth doing once every study is exhausted. Tells whether anything is."""
    if agenda.combine_at:
        agenda.combine_at = [0]  # now, and for the last time
        return True
    if search.board.best is None and not agenda.tried_smallest:
        agenda.queue = _smallest_models(search)
        agenda.tried_smallest = True
        return True
    return False


def _smallest_models(search: SearchState) -> list[NamedTask]:
    """Returns trials of some families at their smallest. Nothing fits, and the verdict should name the nearest."""
    shrinkable = [study for study in search.main_studies if study.space.size or not study.space.estimate]
    tasks: list[NamedTask] = []
    for study in shrinkable[:MOST_SMALLEST] or search.main_studies[:1]:
        trial = _trial(search, study, smallest_values(study, study.first_values), search.time.next_trial)
        tasks.append((study.name, replace(trial, limits=Limits(), built_within=Limits())))
    return tasks
