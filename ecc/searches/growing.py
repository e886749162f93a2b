"""Growing a trial's trees in steps, for as long as that pays, and picking their best prefix."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from ecc.data.tables.prices import ColumnPrices
from ecc.measures import Limits
from ecc.runs.fitting import Trainer
from ecc.runs.validation import fold_trainers
from ecc.searches.context import TrialContext
from ecc.searches.prefixes import Prefix, Trace, best_prefix
from ecc.searches.racing import Race
from ecc.searches.recipes import Recipe
from ecc.searches.results import TrialOutcome, TrialResult
from ecc.searches.sizing import Costs

# The first step is what the cap on FLOPs allows, within these bounds and a share of the time.
FEWEST_FIRST_ROUNDS = 8
MOST_FIRST_ROUNDS = 50
FIRST_SHARE_OF_TIME = 0.25
LEAST_FLOPS_A_ROUND = 4
GROWTH = 3  # times the rounds, at each step
NEARLY_ALL = 1.5  # a step within this factor of all the rounds takes them all
STILL_GAINING = 0.7  # a best prefix that has this share of the rounds may gain from more, unless it has it of the bytes
MOST_UNDERCOUNT = 2.5  # times its estimate that a prefix may weigh
WEIGHINGS = 4

Part = tuple[Trainer, np.ndarray]  # a trainer, and a mask of the rows that choose and that it has not seen
TOO_LARGE = TrialResult(TrialOutcome.UNFIT, detail="Even its first trees break the limits.")


@dataclass(frozen=True)
class Grown:
    recipe: Recipe  # with the prefix's rounds and early exit
    costs: Costs
    gaining: bool  # more rounds would likely be better


def grown_prefix(recipe: Recipe, caps: Limits, race: Race, context: TrialContext) -> Grown | TrialResult:
    """Returns the best prefix, or the trial's result if none will do. Only one that could win is grown on all folds."""
    affordable = max(caps["flops"] / LEAST_FLOPS_A_ROUND, FEWEST_FIRST_ROUNDS)
    rounds = int(min(_rounds_of(recipe.with_time(FIRST_SHARE_OF_TIME)), affordable, MOST_FIRST_ROUNDS))
    previews = [1] if context.data.folds is not None and race.bar < math.inf else []
    for folds in [*previews, None]:
        grower = _Grower(recipe, caps, race, context, folds)
        rounds, best = grower.grow(rounds)
        if best is None:
            return TOO_LARGE
        if grower.loses(best.objective):
            return TrialResult(TrialOutcome.HOPELESS, objective=grower.foreseen(best.objective))
    best = grower.weighed(best)
    if best is None:
        return TOO_LARGE
    return Grown(replace(recipe.with_size(best.rounds), exits=best.exits), best.costs, grower.is_gaining(best, rounds))


class _Grower:
    """Grows a recipe's trees on the training rows or, under folds, on so many of the `folds`."""

    def __init__(self, recipe: Recipe, caps: Limits, race: Race, context: TrialContext, folds: int | None) -> None:
        self.recipe = recipe
        self.caps = caps
        self.race = race
        self.context = context
        self.folds = folds
        self.seen = np.any([held_out for _, held_out in self._parts()], axis=0)
        self._latest: Trace | None = None

    def _parts(self) -> Iterator[Part]:
        if self.context.data.folds is None:
            return iter([(self.context.trainer, np.ones(len(self.context.choosing_rows), dtype=bool))])
        return islice(fold_trainers(self.context.trainer), self.folds)

    def foreseen(self, objective: float) -> float:
        return self.race.foreseen(objective, self.seen, self.context.rater)

    def loses(self, objective: float) -> bool:
        return self.race.is_lost(self.foreseen(objective), self.seen)

    def is_gaining(self, best: Prefix, rounds: int) -> bool:
        return best.rounds >= STILL_GAINING * rounds and best.costs["bytes"] < STILL_GAINING * self.caps["bytes"]

    def grow(self, rounds: int) -> tuple[int, Prefix | None]:
        """Starts from so many rounds. Returns the number that it came to, and their best prefix within the caps."""
        all_rounds = _rounds_of(self.recipe)
        earlier_objective = math.inf
        while True:
            if NEARLY_ALL * rounds > all_rounds:
                rounds = all_rounds
            self._latest = self._trace(rounds)
            best = best_prefix(self._latest, self.caps, self.context.rater)
            if best is None or rounds == all_rounds or not self.is_gaining(best, rounds):
                return rounds, best
            hoped_for = 2 * best.objective - earlier_objective  # if the next step gained as much as this one
            if self.loses(max(hoped_for, 0)):
                return rounds, best
            rounds *= GROWTH
            earlier_objective = best.objective

    def weighed(self, best: Prefix | None) -> Prefix | None:
        """Returns the best prefix that truly fits. A trace's bytes are on the low side, so a close one is weighed."""
        trace = self._latest
        for _ in range(WEIGHINGS):
            if trace is None or best is None or self.caps["bytes"] > MOST_UNDERCOUNT * best.costs["bytes"]:
                return best
            size = self.context.fit(self.recipe.with_size(best.rounds).learner).model.n_bytes()
            if size <= self.caps["bytes"]:
                return replace(best, costs=best.costs | {"bytes": size})
            trace = replace(trace, bytes=trace.bytes * size / best.costs["bytes"])
            best = best_prefix(trace, self.caps, self.context.rater)
        return None

    def _trace(self, rounds: int) -> Trace:
        """Trains so many rounds, once for each fold if there are folds, and traces the rows that choose."""
        context = self.context
        learner = self.recipe.with_size(rounds).in_floats
        prices = ColumnPrices.of(context.data.schema.columns)
        choosing = context.choosing_rows
        of_a_known_class = context.trainer.places[choosing.y] >= 0
        integer = self.recipe.bytes_kept < 1
        traces = []
        for trainer, held_out in self._parts():
            fitted = context.fit(learner) if trainer is context.trainer else trainer.fit(learner)
            rows = choosing[held_out & of_a_known_class]
            trace = Trace.of(fitted.model, trainer.put(rows.x), rows.y, len(trainer.present), prices, integer)
            traces.append(replace(trace, scores=trainer.widen(trace.scores)))
        return Trace.joined(traces)


def _rounds_of(recipe: Recipe) -> int:
    return getattr(recipe.classifier, str(recipe.space.size))
