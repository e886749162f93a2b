"""One family's Optuna study within one budget. It proposes the family's next values, and keeps what came of each."""

import math
import warnings
import zlib
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import optuna
from optuna.exceptions import ExperimentalWarning

from ecc.data import Data
from ecc.data.tables.prices import ColumnPrices
from ecc.learners import Learner
from ecc.learners.preprocessing import preprocessing
from ecc.learners.space import Problem, Range, Space, Values
from ecc.searches.budgets import TEACHER, Budget
from ecc.searches.caps import cost_caps
from ecc.searches.context import TrialContext
from ecc.searches.distributions import Ranges, as_params, as_values, distributions_of, quiet_optuna
from ecc.searches.families import COMBINERS, Families
from ecc.searches.front_ends import usual_features
from ecc.searches.portfolio import Entry, portfolio_for
from ecc.searches.recipes import NUMBERS, ranges_of, space_of
from ecc.searches.results import KnownSizes, TrialOutcome

RANDOM_TRIALS = 2  # before TPE starts. Few, since the first is a good guess and many studies get only a handful
NO_MODEL = 1e9  # the objective of a trial that gave none; TPE goes by rank alone
REFUSED_SECONDS = 1  # a slow trial that ended sooner was never started, and says nothing about its values

HOP_FACTORS = 1, 0.5, 2  # times a detector's usual hop

# The first trials of a study with many settings keep a share of its best values.
NEARBY_TRIALS = 10
MANY_SETTINGS = 6
NEARBY_SHARE = 0.7

LONG_STUDY = 24  # trials, in which each option should be tried once
REVISIT_EVERY = 4  # trials of a long study, of which one may go to a neglected option

PROMISING = 0.5  # a family with this much `promise` also gets studies in the side budgets, and more patience
MISSES = 3  # trials in a row that gave nothing new, after which a study is given up
MISSES_IF_PROMISING = 8

TRIALS_BEFORE_A_BAR = 4
BEST_FEW = 6  # a trial must promise to be among so many of its study,
BAR_SHARES = 0.12, 0.35  # but among no less than the best eighth, and no more than the best third


@dataclass(frozen=True)
class TrialRecord:
    """What is remembered of a trial, also by a later search."""

    values: Values
    outcome: TrialOutcome
    objective: float | None
    seconds: float
    run: str | None = None  # its folder's name
    level: int = 0  # how often its values have been promoted to more time
    cut_short: bool = False  # with more time it would have trained for longer
    planned: float = 0.0  # the seconds that it was meant to train for
    training: float = 0.0  # those of its seconds that its fits took
    sizes: KnownSizes | None = None  # not stored

    @property
    def score(self) -> float:
        """Returns the figure that it is ranked by, the lower the better."""
        return NO_MODEL if self.objective is None else self.objective


