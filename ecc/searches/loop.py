"""The search's main loop: while there is time, give each idle worker the next task.

That is a combination of the runs so far, if one is due. Otherwise it is a trial: first those of the portfolio, and then
one from the study whose turn it is.
"""

import importlib
import math
from dataclasses import dataclass, field, replace
from itertools import product, zip_longest
from pathlib import Path

from ecc.execution.pool import AnyPool
from ecc.measures import Limits
from ecc.searches.budgets import ANY, limits_a_mean
from ecc.searches.combinations import CascadeTask, EnsembleTask
from ecc.searches.fallback import first_trial, smallest_values
from ecc.searches.few_trainings import FewTrainings
from ecc.searches.giving import NamedTask, give_new_trial, give_promotion, give_task, trial_of
from ecc.searches.halving import due_promotion, hasty_guess
from ecc.searches.ladder import BuildTask, one_of_each_core, worth_spreading
from ecc.searches.portfolio import portfolio_for
from ecc.searches.racing import Race
from ecc.searches.sharing import next_study
from ecc.searches.state import SearchState
from ecc.searches.studies import FamilyStudy
from ecc.searches.teaching import TeacherTask

# Shares of the search. Runs are combined at these two, the second of which leaves a combination time to finish.
MIDWAY = 0.5
LATE = 0.86
OPENING_UNTIL = 0.5  # the portfolio goes first until then
LAST_PART = 0.45  # from then on, the best trial gets more time for as long as it can use it

OPENING_LENGTH = 2  # times a usual trial, for one of the portfolio
# A queued task is given up after so many times the seconds of a usual trial.
QUEUED_PATIENCE = 20
SMALL_ENSEMBLE = 3  # members
LARGE_ENSEMBLE = 6  # for the costly end of the front
MOST_SMALLEST = 4  # families whose smallest model is trained when nothing fits

SPREAD_AT = 0.35, 0.78  # shares of the search at which the best runs are built for the other boards


@dataclass
class Agenda:
    """What the loop has to do besides trials."""

    combine_at: list[float]  # shares of the search
    first: NamedTask | None = None  # a quick model, which only the end of the search stops
    queue: list[NamedTask] = field(default_factory=list)  # these go before any further trial
    opening: list[FamilyStudy] = field(default_factory=list)  # the study of each entry of the portfolio
    few: FewTrainings | None = None
    teacher: NamedTask | None = None  # the task that measures one that the user gave
    tried_smallest: bool = False
    spread_at: list[float] = field(default_factory=list)
    spread: set[tuple[Path, str]] = field(default_factory=set)  # the runs that were given out, and for which board


def run_trials(search: SearchState, pool: AnyPool) -> None:
    """Keeps the workers busy until the time, the number of trials or the candidates run out."""
    time = search.time
    agenda = Agenda(combine_at=[LATE] if time.trials else [MIDWAY, LATE])
    agenda.spread_at = [*SPREAD_AT] if search.main_budget.board and not time.trials else []
    agenda.opening = _opening(search)
    agenda.first = first_trial(search)
    agenda.few = FewTrainings.of(search)
    if agenda.few and search.limits:  # its models each fill the limits, so none can be combined
        agenda.combine_at = []
    agenda.teacher = NamedTask("teacher", TeacherTask(search.given_teacher)) if search.given_teacher else None
    while time.left > 0:
        search.progress.reach(100 * time.share_done)
        pool.collect()
        if pool.busy and not pool.idle:
            importlib.import_module("ecc.reports.folder")  # while there is nothing else to do
        if agenda.combine_at and time.share_done >= agenda.combine_at[0]:
            agenda.combine_at.pop(0)
            agenda.queue += _combinations(search, last=not agenda.combine_at)
        if agenda.spread_at and time.share_done >= agenda.spread_at[0]:
            agenda.spread_at.pop(0)
            agenda.queue += _builds(search, agenda)

        if time.trials_left <= 0 and not pool.busy:
            break
        if not pool.idle or search.under_way >= time.trials_left:
            continue  # `collect` waits a moment for a worker
        if agenda.teacher:
            give_task(search, pool, agenda.teacher, patience=None)
            agenda.teacher = None
        elif agenda.first:
            give_task(search, pool, agenda.first, patience=None)
            agenda.first = None
        elif agenda.queue:
            give_task(search, pool, agenda.queue.pop(0), patience=QUEUED_PATIENCE * time.usual_trial)
        elif search.awaits_its_favourite:
            continue
        elif not (_give_next_trial(search, pool, agenda) or pool.busy or _plan_last_tasks(search, agenda)):
            break
    pool.collect()
    while search.until_the_end and not search.has_candidate and (time.until_the_end or 0) > 0:
        pool.collect()  # it is nearer its end than a quick model that starts now
    _build_the_rest(search, pool, agenda)
    search.starved = time.starved and not (agenda.few and agenda.few.has_trained)


