"""What a search knows so far: its studies, its runs, its time and its setbacks."""

import math
from collections import Counter
from contextlib import suppress
from functools import cached_property

from ecc.errors import NotApplicable
from ecc.io.progress import Progress
from ecc.io.text import safe_name
from ecc.learners import Learner
from ecc.runs.record import Failure, Run, Status, read_store
from ecc.searches.budgets import TEACHER, Budget, budgets_for
from ecc.searches.context import TrialContext
from ecc.searches.families import Families
from ecc.searches.leaderboard import Leaderboard
from ecc.searches.portfolio import favourite_family
from ecc.searches.racing import Race
from ecc.searches.rating import RatedRun
from ecc.searches.results import OUT_OF_TIME, TrialOutcome, TrialResult
from ecc.searches.settings import SearchSettings
from ecc.searches.sharing import NEAR_AMOUNT
from ecc.searches.storage import StudyStorage
from ecc.searches.studies import FamilyStudy, studies_within
from ecc.searches.time_budget import TimeBudget

NEXT_DEARER_SHARE = 0.25  # of the time
NEAR_THE_LEADER = 1.35  # times its objective. A model further behind neither wins with more time nor helps an ensemble


class SearchState:
    """The books of one search. `loop.py` decides from them what to do next."""

    def __init__(
        self, context: TrialContext, families: Families, settings: SearchSettings, time: TimeBudget, progress: Progress
    ) -> None:
        self.context = context  # of this process
        self.families = families
        self.arithmetic = arithmetic = settings.arithmetic
        self.given_teacher = settings.teacher
        self.time = time
        self.progress = progress

        self.budgets = budgets_for(context.inputs.question, context.data, cascades="cascade" in families)
        if self.given_teacher:
            self.budgets = [budget for budget in self.budgets if budget.name != TEACHER]
        self.main_budget, *side_budgets = self.budgets
        self.limits = self.main_budget.limits
        context.board = self.main_budget.board  # for what this process trains itself
        self.main_studies = studies_within(self.main_budget, families, context, arithmetic)
        self.studies: list[FamilyStudy] = [*self.main_studies]
        for budget in side_budgets:
            with context.on(budget.board):
                self.studies += studies_within(budget, families, context, arithmetic, only_promising=not budget.board)
        self.storage = StudyStorage(context.inputs)

        self.board = Leaderboard(context, families, self.limits)
        self.history: list[tuple[float, float]] = []  # when the best changed, and its error
        self.under_way = 0  # tasks
        self.until_the_end = 0  # those of them that may use the time of the report
        self.without_a_run = Counter[TrialOutcome]()  # tasks that ended so
        self.has_candidate = False  # a trial, or an earlier search, found a model within the limits
        self.starved = False
        self._failures: dict[str, Failure] = {}  # the first of each family
        self._build_failures: dict[str, Failure] = {}  # likewise

    @property
    def has_teacher(self) -> bool:
        """Tells whether a model with no limit is trained. Until then, the best run may be worse than a student."""
        return bool(self.given_teacher) or any(study.objectives for study in self.studies if not study.budget.limits)

    @property
    def teacher(self) -> Learner | None:
        return self.given_teacher or (self.board.teacher() if self.has_teacher else None)

    @property
    def open_budgets(self) -> list[Budget]:
        """Gives the budgets that are worth more trials, the user's first.

        Once a board does the job, those are the cheaper ones, that one, and for a little of the time the next dearer.
        """
        enough = self.board.price_that_will_do(self.board.best) if self.board.best else math.inf
        if enough == math.inf:
            return self.budgets
        prices = [self.context.inputs.question.price_of(budget.board) if budget.board else 0 for budget in self.budgets]
        cheap = [budget for budget, price in zip(self.budgets, prices) if price is not None and price <= enough]
        dearer = [budget for budget in self.budgets if budget not in cheap][-1:]
        spent = [sum(study.seconds_used for study in self.studies if study.budget in kept) for kept in (cheap, dearer)]
        return (cheap + dearer if spent[1] <= NEXT_DEARER_SHARE * sum(spent) else cheap) or dearer

    @cached_property
    def _favourites_study(self) -> FamilyStudy | None:
        """Finds the study of the portfolio's first entry, if the rows are too few to choose among many models by."""
        by_error_alone = not (self.context.rater.metric or self.context.question.priced or self.main_budget.board)
        if not by_error_alone or self.context.data.folds is None or self.time.trials:
            return None
        return next((study for study in self.main_studies if study.name == favourite_family(study.problem)), None)

    @property
    def favourite(self) -> Run | None:
        """Gives the run that only a clearly better one may displace. There is none until that entry has been tried."""
        study = self._favourites_study
        return self.board.best.run if study and study.objectives and self.board.best else None

    @property
    def awaits_its_favourite(self) -> bool:
        """Tells whether that entry's trial is still under way, which all others are to be held against."""
        study = self._favourites_study
        return study is not None and bool(study.under_way) and not study.records

    def is_far_behind(self, study: FamilyStudy) -> bool:
        """Tells whether a study has had trials, and none came near the best model within the limits."""
        best = self.board.best
        return best is not None and min(study.objectives, default=0) > NEAR_THE_LEADER * best.objective + NEAR_AMOUNT

    def race_of(self, study: FamilyStudy) -> Race:
        """Returns what a new trial must promise: to be among the best of its study, and near the best of its budget."""
        if study.problem.hops:  # a detector's objective is of events, which a preview's windows do not foretell
            return Race()
        budget = study.budget
        built_here = (rated for rated in self.board.rated.values() if budget.board in (None, rated.target))
        within = (rated for rated in built_here if budget.limits.allow(rated.figures))
        leader = min(within, key=lambda rated: rated.objective, default=None)
        bar = study.bar
        if leader and study.space.settings and not self.time.trials:
            bar = min(bar, NEAR_THE_LEADER * leader.objective + NEAR_AMOUNT)
        return Race(bar, leader.run if leader else None, self.favourite)

    def training_seconds(self, result: TrialResult) -> float:
        """Returns how much of a task's time its run's fits took. It is nothing where the clock must have no say."""
        if result.rated is None or self.time.trials:
            return 0
        folds = self.context.data.folds
        fits = 1 if folds is None else int(folds.max()) + 2
        return min(fits * result.rated.run.fit_seconds, result.seconds)

    @property
    def stopped_early(self) -> int:
        """Counts the tasks that were hopeless or too slow, or were still under way at the end."""
        return self.without_a_run[TrialOutcome.HOPELESS] + self.without_a_run[TrialOutcome.SLOW] + self.under_way

    def stored_runs(self) -> list[Run]:
        """Reads the runs of this split from the store. One that is damaged is left out, and `evaluate` names it."""
        data = self.context.data
        runs, _ = read_store(self.context.inputs.store / safe_name(data.name))
        return [run for run in runs if run.result["data"]["split"] == data.split]

    def resume(self) -> None:
        """Takes in the runs that the store has, and the trials of earlier searches with the same question."""
        runs = [run for run in self.stored_runs() if not run.result.get("refit_of")]
        for budget in [budget for budget in self.budgets if budget.board] or [self.main_budget]:
            for run in runs:
                with self.context.on(budget.board), suppress(NotApplicable):  # it cannot be smoothed or guarded
                    self.board.add(self.context.rater.rate(run))
        self.time.earlier_runs = len(runs)
        self.time.judged = len(runs)
        self.storage.restore(self.studies)
        if best := self.board.best:
            self.has_candidate = not _is_stump(best.run)
            self.history.append((0, best.error))
            self.progress.say(f"Going on from {len(runs):,} stored runs. Best: {self.board.in_words(best)}")

    def task_began(self, title: str) -> None:
        self.under_way += 1
        self.progress.update(title)

    def task_ended(self, title: str, result: TrialResult) -> None:
        """Takes in the result of a worker's task, which also tells whether the search is short of time."""
        self.under_way -= 1
        self.progress.drop(title)
        if result.detail == OUT_OF_TIME:
            self.time.timed_out += 1
        elif result.outcome != TrialOutcome.SLOW:
            self.time.in_time += 1
        if result.rated or result.outcome == TrialOutcome.HOPELESS:
            self.time.judged += 1
        if result.rated and self.board.fits(result.rated):
            self.has_candidate = True
        if result.rated and result.objective is not None:
            self.time.overheads.append(result.seconds - self.training_seconds(result))
        self.add_result(title, result)

    def add_result(self, title: str, result: TrialResult) -> None:
        """Adds a result's run to the leaderboard, and tells the user of a new best or of a family's first failure."""
        if result.outcome == TrialOutcome.FAILED and title not in self._failures:
            self._failures[title] = Failure(Status.FAILED, title, result.detail)
            self.progress.say(f"A trial of {title} failed: {result.detail}")
        if result.build_error and title not in self._build_failures:
            target = (result.rated and result.rated.target) or self.context.question.target
            reason = f"It cannot be measured on {target.name if target else 'this machine'}: {result.build_error}"
            self._build_failures[title] = Failure(Status.FAILED, title, reason)
            self.progress.say(f"A trial of {title} failed: {reason}")
        if result.rated:
            self._add_run(result.rated)
        else:
            self.without_a_run[result.outcome] += 1

    def _add_run(self, rated: RatedRun) -> None:
        if rated.run.folder not in self.board.rated:
            self.time.new_runs += 1
        if self.board.add(rated):
            self.history.append((round(self.time.elapsed, 1), rated.error))
            self.progress.say(f"[{self.time.elapsed:.0f} s] Best so far: {self.board.in_words(rated)}")
            members = rated.run.result["facts"].get("members", ())
            self.time.expect_refit(rated.run.fit_seconds, len(members), rated.build_seconds)

    def setbacks(self) -> list[Failure]:
        """Returns what failed or could not be built, and the families that never gave a model."""
        failures = [*self._failures.values(), *self._build_failures.values()]
        failed = {failure.label for failure in failures}
        given_up = [
            Failure(Status.SKIPPED, study.name, study.last_miss)
            for study in self.main_studies
            if study.last_miss and not study.objectives and study.name not in failed
        ]
        return failures + given_up


def _is_stump(run: Run) -> bool:
    return run.model == "tree" and run.result["settings"].get("model.leaves") == 2
