"""One trial: size a candidate, train it unless it is hopeless, and check it against the limits."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ecc.data.prices import ColumnPrices
from ecc.learners import Learner
from ecc.learners.space import Problem, Values
from ecc.runs.validation import fold_trainers
from ecc.searches.budgets import COUNTED, Limits, excess, room_within, tightened
from ecc.searches.prefixes import Prefix, Trace, best_prefix
from ecc.searches.recipes import Recipe, space_of
from ecc.searches.sizing import largest, measured_sketch, sized
from ecc.searches.workshop import Ended, Outcome, Result, Workshop

ATTEMPTS = 4  # at getting within the limits
FIRST_ROUNDS, GROWTH = 50, 3
STILL_GAINING = 0.7  # a best prefix that has this share of the rounds may gain from more
LONGER = 6  # times the usual time, for a trial that is promoted


@dataclass(frozen=True)
class Trial:
    family: Learner
    values: Values
    problem: Problem
    limits: Limits
    built_within: Limits  # a run that plainly breaks these is not built for the target
    teacher: Learner | None = None
    bar: float = math.inf  # the objective that it must promise to beat
    longest: float = math.inf  # seconds that one fit may be expected to take

    def __call__(self, shop: Workshop) -> Result:
        space, room = space_of(self.family, self.problem), room_within(self.limits, shop.setting.question)
        assert space
        drawn, rated = Recipe(self.family, space, self.problem, self.values, self.teacher), None
        sketched = bool(self.limits.keys() - set(COUNTED)) and space.sketched
        for _ in range(ATTEMPTS):
            recipe, expected = sized(drawn, room, shop)
            if (
                space.estimate
                and (seconds := space.estimate(recipe.classifier, recipe.fitted_on).seconds) > self.longest
            ):
                raise Ended(Outcome.SLOW, f"One fit would take about {seconds:,.0f} s.")
            if sketched and excess(found := measured_sketch(recipe, shop), self.limits) > 1:
                room = tightened(room, expected, found, self.limits)
                continue
            cut_short = recipe.classifier != _with_time(recipe, LONGER).classifier
            if space.prefixes:
                recipe, expected, cut_short = self._best_prefix(recipe, room, shop, cut_short)
            elif shop.setting.data.folds is not None:
                self._try_one_fold(recipe, shop)
            rated = shop.rater.rate(shop.run(shop.planned(recipe.learner)), self.built_within)
            if excess(rated.figures, self.limits) <= 1:
                return Result(Outcome.FINISHED, rated, rated.objective, cut_short=cut_short)
            if not (space.size and expected and rated.figures["flops"]):
                break
            room = tightened(room, expected, rated.figures, self.limits)
        return Result(Outcome.UNFIT, rated, detail="It breaks the limits.")

    def _try_one_fold(self, recipe: Recipe, shop: Workshop) -> None:
        if self.bar == math.inf or shop.planned(recipe.learner).finished():
            return
        part, rows = next(fold_trainers(shop.trainer))
        held = shop.held[rows]
        objective = shop.rater.objective(part.score(part.fit_once(recipe.learner), held, False).scores, held.y, {})
        if objective > self.bar + math.sqrt(self.bar / len(held)):
            raise Ended(Outcome.HOPELESS, objective=objective)

    def _best_prefix(
        self, recipe: Recipe, room: Limits, shop: Workshop, cut_short: bool
    ) -> tuple[Recipe, dict[str, float], bool]:
        """Grows the model in steps while that pays. Gives the best prefix, its costs, and whether it was cut short."""
        size = str(recipe.space.size)
        most, rounds, before = getattr(recipe.classifier, size), FIRST_ROUNDS, math.inf
        weigh = cache(lambda n: shop.fit(recipe.but(**{size: n}).learner).model.n_bytes())
        while True:
            rounds = most if 1.5 * rounds > most else rounds
            fitting = largest(1, rounds, lambda n: weigh(n) / room["bytes"]) if room["bytes"] < math.inf else rounds
            if not fitting or not (best := _scan(recipe.but(**{size: fitting}), room, shop)):
                raise Ended(Outcome.UNFIT, "Even its first trees break the limits.")
            gaining = fitting == rounds and best.rounds >= STILL_GAINING * rounds
            if rounds == most or not gaining or 2 * best.objective - before > self.bar:
                break
            rounds, before = GROWTH * rounds, best.objective
        if best.objective > self.bar:
            raise Ended(Outcome.HOPELESS, objective=best.objective)
        costs = best.costs | ({"bytes": weigh(best.rounds)} if room["bytes"] < math.inf else {})
        return replace(recipe.but(**{size: best.rounds}), exits=best.exits), costs, cut_short and gaining


def _with_time(recipe: Recipe, factor: float) -> Recipe:
    return replace(recipe, problem=replace(recipe.problem, seconds=factor * recipe.problem.seconds))


def _scan(recipe: Recipe, room: Limits, shop: Workshop) -> Prefix | None:
    whole, prices, traces = shop.trainer, ColumnPrices.of(shop.setting.data.schema.columns), []
    folded = shop.setting.data.folds is not None
    for part, rows in fold_trainers(whole) if folded else [(whole, np.ones(len(shop.held), dtype=bool))]:
        model = (part.fit if folded else shop.fit)(recipe.in_floats).model
        held = shop.held[rows & (whole.places[shop.held.y] >= 0)]
        trace = Trace.of(model, part.put(held.x), held.y, len(part.present), prices)
        traces.append(replace(trace, scores=part.widen(trace.scores)))
    return best_prefix(Trace.joined(traces), room, shop.rater)