@dataclass(eq=False)
class FamilyStudy:
    """The trials of one family within one budget."""

    name: str  # of the family
    family: Learner
    budget: Budget
    problem: Problem
    space: Space
    ranges: Ranges  # the space's settings, and those that go with any family
    seed: int
    records: list[TrialRecord] = field(default_factory=list)
    suggestions: list[Values] = field(default_factory=list)  # the portfolio's, which are tried first
    promoted: list[tuple[Values, int]] = field(default_factory=list)  # by this search, each with the level that it left
    under_way: list[float] = field(default_factory=list)  # the seconds that each running trial is planned for
    spent: float = 0.0  # seconds, by this search and not by earlier ones
    misses: int = 0  # trials in a row that gave nothing new
    last_miss: str = ""  # why the latest of those did
    lacked_teacher: bool = False  # when it was last asked

    @property
    def key(self) -> str:
        return f"{self.name} within {self.budget.name}"

    @property
    def first_values(self) -> Values:
        """Returns the family's own guess, which is tried first unless the portfolio has a better one."""
        ranges = self.ranges.items()
        return {name: allowed.first if isinstance(allowed, Range) else allowed[0] for name, allowed in ranges}

    @property
    def untried_suggestions(self) -> list[Values]:
        tried = [record.values for record in self.records]
        return [values for values in self.suggestions if values not in tried]

    def values_of(self, entry: Entry) -> Values:
        """Returns a portfolio's entry as a trial's values, rounded as those that TPE draws are."""
        return as_values(as_params(self.first_values | entry.within(self.ranges), self.ranges), self.ranges)

    @property
    def objectives(self) -> list[float]:
        return [record.objective for record in self.records if record.objective is not None]

    @property
    def seconds_used(self) -> float:
        return self.spent + sum(self.under_way)

    @property
    def exhausted(self) -> bool:
        """Tells whether further trials are unlikely to give a new model."""
        if all(not isinstance(allowed, Range) and len(allowed) == 1 for allowed in self.ranges.values()):
            return bool(self.records or self.under_way)  # it has only one candidate
        return self.misses >= (MISSES_IF_PROMISING if self.space.promise >= PROMISING else MISSES)

    @property
    def bar(self) -> float:
        """Returns the objective that a trial must promise to beat, or it is stopped early.

        It tightens as trials add up: the fewer runs are stored, the less the final choice owes to luck.
        """
        objectives = self.objectives
        if len(objectives) < TRIALS_BEFORE_A_BAR:
            return math.inf
        share = np.clip(BEST_FEW / len(objectives), *BAR_SHARES)
        return float(np.quantile(objectives, share))

    def ask(self, has_teacher: bool) -> tuple[int, Values]:
        """Returns the next trial's number and values. TPE draws them, unless some have been queued."""
        if has_teacher and self.lacked_teacher and self.space.soft and self.budget.limits:
            self._enqueue(self.first_values)  # again, now as a student
        self.lacked_teacher = not has_teacher
        trials = len(self.records) + len(self.under_way)
        if len(self.records) >= LONG_STUDY and trials % REVISIT_EVERY == 0:
            self._revisit_an_option()
        if 0 < trials < NEARBY_TRIALS and len(self.ranges) > MANY_SETTINGS and not self._has_values_queued():
            self._stay_near_the_best(trials)
        trial = self._study.ask(distributions_of(self.ranges))
        return trial.number, as_values(trial.params, self.ranges)

    def tell(self, number: int | None, record: TrialRecord, detail: str) -> None:
        """Takes note of a trial that has ended. A promoted one has no `number`, since TPE did not draw it."""
        too_slow = record.outcome == TrialOutcome.SLOW
        if number is not None and too_slow and record.seconds < REFUSED_SECONDS:
            self._study.tell(number, state=optuna.trial.TrialState.FAIL)
        elif number is not None:
            self._study.tell(number, record.score)
        if too_slow and self.space.size and not self.records:
            self._enqueue(self.first_values)  # a first trial also does work that later ones share, so it gets a retry

        repeated = record.objective in self.objectives  # other settings gave the same model
        if record.objective is None or repeated:
            self.misses += 1
            self.last_miss = detail
        else:
            self.misses = 0
            self.last_miss = ""
        self.spent += record.seconds
        self.records.append(record)

    def _has_values_queued(self) -> bool:
        return bool(self._study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.WAITING]))

    def _stay_near_the_best(self, trials: int) -> None:
        """Queues most of the best values so far. With so few trials, TPE would draw all of them nearly at random."""
        scored = [record for record in self.records if record.objective is not None]
        if self.records and not scored:  # the guess gave no model, so there is nothing to stay near
            return
        best = min(scored, key=lambda record: record.score).values if scored else self.first_values
        random = np.random.RandomState((self.seed + trials) % 2**32)
        kept = random.permutation(sorted(best))[: round(NEARBY_SHARE * len(best))]
        self._enqueue({str(name): best[name] for name in kept})

    def _revisit_an_option(self) -> None:
        """Queues the best values with the least tried option. TPE abandons one that it tried beside bad settings."""
        times_tried = Counter(pair for record in self.records for pair in record.values.items())
        choices = {name: allowed for name, allowed in self.ranges.items() if not isinstance(allowed, Range)}
        options = [(name, option) for name, allowed in choices.items() for option in allowed]
        best = min(self.records, key=lambda record: record.score)
        for name, option in sorted(options, key=lambda pair: times_tried[pair]):
            values = best.values | {name: option}
            neglected = times_tried[name, option] < len(self.records) / LONG_STUDY
            if neglected and all(record.values != values for record in self.records):
                self._enqueue(values)
                return

    def _enqueue(self, values: Values) -> None:
        self._study.enqueue_trial(as_params(values, self.ranges))

    @cached_property
    def _study(self) -> optuna.Study:
        """Makes Optuna's study when it is first asked. It starts from earlier searches' trials, or the first values."""
        seed = (self.seed + len(self.records)) % 2**32  # so that a search that goes on draws other values
        # Some versions of Optuna call these options experimental.
        with quiet_optuna(), warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            sampler = optuna.samplers.TPESampler(
                seed=seed, multivariate=True, constant_liar=True, n_startup_trials=RANDOM_TRIALS
            )
            study = optuna.create_study(sampler=sampler)
        distributions = distributions_of(self.ranges)
        for record in self.records:
            if not record.level and record.outcome != TrialOutcome.SLOW:
                params = as_params(record.values, self.ranges)
                study.add_trial(optuna.create_trial(params=params, distributions=distributions, value=record.score))
        for values in self.untried_suggestions or ([] if self.records else [self.first_values]):
            study.enqueue_trial(as_params(values, self.ranges))
        return study