def _builds(search: SearchState, agenda: Agenda) -> list[NamedTask]:
    """Returns the tasks that build each rung's best runs for the boards that they have not been given to."""
    asked = search.context.inputs.question
    ladder = [budget.board for budget in reversed(search.budgets) if budget.board]
    of_each_rung = [
        worth_spreading((rated for rated in search.board.fitting if rated.target == rung), asked.limit.get("error"))
        for rung in ladder
    ]
    best_first = [run for runs in zip_longest(*of_each_rung) for run in runs if run]
    tasks = []
    for run, board in product(best_first, one_of_each_core(asked, ladder)):
        if (run.folder, board.name) not in agenda.spread:
            agenda.spread.add((run.folder, board.name))
            tasks.append(NamedTask(f"building for {board.name}", BuildTask(run), board))
    return tasks


def _build_the_rest(search: SearchState, pool: AnyPool, agenda: Agenda) -> None:
    """Where the trials end before the time does, builds the best runs for the other boards."""
    queue = [queued for queued in agenda.queue if isinstance(queued.task, BuildTask)]
    queue += _builds(search, agenda) if search.main_budget.board else []
    while queue and search.time.left > 0:
        if pool.idle:
            give_task(search, pool, queue.pop(0), patience=QUEUED_PATIENCE * search.time.usual_trial)
        pool.collect()
    while search.main_budget.board and pool.busy and search.time.left > 0:
        pool.collect()


def _opening(search: SearchState) -> list[FamilyStudy]:
    """Returns the study of each of the portfolio's entries that is still to try, in the portfolio's order."""
    if search.main_budget.board:  # the cheapest board starts, and each study still tries its own entries first
        return []
    by_name = {study.name: study for study in search.main_studies}
    untried = {name: len(study.untried_suggestions) for name, study in by_name.items()}
    opening = []
    for entry in portfolio_for(search.main_studies[0].problem) if by_name else ():
        if untried.get(entry.family):
            untried[entry.family] -= 1
            opening.append(by_name[entry.family])
    return opening


def _give_next_trial(search: SearchState, pool: AnyPool, agenda: Agenda) -> bool:
    """Gives a worker a trial, of the portfolio or of the study whose turn it is. Tells whether there was any."""
    time = search.time
    if agenda.few and agenda.few.give_next(search, pool):
        return True
    agenda.opening = [study for study in agenda.opening if not search.is_far_behind(study)]
    if agenda.opening and time.share_done < OPENING_UNTIL:
        give_new_trial(search, pool, agenda.opening.pop(0), OPENING_LENGTH * time.usual_trial)
        return True
    last_part = time.share_done >= LAST_PART and not time.trials
    study = next_study(search.open_budgets, search.studies, time.overhead)
    leading = min(search.main_studies, key=lambda study: min(study.objectives, default=math.inf), default=None)
    for rival in filter(None, [leading if last_part else None, study]):
        promotion = hasty_guess(rival, time.next_trial, time.left)
        if promotion := promotion or due_promotion(rival, time.left, last_part and rival is leading):
            give_promotion(search, pool, rival, promotion)
            return True
    if study:
        give_new_trial(search, pool, study, time.next_trial)
    return study is not None


def _combinations(search: SearchState, last: bool) -> list[NamedTask]:
    """Returns the tasks that build ensembles and cascades of the runs so far."""
    if _on_streams_or_one_class(search):
        return []
    main_budget = search.open_budgets[0]
    race = Race(favourite=search.favourite)
    fills_the_front = last and main_budget.name == ANY
    sizes = [LARGE_ENSEMBLE, SMALL_ENSEMBLE] if fills_the_front else [SMALL_ENSEMBLE]
    budgets = search.budgets if fills_the_front else [main_budget]
    tasks: list[NamedTask] = []
    for arithmetic in [search.arithmetic] if search.arithmetic else ["float", "int"]:
        contenders = search.board.combinable(integer=arithmetic == "int")
        if len(contenders) < 2:
            continue
        if "ensemble" in search.families:
            tasks += [
                NamedTask("ensemble", EnsembleTask(contenders, main_budget.limits, size, race), main_budget.board)
                for size in sizes
            ]
        if "cascade" in search.families:
            all_limits = [budget.limits for budget in budgets if limits_a_mean(budget.limits)]
            cascades = (CascadeTask(contenders, limits, race) for limits in all_limits)
            tasks += [NamedTask("cascade", cascade, main_budget.board) for cascade in cascades]
    return tasks


def _on_streams_or_one_class(search: SearchState) -> bool:
    """Tells whether the choice rests on other things than the validation rows, which a combination is fitted on."""
    schema = search.context.data.schema
    return schema.background is not None or schema.normal is not None or bool(search.context.question.smooth)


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
        trial = trial_of(search, study, smallest_values(study, study.first_values), search.time.next_trial)
        tasks.append(NamedTask(study.name, replace(trial, limits=Limits(), built_within=Limits())))
    return tasks
