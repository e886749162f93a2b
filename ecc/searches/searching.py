"""The search's loop: hand out trials while there is time, combine what they found, and keep the best in view."""

import math
import zlib
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

from ecc.data.tables.prices import ColumnPrices
from ecc.execution.pool import AnyPool
from ecc.io.progress import Progress
from ecc.learners import Integer, Learner, Tree
from ecc.learners.preprocessing import preprocessing
from ecc.learners.space import Problem, Values
from ecc.runs.record import Failure, Run, Status
from ecc.searches import fallback
from ecc.searches.arms import LEAST_SECONDS, Arm, Record, next_arm
from ecc.searches.budgets import MEANS, Budget, Limits, budgets, excess, room_within
from ecc.searches.combinations import Averaging, Cascading
from ecc.searches.families import COMBINERS, Families
from ecc.searches.front_ends import usual_features
from ecc.searches.journal import Journal
from ecc.searches.leaderboard import Leaderboard
from ecc.searches.pace import Pace
from ecc.searches.recipes import TAUGHT, settings_of, space_of
from ecc.searches.sizing import measured_sketch
from ecc.searches.trials import LONGER, Trial
from ecc.searches.workshop import OUT_OF_TIME, Done, Outcome, Result, Task, Workshop, give

COMBINING_AT = 0.5, 0.86  # shares of the search
PROMOTING = 0.2, 0.76
MANY_VALUES = 2**24  # on more, even one split takes seconds, in which the workers would wait


