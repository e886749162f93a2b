"""One trial: size a candidate, train it unless it is hopeless, and check it against the limits."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ecc.data.tables.prices import ColumnPrices
from ecc.learners import MLP, Learner
from ecc.learners.networks.together import fit_many
from ecc.learners.space import Problem, Values, short
from ecc.measures import Limits
from ecc.runs.validation import fold_trainers
from ecc.searches.caps import cost_caps, counted_costs, is_uncapped, overshoot, tightened
from ecc.searches.context import TrialContext
from ecc.searches.front_ends import front_knob
from ecc.searches.prefixes import Prefix, Trace, best_prefix
from ecc.searches.recipes import Recipe, space_of
from ecc.searches.results import TrialOutcome, TrialResult
from ecc.searches.sizing import Costs, front_sized, measured_sketch, sized
from ecc.searches.time_budget import LONGER

ATTEMPTS = 4  # at getting within the limits
TINY_FLOPS = 2000  # an MLP this cheap is tried at several learning rates
RATE_FACTORS = 1, 0.5, 2, 4  # times the rate that was drawn

# Trees are grown in steps. The first step is what the cap on FLOPs allows, within these bounds and a share of the time.
FEWEST_FIRST_ROUNDS = 8
MOST_FIRST_ROUNDS = 50
FIRST_SHARE_OF_TIME = 0.25
LEAST_FLOPS_A_ROUND = 4
GROWTH = 3  # times the rounds, at each step
NEARLY_ALL = 1.5  # a step within this factor of all the rounds takes them all
STILL_GAINING = 0.7  # a best prefix that has this share of the rounds may gain from more, unless it has it of the bytes
MOST_UNDERCOUNT = 2.5  # times its estimate that a prefix may weigh


@dataclass(frozen=True)
class Candidate:
    """A recipe that has been sized, and is worth training."""

    recipe: Recipe
    expected: Costs
    cut_short: bool  # with more time it would train for longer


@dataclass(frozen=True)
class Trial:
    """The task of turning a study's values into a run within the limits."""

    family: Learner
    values: Values
    problem: Problem
    limits: Limits
    built_within: Limits  # a run that plainly breaks these is not built for the target
    teacher: Learner | None = None
    bar: float = math.inf  # the objective that it must promise to beat
    longest: float = math.inf  # seconds that one fit may be expected to take

    def __call__(self, context: TrialContext) -> TrialResult:
        space = space_of(self.family, self.problem)
        assert space, "a family that has a study has a space"
        drawn = Recipe(self.family, space, self.problem, self.values, self.teacher)
        caps = cost_caps(self.limits, context.question)
        limits_need_measuring = any(name not in counted_costs() for name in self.limits)
        rated = None
        for _ in range(ATTEMPTS):
            recipe, expected = sized(front_sized(drawn, self.limits, caps, context), caps, context)
            if refusal := self._refusal(recipe, expected, caps):
                return refusal
            if space.sketched and limits_need_measuring:
                figures = measured_sketch(recipe.sketch, context)
                if not self.limits.allow(figures):
                    caps = tightened(caps, expected, figures, self.limits)
                    continue

            candidate = self._previewed(recipe, expected, caps, context)
            if isinstance(candidate, TrialResult):
                return candidate
            rated = context.train_and_rate(candidate.recipe.learner, self.built_within)
            if self.limits.allow(rated.figures):
                return TrialResult(TrialOutcome.FINISHED, rated, rated.objective, cut_short=candidate.cut_short)
            if not (_can_shrink(candidate, caps) and rated.figures["flops"]):
                break
            caps = tightened(caps, candidate.expected, rated.figures, self.limits)
        return TrialResult(TrialOutcome.UNFIT, rated, detail="It breaks the limits.")

    def _refusal(self, recipe: Recipe, expected: Costs, caps: Limits) -> TrialResult | None:
        """Returns the trial's result if the recipe is foreseen to be too large or too slow."""
        if (excess := overshoot(expected, caps)) > 1:
            return TrialResult(TrialOutcome.UNFIT, detail=f"At its smallest it is {excess:,.2f} times the limits.")
        if recipe.space.estimate:
            seconds = recipe.space.estimate(recipe.classifier, recipe.fitted_on).seconds
            if seconds > self.longest:
                return TrialResult(TrialOutcome.SLOW, detail=f"One fit would take about {seconds:,.0f} s.")
        return None

    def _previewed(
        self, recipe: Recipe, expected: Costs, caps: Limits, context: TrialContext
    ) -> Candidate | TrialResult:
        """Takes a cheap look at the recipe. Returns what to train, or the trial's result if nothing is worth it."""
        cut_short = recipe.classifier != recipe.with_time(LONGER).classifier
        if recipe.space.prefixes:
            return self._best_prefix(recipe, caps, context, cut_short)
        if context.data.folds is not None:
            return self._hopeless_on_one_fold(recipe, context) or Candidate(recipe, expected, cut_short)
        if type(self.family) is MLP and expected.get("flops", math.inf) <= TINY_FLOPS:
            recipe = _best_rate(recipe, context)
        return Candidate(recipe, expected, cut_short)

    def _hopeless_on_one_fold(self, recipe: Recipe, context: TrialContext) -> TrialResult | None:
        """Trains on the first fold. Returns the trial's result if that misses the bar by more than chance."""
        if self.bar == math.inf or context.planned(recipe.learner).finished():
            return None
        trainer, held_out = next(fold_trainers(context.trainer))
        rows = context.choosing_rows[held_out]
        scores = trainer.score(trainer.fit_once(recipe.learner), rows, False).scores
        objective = context.rater.objective(scores, rows.y, {})
        standard_error = math.sqrt(self.bar / len(rows))
        if objective > self.bar + standard_error:
            return TrialResult(TrialOutcome.HOPELESS, objective=objective)
        return None

    def _best_prefix(
        self, recipe: Recipe, caps: Limits, context: TrialContext, cut_short: bool
    ) -> Candidate | TrialResult:
        """Grows trees in steps while that pays. Returns the best prefix, or the trial's result if none will do."""
        all_rounds = _rounds_of(recipe)
        affordable = max(caps["flops"] / LEAST_FLOPS_A_ROUND, FEWEST_FIRST_ROUNDS)
        rounds = int(min(_rounds_of(recipe.with_time(FIRST_SHARE_OF_TIME)), affordable, MOST_FIRST_ROUNDS))
        earlier_objective = math.inf
        while True:
            if NEARLY_ALL * rounds > all_rounds:
                rounds = all_rounds
            best = self._weighed_prefix(recipe, _trace(recipe.with_size(rounds), context), caps, context)
            if best is None:
                return TrialResult(TrialOutcome.UNFIT, detail="Even its first trees break the limits.")
            gaining = best.rounds >= STILL_GAINING * rounds and best.costs["bytes"] < STILL_GAINING * caps["bytes"]
            hoped_for = 2 * best.objective - earlier_objective  # if the next step gained as much as this one
            if rounds == all_rounds or not gaining or hoped_for > self.bar:
                break
            rounds *= GROWTH
            earlier_objective = best.objective
        if best.objective > self.bar:
            return TrialResult(TrialOutcome.HOPELESS, objective=best.objective)
        return Candidate(replace(recipe.with_size(best.rounds), exits=best.exits), best.costs, cut_short and gaining)

    def _weighed_prefix(self, recipe: Recipe, trace: Trace, caps: Limits, context: TrialContext) -> Prefix | None:
        """Returns the best prefix within the caps. A trace's bytes are on the low side, so a close one is weighed."""
        for _ in range(ATTEMPTS):
            best = best_prefix(trace, caps, context.rater)
            if best is None or best.objective > self.bar or caps["bytes"] > MOST_UNDERCOUNT * best.costs["bytes"]:
                return best
            weighed = context.fit(recipe.with_size(best.rounds).learner).model.n_bytes()
            if weighed <= caps["bytes"]:
                return replace(best, costs=best.costs | {"bytes": weighed})
            trace = replace(trace, bytes=trace.bytes * weighed / best.costs["bytes"])
        return None