def studies_within(
    budget: Budget, families: Families, context: TrialContext, arithmetic: str | None, only_promising: bool = False
) -> list[FamilyStudy]:
    """Returns a study for each family that applies to the data."""
    problem = _problem(budget, context)
    shipped = budget.name != TEACHER  # a teacher need not suit the chip, or have the arithmetic that was asked for
    on_chip = shipped and context.question.target is not None
    studies = []
    for name, family in families.items():
        space = None if name in COMBINERS else space_of(family, problem)
        if space is None or (only_promising and not (space.promise >= PROMISING and space.settings)):
            continue
        ranges = ranges_of(space, problem, arithmetic if shipped else None, on_chip)
        if not (arithmetic or on_chip) and _fits_in_floats(family, space, problem):
            ranges[NUMBERS] = "float32", "int8"
        seed = context.inputs.seed + zlib.crc32(f"{name}{budget}".encode())
        study = FamilyStudy(name, family, budget, problem, space, ranges, seed)
        for entry in portfolio_for(problem):
            if entry.family == name and study.values_of(entry) not in study.suggestions:
                study.suggestions.append(study.values_of(entry))
        studies.append(study)
    return studies


def _fits_in_floats(family: Learner, space: Space, problem: Problem) -> bool:
    """Tells whether a model of one size is well within a limit on bytes, so that fewer bits would only add errors."""
    if space.size or not space.estimate or problem.signal or problem.bytes == math.inf:
        return False
    return space.estimate(family, problem).bytes <= problem.bytes / 2


def _problem(budget: Budget, context: TrialContext) -> Problem:
    """Describes the data and the budget, for the families' spaces to scale themselves to."""
    rows = context.trainer.train
    schema = context.data.schema
    caps = cost_caps(budget.limits, context.question)
    if schema.signal:
        features = usual_features(schema.signal)
    elif schema.columns:
        features = preprocessing(rows, schema).map(rows.x[:1]).shape[1]
    else:
        features = rows.features
    prices_matter = caps["input_cost"] < math.inf or context.question.priced
    return Problem(
        rows=len(rows),
        features=features,
        classes=rows.classes,
        image_shape=schema.image_shape,
        priced=bool(ColumnPrices.of(schema.columns)) and prices_matter,
        flops=caps["flops"],
        bytes=caps["bytes"],
        categories=any(column.categories for column in schema.columns),
        signal=schema.signal,
        one_class=schema.normal is not None,
        ram=budget.limits.get("ram", math.inf),
        hops=_hops(context.data),
    )


def _hops(data: Data) -> tuple[int, ...]:
    """Returns the hops to try. A long one affords a larger model, and a short one has more windows to smooth."""
    signal = data.schema.signal
    if signal is None or data.schema.background is None:
        return ()
    factors = (1,) if "data.hop" in data.source else HOP_FACTORS
    return tuple(dict.fromkeys(max(round(factor * signal.hop), 1) for factor in factors))