class Search:
    def __init__(
        self, shop: Workshop, families: Families, arithmetic: str | None, pace: Pace, progress: Progress
    ) -> None:
        self.shop, self.families, self.arithmetic, self.pace, self.progress = shop, families, arithmetic, pace, progress
        self.budgets = budgets(shop.setting.question, shop.setting.data, "cascade" in families)
        self.limits, self.journal = self.budgets[0].limits, Journal(shop.setting)
        self.board, self.outcomes = Leaderboard(shop, families, self.limits), Counter[Outcome]()
        self.arms = [arm for budget in self.budgets for arm in self._arms(budget, families)]
        self.failures: dict[str, Failure] = {}
        self.history: list[tuple[float, float]] = []  # when the best changed, and its error
        self._queue: list[tuple[str, Task]] = []  # these go before any further trial
        self._combining_at = list(COMBINING_AT[pace.trials is not None :])
        self._under_way = 0
        self.has_candidate = False  # a trial, or an earlier search, found a model within the limits
        self.starved = False

    def _arms(self, budget: Budget, families: Families) -> list[Arm]:
        setting, rows = self.shop.setting, self.shop.trainer.train
        schema, room = setting.data.schema, room_within(budget.limits, setting.question)
        features = preprocessing(rows, schema).map(rows.x[:1]).shape[1] if schema.columns else rows.features
        priced = bool(ColumnPrices.of(schema.columns)) and (room["input_cost"] < math.inf or setting.question.priced)
        problem, arms = (
            Problem(len(rows), features, rows.classes, schema.image_shape, priced, room["flops"], room["bytes"]),
            [],
        )
        problem = replace(problem, categories=any(column.categories for column in schema.columns))
        if schema.signal:
            problem = replace(problem, signal=schema.signal, features=usual_features(schema.signal))
        for name, family in families.items():
            space = None if name in COMBINERS else space_of(family, problem)
            if space and (budget is self.budgets[0] or (space.promise >= 0.5 and space.settings)):
                candidate = budget.name != "teacher"
                arithmetic, on_chip = (
                    self.arithmetic if candidate else None,
                    candidate and bool(setting.question.target),
                )
                settings, seed = (
                    settings_of(space, problem, arithmetic, on_chip),
                    zlib.crc32(f"{name}{budget}".encode()),
                )
                arms.append(Arm(name, family, budget, problem, space, settings, setting.seed + seed))
        return arms

    def resume(self, runs: list[Run]) -> None:
        """From the runs that the store has, and the trials of earlier searches with the same question."""
        for run in runs:
            self.board.add(self.shop.rater.rate(run))
        self.pace.runs = self.pace.judged = len(runs)
        self.has_candidate = self.board.best is not None and not _is_stump(self.board.best.run)
        arms = {arm.key: arm for arm in self.arms}
        for record in self.journal.records():
            if record.outcome != Outcome.SLOW and record.arm in arms and arms[record.arm].knows(record.values):
                arms[record.arm].records.append(record)
        if self.board.best:
            self.history.append((0, self.board.best.error))
            self.progress.say(f"Going on from {len(runs):,} stored runs. Best: {self.board.in_words(self.board.best)}")

    def is_possible(self) -> bool:
        """Tries a tree of one split, since nothing that reads its input is smaller or quicker.

        On a signal that does not hold: a front end may need less RAM than the window that a tree would keep.
        """
        data = self.shop.setting.data
        if self.board.best or "tree" not in self.families or data.schema.signal:
            return True
        whole = self.arithmetic == "int" or (
            self.arithmetic is None and bool(self.limits.keys() - {"flops", "input_cost"})
        )
        stump: Learner = Integer(Tree(leaves=2)) if whole else Tree(leaves=2)
        if data.train.x.size > MANY_VALUES and (not self.limits or self._could_fit(measured_sketch(stump, self.shop))):
            return True
        rated = self.shop.rater.rate(self.shop.run(self.shop.planned(stump)), {})
        self._note("tree", Result(Outcome.FINISHED, rated))
        return self._could_fit(rated.figures)

    def _could_fit(self, stump: dict[str, Any]) -> bool:
        """Whether a stump with these figures is within the limits, or would be if it read the cheapest column."""
        figures = dict(stump)
        if figures["input_cost"] is not None:
            columns = self.shop.setting.data.schema.columns
            figures["input_cost"] = min((column.cost or 0) + column.group_cost for column in columns)
        return excess(figures, {name: most for name, most in self.limits.items() if figures[name] is not None}) <= 1

    def go(self, pool: AnyPool) -> None:
        self._hand_out_tasks(pool)
        pool.collect()
        self.starved = self.pace.starved

    @property
    def stopped_early(self) -> int:
        """The tasks that were hopeless or too slow, or were still under way at the end."""
        return self.outcomes[Outcome.HOPELESS] + self.outcomes[Outcome.SLOW] + self._under_way

    def fall_back(self) -> None:
        """If time is why no trial found a model within the limits, trains quick ones here, however long they take."""
        if self.has_candidate or not (self.starved or self.outcomes[Outcome.SLOW] or self.pace.left <= 0):
            return
        self.progress.say("No trial found a model within the limits in time, so a quick one is trained.")
        families = fallback.quick_families(self.families, table=bool(self.shop.setting.data.schema.columns))
        arms = self._arms(self.budgets[0], families)
        for arm in arms:
            if self._train_here(arm, fallback.quick_values(arm), self.limits):
                self.starved = True
                return
        for arm in arms:  # one of these fits, or is the nearest
            self._train_here(arm, fallback.smallest_values(arm, fallback.quick_values(arm)), {})
        self.starved = self.starved or self.board.best is not None

    def _train_here(self, arm: Arm, values: Values, limits: Limits) -> bool:
        """Whether it gave a run within the `limits`."""
        self.progress.update(arm.name)
        trial = Trial(arm.family, values, replace(arm.problem, seconds=fallback.SECONDS), limits, limits)
        result = self.shop.do(trial, None)
        self.progress.drop(arm.name)
        self._note(arm.name, result)
        return result.outcome == Outcome.FINISHED

    def _hand_out_tasks(self, pool: AnyPool) -> None:
        trials, last_resort = self.pace.trials or math.inf, True
        while self.pace.left > 0:
            self.progress.reach(100 * self.pace.share_done)
            pool.collect()
            if self._combining_at and self.pace.share_done >= self._combining_at[0]:
                self._queue_combinations()
            if not pool.idle or self.pace.finished + self._under_way >= trials:
                if not pool.busy and self.pace.finished >= trials:
                    return
            elif self._queue:
                self._give(pool, *self._queue.pop(0), 20 * self.pace.usual)
            elif arm := next_arm(self.arms):
                self._give_trial(pool, arm)
            elif pool.busy:
                continue
            elif self._combining_at:
                self._combining_at = [0]
            elif self.board.best is None and last_resort:
                self._queue, last_resort = self._smallest(), False
            else:
                return

    def _give(self, pool: AnyPool, title: str, task: Task, patience: float, then: Done | None = None) -> None:
        def done(result: Result) -> None:
            self._under_way -= 1
            self.progress.drop(title)
            self._count(result)
            self._note(title, result)
            if then:
                then(result)

        self._under_way += 1
        self.progress.update(title)
        give(pool, task, self.pace.patience(patience), done)

    def _count(self, result: Result) -> None:
        if result.detail == OUT_OF_TIME:
            self.pace.timed_out += 1
        elif result.outcome != Outcome.SLOW:
            self.pace.in_time += 1
        if result.rated or result.outcome == Outcome.HOPELESS:
            self.pace.judged += 1
        if result.rated and excess(result.rated.figures, self.limits) <= 1:
            self.has_candidate = True

    def _give_trial(self, pool: AnyPool, arm: Arm) -> None:
        promoted = arm.promotion() if PROMOTING[0] <= self.pace.share_done <= PROMOTING[1] else None
        number, values = (None, promoted) if promoted else arm.ask(self._has_teacher)
        seconds = self.pace.now * (LONGER * (1 if self.shop.setting.data.folds is None else 0.6) if promoted else 1)
        arm.promotions += [values] * bool(promoted)
        arm.under_way.append(seconds)
        trial = replace(self._trial(arm, values, seconds), bar=math.inf if promoted else arm.bar)
        patience = max(trial.longest, self.pace.usual * LONGER) * (3 if promoted else 1.5)
        self._give(pool, arm.name, trial, patience, partial(self._tell, arm, number, values, seconds))

    @property
    def _has_teacher(self) -> bool:
        """Until a model with no limit is trained, the best run may be worse than its student."""
        return any(arm.objectives for arm in self.arms if not arm.budget.limits)

    def _trial(self, arm: Arm, values: Values, seconds: float) -> Trial:
        folds = self.shop.setting.data.folds
        share = 1 if folds is None else 2 / (int(folds.max()) + 2)  # of a trial's time that one fit gets
        problem, longest = replace(arm.problem, seconds=seconds * share), LONGER * self.pace.usual * share
        if all(own.name == arm.name for own in self.arms):  # there is nothing else to spend the time on
            longest = math.inf
        built = self.limits if arm.budget.name == "teacher" else arm.budget.limits
        teacher = self.board.teacher() if values.get(TAUGHT) and self._has_teacher else None
        return Trial(arm.family, values, problem, arm.budget.limits, built, teacher, longest=longest)

    def _tell(self, arm: Arm, number: int | None, values: Values, expected: float, result: Result) -> None:
        arm.under_way.remove(expected)
        seconds = max(result.seconds, LEAST_SECONDS)
        if self.pace.trials:
            seconds = LEAST_SECONDS if result.objective is None else expected
        run = result.rated.run.folder.name if result.rated else None
        record = Record(
            arm.key, values, result.outcome, result.objective, seconds, run, number is None, result.cut_short
        )
        arm.spent += seconds
        arm.tell(number, record, result.detail)
        self.journal.add(record)

    def _note(self, title: str, result: Result) -> None:
        if result.outcome == Outcome.FAILED and title not in self.failures:
            self.failures[title] = Failure(Status.FAILED, title, result.detail)
            self.progress.say(f"A trial of {title} failed: {result.detail}")
        if result.rated is None:
            self.outcomes[result.outcome] += 1
        elif result.rated.run.folder not in self.board.rated:
            self.pace.finished, self.pace.runs = self.pace.finished + 1, self.pace.runs + 1
        if result.rated and self.board.add(result.rated):
            self.history.append((round(self.pace.elapsed, 1), result.rated.error))
            self.progress.say(f"[{self.pace.elapsed:.0f} s] Best so far: {self.board.in_words(result.rated)}")
            members = result.rated.run.result["facts"].get("members", ())
            self.pace.expect_refit(result.rated.run.fit_seconds, len(members), result.rated.build_seconds)

    def _queue_combinations(self) -> None:
        self._combining_at.pop(0)
        shipped = self.budgets[:1] if self.limits or self._combining_at else self.budgets
        for pool in self.board.pools():
            if self.arithmetic not in (None, "int" if isinstance(pool[0][0], Integer) else "float"):
                continue
            if "ensemble" in self.families:
                sizes = (3,) if self._combining_at or self.limits else (6, 3)
                self._queue += [("ensemble", Averaging(pool, self.limits, size)) for size in sizes]
            for budget in shipped if "cascade" in self.families else ():
                if budget.limits.keys() & set(MEANS):
                    self._queue.append(("cascade", Cascading(pool, budget.limits)))

    def _smallest(self) -> list[tuple[str, Task]]:
        """When nothing fits, the smallest of each family that has a size, so that the nearest can be named."""
        arms = [arm for arm in self.arms if arm.budget is self.budgets[0]]
        tasks: list[tuple[str, Task]] = []
        for arm in [arm for arm in arms if arm.space.size or not arm.space.estimate][:4] or arms[:1]:
            values = fallback.smallest_values(arm, arm.first_values)
            tasks.append((arm.name, replace(self._trial(arm, values, self.pace.now), limits={}, built_within={})))
        return tasks

    def setbacks(self) -> list[Failure]:
        """What failed, and the families that were given up."""
        given_up = (arm for arm in self.arms if arm.budget is self.budgets[0] and arm.last_miss and not arm.objectives)
        skipped = [
            Failure(Status.SKIPPED, arm.name, arm.last_miss) for arm in given_up if arm.name not in self.failures
        ]
        return [*self.failures.values(), *skipped]


def _is_stump(run: Run) -> bool:
    return run.model == "tree" and run.result["settings"].get("model.leaves") == 2
