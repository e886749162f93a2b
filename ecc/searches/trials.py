"""One trial: size a candidate, train it unless it is hopeless, and check it against the limits."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ecc.data.tables.prices import ColumnPrices
from ecc.learners import MLP, Integer, Learner
from ecc.learners.networks.together import train_ahead
from ecc.learners.space import Problem, Values, short
from ecc.runs.validation import fold_trainers
from ecc.searches.budgets import COUNTED, Limits, excess, room_within, tightened
from ecc.searches.front_ends import front_knob
from ecc.searches.prefixes import Prefix, Trace, best_prefix
from ecc.searches.recipes import Recipe, space_of
from ecc.searches.sizing import front_sized, measured_sketch, sized
from ecc.searches.workshop import Ended, Outcome, Result, Workshop

ATTEMPTS = 4  # at getting within the limits
FIRST_ROUNDS, GROWTH = 50, 3
STILL_GAINING = 0.7  # a best prefix that has this share of the rounds may gain from more
TINY_FLOPS, RATE_FACTORS = 2000, (1, 0.5, 2, 4)  # an MLP this cheap is tried at these multiples of its learning rate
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
            recipe, expected = sized(front_sized(drawn, self.limits, room, shop), room, shop)
            if (
                space.estimate
                and (seconds := space.estimate(recipe.classifier, recipe.fitted_on).seconds) > self.longest
            ):
                raise Ended(Outcome.SLOW, f"One fit would take about {seconds:,.0f} s.")
            if sketched and excess(found := measured_sketch(recipe.sketch, shop), self.limits) > 1:
                room = tightened(room, expected, found, self.limits)
                continue
            cut_short = recipe.classifier != _with_time(recipe, LONGER).classifier
            if space.prefixes:
                recipe, expected, cut_short = self._best_prefix(recipe, room, shop, cut_short)
            elif shop.setting.data.folds is not None:
                self._try_one_fold(recipe, shop)
            elif type(self.family) is MLP and expected.get("flops", math.inf) <= TINY_FLOPS:
                recipe = _best_rate(recipe, shop)
            rated = shop.rater.rate(shop.run(shop.planned(recipe.learner)), self.built_within)
            if excess(rated.figures, self.limits) <= 1:
                return Result(Outcome.FINISHED, rated, rated.objective, cut_short=cut_short)
            if not ((space.size or front_knob(recipe.values)) and expected and rated.figures["flops"]):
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
        size, before = str(recipe.space.size), math.inf
        most, cheap = (getattr(own.classifier, size) for own in (recipe, _with_time(recipe, 0.25)))
        rounds = int(min(cheap, max(room["flops"] / 4, 8), FIRST_ROUNDS))
        while True:
            rounds = most if 1.5 * rounds > most else rounds
            trace = _trace(recipe.but(**{size: rounds}), shop)
            best = _within_bytes(recipe, trace, room, shop, self.bar)
            gaining = best.rounds >= STILL_GAINING * rounds and best.costs["bytes"] < STILL_GAINING * room["bytes"]
            if rounds == most or not gaining or 2 * best.objective - before > self.bar:
                break
            rounds, before = GROWTH * rounds, best.objective
        if best.objective > self.bar:
            raise Ended(Outcome.HOPELESS, objective=best.objective)
        return replace(recipe.but(**{size: best.rounds}), exits=best.exits), best.costs, cut_short and gaining


def _best_rate(recipe: Recipe, shop: Workshop) -> Recipe:
    """Several tiny networks train together in little more than the time of one, so other learning rates come along."""
    rivals = [recipe.but(lr=short(factor * recipe.values["lr"])) for factor in RATE_FACTORS]
    # Floats of 8 bits are rounded from a stored run, and the losers should leave none.
    fits = [partial(shop.fit, own.learner if isinstance(own.learner, Integer) else own.in_floats) for own in rivals]
    train_ahead(fits, shop.shared, lambda done: shop.check_time(), rivals=True)
    scores = (shop.trainer.score(fit(), shop.held, False).scores for fit in fits)
    return rivals[int(np.argmin([shop.rater.objective(own, shop.held.y, {}) for own in scores]))]


def _within_bytes(recipe: Recipe, trace: Trace, room: Limits, shop: Workshop, bar: float) -> Prefix:
    """A prefix's bytes are first taken to be the fewest that it could have. One that is promising is then weighed."""
    for _ in range(ATTEMPTS):
        if not (best := best_prefix(trace, room, shop.rater)):
            break
        if best.objective > bar or room["bytes"] > 2.5 * best.costs["bytes"]:
            return best
        weighed = shop.fit(recipe.but(**{str(recipe.space.size): best.rounds}).learner).model.n_bytes()
        if weighed <= room["bytes"]:
            return replace(best, costs=best.costs | {"bytes": weighed})
        trace = replace(trace, bytes=trace.bytes * weighed / best.costs["bytes"])
    raise Ended(Outcome.UNFIT, "Even its first trees break the limits.")


def _with_time(recipe: Recipe, factor: float) -> Recipe:
    return replace(recipe, problem=replace(recipe.problem, seconds=factor * recipe.problem.seconds))


def _trace(recipe: Recipe, shop: Workshop) -> Trace:
    whole, prices, traces = shop.trainer, ColumnPrices.of(shop.setting.data.schema.columns), []
    folded = shop.setting.data.folds is not None
    for part, rows in fold_trainers(whole) if folded else [(whole, np.ones(len(shop.held), dtype=bool))]:
        model = (part.fit if folded else shop.fit)(recipe.in_floats).model
        held = shop.held[rows & (whole.places[shop.held.y] >= 0)]
        trace = Trace.of(model, part.put(held.x), held.y, len(part.present), prices, recipe.bytes_kept < 1)
        traces.append(replace(trace, scores=part.widen(trace.scores)))
    return Trace.joined(traces)
