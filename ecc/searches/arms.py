"""Sharing the time. Each family has an Optuna study within each budget, and the better ones get more trials."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from ecc.learners import Learner
from ecc.learners.space import Problem, Range, Space, Values, short
from ecc.searches.budgets import Budget
from ecc.searches.workshop import Outcome

RANDOM_TRIALS = 2  # few, since the first is a good guess and many arms get only a handful
LONG_STUDY = 24  # trials, in which each option should be tried once
UNFIT = 1e9  # the objective of what gave no model; the sampler goes by rank alone
LEAST_SECONDS = 0.2  # that any trial is charged
BEST_FEW, BAR_SHARES = 6, (0.12, 0.35)  # a trial must promise to be among so many of its arm, within these shares
PROMOTED_SHARE = 0.45  # of an arm's time


@dataclass(frozen=True)
class Record:
    """What is remembered of a trial, also by a later search."""

    arm: str
    values: Values
    outcome: Outcome
    objective: float | None
    seconds: float
    run: str | None = None  # its folder's name
    promoted: bool = False
    cut_short: bool = False


class Arm:
    def __init__(
        self, name: str, family: Learner, budget: Budget, problem: Problem, space: Space, settings: Any, seed: int
    ) -> None:
        self.name, self.family, self.budget, self.problem, self.space = name, family, budget, problem, space
        self.settings: dict[str, Range | tuple[Any, ...]] = settings
        self.seed, self.key = seed, f"{name} within {budget.name}"
        self.records: list[Record] = []
        self.promotions: list[Values] = []
        self.under_way: list[float] = []  # the seconds that each is expected to take
        self.spent = 0.0  # by this search, and not by earlier ones
        self.misses, self.last_miss = 0, ""  # trials in a row that gave nothing new
        self._lacked_teacher = False

    @cached_property
    def _distributions(self) -> dict[str, BaseDistribution]:
        return {name: _distribution(own) for name, own in self.settings.items()}

    @cached_property
    def _study(self) -> optuna.Study:
        seed, verbosity = (self.seed + len(self.records)) % 2**32, optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with warnings.catch_warnings(action="ignore"):  # some versions call these options experimental
            options: dict[str, Any] = {"multivariate": True, "constant_liar": True, "n_startup_trials": RANDOM_TRIALS}
            study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, **options))
        optuna.logging.set_verbosity(verbosity)
        for record in self.records:
            if not record.promoted and record.outcome != Outcome.SLOW:
                value = UNFIT if record.objective is None else record.objective
                study.add_trial(
                    optuna.create_trial(params=record.values, distributions=self._distributions, value=value)
                )
        if not self.records:
            study.enqueue_trial(self.first_values)
        return study

    @property
    def first_values(self) -> Values:
        return {name: own.first if isinstance(own, Range) else own[0] for name, own in self.settings.items()}

    def knows(self, values: Values) -> bool:
        """Whether an earlier search's values lie in today's space."""

        def holds(own: Range | tuple[Any, ...], value: Any) -> bool:
            return own.low <= value <= own.high if isinstance(own, Range) else value in own

        return values.keys() == self.settings.keys() and all(holds(self.settings[k], v) for k, v in values.items())

    def ask(self, has_teacher: bool) -> tuple[int, Values]:
        """A trial's number in the study, and its values."""
        if has_teacher and self._lacked_teacher and self.space.soft and self.budget.limits:
            self._study.enqueue_trial(self.first_values)
        self._lacked_teacher = not has_teacher
        if len(self.records) >= LONG_STUDY and (len(self.records) + len(self.under_way)) % 4 == 0:
            self._revisit_an_option()
        with warnings.catch_warnings(action="ignore"):
            trial = self._study.ask(self._distributions)
        return trial.number, {name: _shortened(self.settings[name], value) for name, value in trial.params.items()}

    def _revisit_an_option(self) -> None:
        """The sampler drops an option that began in poor company. So the least tried one joins the best values."""
        tried = Counter(pair for own in self.records for pair in own.values.items())
        options = [(name, one) for name, own in self.settings.items() if not isinstance(own, Range) for one in own]
        best = min(self.records, key=lambda own: UNFIT if own.objective is None else own.objective).values
        for option in sorted(options, key=tried.__getitem__):
            values = best | dict([option])
            if tried[option] < len(self.records) / LONG_STUDY and all(own.values != values for own in self.records):
                self._study.enqueue_trial(values)
                return

    def tell(self, number: int | None, record: Record, detail: str) -> None:
        if number is not None and record.outcome == Outcome.SLOW and record.seconds < 1:
            self._study.tell(number, state=optuna.trial.TrialState.FAIL)
        elif number is not None:
            self._study.tell(number, UNFIT if record.objective is None else record.objective)
        if self.space.size and not self.records and record.outcome == Outcome.SLOW:  # it also did shared work
            self._study.enqueue_trial(self.first_values)
        repeated = record.objective in self.objectives  # other settings gave the same model
        self.misses, self.last_miss = (self.misses + 1, detail) if record.objective is None or repeated else (0, "")
        self.records.append(record)

    def promotion(self) -> Values | None:
        """The values of one of its best trials that lacked time, if it is their turn to get more."""
        long = sum(own.seconds for own in self.records if own.promoted) + sum(self.under_way)
        plain = [own for own in self.records if not own.promoted and own.objective is not None]
        if len(plain) < 3 or long > PROMOTED_SHARE * sum(own.seconds for own in self.records):
            return None
        done = [*self.promotions, *(own.values for own in self.records if own.promoted)]
        best = sorted(plain, key=lambda own: own.objective or 0)[: 1 + len(plain) // 6]
        return next((own.values for own in best if own.cut_short and own.values not in done), None)

    @property
    def objectives(self) -> list[float]:
        return [own.objective for own in self.records if own.objective is not None]

    @property
    def bar(self) -> float:
        """It tightens as trials add up: the fewer runs are stored, the less the final choice owes to luck."""
        own = self.objectives
        return float(np.quantile(own, np.clip(BEST_FEW / len(own), *BAR_SHARES))) if len(own) > 3 else math.inf

    @property
    def exhausted(self) -> bool:
        fixed = all(not isinstance(own, Range) and len(own) == 1 for own in self.settings.values())
        return bool(self.records or self.under_way) if fixed else self.misses >= (8 if self.space.promise >= 0.5 else 3)

    @property
    def used(self) -> float:
        return self.spent + sum(self.under_way)

    def weight(self, best: float) -> float:
        """It falls with the gap to the budget's best, and the faster the more trials have shown that gap."""
        if not (own := self.objectives):
            return self.space.promise / (1 + self.misses)
        untuned = (self.space.promise / len(own)) ** 2 / 2  # the share that further trials may yet take off
        gap = (min(own) - best) / ((0.1 + untuned) * best + 0.002)
        fresh = len(set(own)) / len(own)
        return fresh**2 * max(self.space.promise, 0.5 / (1 + gap)) * (0.02 + 1 / (1 + gap**2 * len(own)))


def next_arm(arms: Sequence[Arm]) -> Arm | None:
    """In the budget that is furthest behind its share, the arm that is furthest behind its own."""
    budgets: dict[str, list[Arm]] = {}
    for arm in arms:
        budgets.setdefault(arm.budget.name, []).append(arm)
    open_ones = [own for own in budgets.values() if not all(arm.exhausted for arm in own)]
    if not any(own[0].budget is arms[0].budget for own in open_ones):
        return None
    behind = min(open_ones, key=lambda own: (sum(arm.used for arm in own) + own[0].budget.delay) / own[0].budget.share)
    best = min((objective for arm in behind for objective in arm.objectives), default=0)
    return min((arm for arm in behind if not arm.exhausted), key=lambda arm: (arm.used + 0.5) / arm.weight(best))


def _distribution(setting: Range | tuple[Any, ...]) -> BaseDistribution:
    if not isinstance(setting, Range):
        return CategoricalDistribution(setting)
    if setting.whole:
        return IntDistribution(int(setting.low), int(setting.high), log=setting.low > 0)
    return FloatDistribution(setting.low, setting.high, log=setting.low > 0)


def _shortened(setting: Range | tuple[Any, ...], value: Any) -> Any:
    if not isinstance(setting, Range) or setting.whole:
        return value
    return min(max(short(value), setting.low), setting.high)