def _can_shrink(candidate: Candidate, caps: Limits) -> bool:
    """Tells whether tighter caps would give a smaller model. That takes a setting to lower, and costs to go by."""
    recipe = candidate.recipe
    has_a_knob = recipe.space.size or front_knob(recipe.values)
    foreseen = candidate.expected or (recipe.space.predictable and is_uncapped(caps))  # without caps, none were sought
    return bool(has_a_knob and foreseen)


def _best_rate(recipe: Recipe, context: TrialContext) -> Recipe:
    """Returns the recipe at the best of several learning rates. Tiny networks train together in about one's time."""
    rivals = [recipe.with_value("lr", short(factor * recipe.values["lr"])) for factor in RATE_FACTORS]
    # Floats of 8 bits are rounded from a stored run, and the losers should leave none.
    learners = [rival.learner if rival.is_integer else rival.in_floats for rival in rivals]
    fit_many(map(context.network_of, learners), context.shared, lambda done: context.check_time(), rivals=True)
    rows = context.choosing_rows
    scores = (context.trainer.score(context.fit(learner), rows, False).scores for learner in learners)
    objectives = [context.rater.objective(rival_scores, rows.y, {}) for rival_scores in scores]
    return rivals[int(np.argmin(objectives))]


def _rounds_of(recipe: Recipe) -> int:
    return getattr(recipe.classifier, str(recipe.space.size))


def _trace(recipe: Recipe, context: TrialContext) -> Trace:
    """Trains the recipe's trees, once for each fold if there are folds, and traces the rows that choose."""
    prices = ColumnPrices.of(context.data.schema.columns)
    choosing = context.choosing_rows
    of_a_known_class = context.trainer.places[choosing.y] >= 0
    folded = context.data.folds is not None
    parts = fold_trainers(context.trainer) if folded else [(context.trainer, np.ones(len(choosing), dtype=bool))]
    traces = []
    for trainer, held_out in parts:
        fitted = trainer.fit(recipe.in_floats) if folded else context.fit(recipe.in_floats)
        rows = choosing[held_out & of_a_known_class]
        trace = Trace.of(fitted.model, trainer.put(rows.x), rows.y, len(trainer.present), prices, recipe.bytes_kept < 1)
        traces.append(replace(trace, scores=trainer.widen(trace.scores)))
    return Trace.joined(traces)
