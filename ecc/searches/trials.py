"""One trial: size a candidate, train it unless it is hopeless, and check it against the limits."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ecc.learners import MLP, Learner
from ecc.learners.networks.together import fit_many
from ecc.learners.space import Problem, Values, short
from ecc.measures import Limits
from ecc.runs.validation import fold_trainers
from ecc.searches.caps import cost_caps, counted_costs, is_uncapped, overshoot, tightened
from ecc.searches.context import TrialContext
from ecc.searches.front_ends import front_knob
from ecc.searches.growing import grown_prefix
from ecc.searches.racing import Race
from ecc.searches.recipes import Recipe, space_of
from ecc.searches.results import KnownSizes, TrialOutcome, TrialResult
from ecc.searches.sizing import Costs, front_sized, measured_sketch, sized
from ecc.searches.time_budget import LONGER

ATTEMPTS = 4  # at getting within the limits
MOVED_BY_TRAINING = "flash", "cycles", "instructions"  # a little, through the constants that rescale sums
CAUTIOUS_SHARE = 0.99
SAMPLED_BEYOND = 3  # times its plan, that a fit on all rows may take
FEWEST_SAMPLED_ROWS = 1500
TINY_FLOPS = 2000  # an MLP this cheap is tried at several learning rates
RATE_FACTORS = 1, 0.5, 2, 4  # times the rate that was drawn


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
    race: Race = Race()
    known: KnownSizes | None = None
    rows: int | None = None  # of a sample to train on; by default as many as its time allows
    longest: float = math.inf  # seconds that one fit may be expected to take
    cautious: bool = False  # there is no time to train it twice, so its sketch must fit with a little to spare

    def __call__(self, context: TrialContext) -> TrialResult:
        space = space_of(self.family, self.problem)
        assert space, "a family that has a study has a space"
        values = self.values | (self.known.front_end if self.known else {})
        drawn = Recipe(self.family, space, self.problem, values, self.teacher, rows=self.rows)
        caps = self.known.caps if self.known else cost_caps(self.limits, context.question)
        limits_need_measuring = not self.known and any(name not in counted_costs() for name in self.limits)
        rated = None
        for _ in range(ATTEMPTS):
            recipe = drawn if self.known else front_sized(drawn, self.limits, caps, context)
            recipe, expected = sized(recipe, caps, context)
            recipe = self._on_rows_in_time(recipe)
            if refusal := self._refusal(recipe, expected, caps):
                return refusal
            if space.sketched and limits_need_measuring:
                figures = measured_sketch(recipe.sketch, context)
                if not self._limits_on_a_sketch.allow(figures):
                    caps = tightened(caps, expected, figures, self._limits_on_a_sketch)
                    continue

            if (size := self._weighed_on_a_fold(recipe, expected, context)) > self.limits.get("bytes", math.inf):
                caps = tightened(caps, expected, {"bytes": size}, self.limits)
                continue

            candidate = self._previewed(recipe, expected, caps, context)
            if isinstance(candidate, TrialResult):
                return candidate
            rated = context.train_and_rate(candidate.recipe.learner, self.built_within)
            if self.limits.allow(rated.figures):
                cut_short = candidate.cut_short or recipe.rows is not None
                knob = front_knob(recipe.values)
                sizes = KnownSizes(caps, {knob: recipe.values[knob]} if knob else {})
                return TrialResult(TrialOutcome.FINISHED, rated, rated.objective, cut_short=cut_short, sizes=sizes)
            if not (_can_shrink(candidate, caps) and rated.figures["flops"]):
                break
            caps = tightened(caps, candidate.expected, rated.figures, self.limits)
        return TrialResult(TrialOutcome.UNFIT, rated, detail="It breaks the limits.")

    @property
    def _limits_on_a_sketch(self) -> Limits:
        varying = self.limits.only(MOVED_BY_TRAINING if self.cautious else ())
        return self.limits.within({name: CAUTIOUS_SHARE * most for name, most in varying.items()})

    def _on_rows_in_time(self, recipe: Recipe) -> Recipe:
        """Halves the rows for as long as one fit is foreseen to take far longer than it is meant to."""
        estimate = recipe.space.estimate
        if estimate is None or self.longest == math.inf or self.problem.hops:
            return recipe
        while estimate(recipe.classifier, recipe.fitted_on).seconds > SAMPLED_BEYOND * self.problem.seconds:
            rows = recipe.fitted_on.rows // 2
            if rows < FEWEST_SAMPLED_ROWS:
                break
            recipe = replace(recipe, rows=rows)
        return recipe

    def _refusal(self, recipe: Recipe, expected: Costs, caps: Limits) -> TrialResult | None:
        """Returns the trial's result if the recipe is foreseen to be too large or too slow."""
        if (excess := overshoot(expected, caps)) > 1:
            return TrialResult(TrialOutcome.UNFIT, detail=f"At its smallest it is {excess:,.2f} times the limits.")
        if recipe.space.estimate:
            seconds = recipe.space.estimate(recipe.classifier, recipe.fitted_on).seconds
            if seconds > self.longest:
                return TrialResult(TrialOutcome.SLOW, detail=f"One fit would take about {seconds:,.0f} s.")
        return None

    def _weighed_on_a_fold(self, recipe: Recipe, expected: Costs, context: TrialContext) -> float:
        """Returns the bytes of the first fold's model where a sketch may have fallen short of them, and otherwise 0.

        That fit is needed anyway, and it spares a model that is too large the other five.
        """
        folded = context.data.folds is not None
        if not (folded and expected and recipe.space.sketched and recipe.space.size and "bytes" in self.limits):
            return 0
        trainer, _ = next(fold_trainers(context.trainer))
        return trainer.fit_once(recipe.learner).model.n_bytes()

    def _previewed(
        self, recipe: Recipe, expected: Costs, caps: Limits, context: TrialContext
    ) -> Candidate | TrialResult:
        """Takes a cheap look at the recipe. Returns what to train, or the trial's result if nothing is worth it."""
        cut_short = recipe.classifier != recipe.with_time(LONGER).classifier
        candidate = Candidate(recipe, expected, cut_short)
        if recipe.space.prefixes:
            grown = grown_prefix(recipe, caps, self.race, context)
            if isinstance(grown, TrialResult):
                return grown
            candidate = Candidate(grown.recipe, grown.costs, cut_short and grown.gaining)
        if context.data.folds is not None:
            race = replace(self.race, bar=math.inf) if recipe.space.prefixes else self.race  # trees have passed it
            return _lost_on_folds(candidate.recipe.learner, race, context) or candidate
        if type(self.family) is MLP and expected.get("flops", math.inf) <= TINY_FLOPS:
            return replace(candidate, recipe=_best_rate(recipe, context))
        return candidate


def _lost_on_folds(learner: Learner, race: Race, context: TrialContext) -> TrialResult | None:
    """Trains on one fold after another. Returns the trial's result as soon as it cannot win."""
    if race.is_open or context.planned(learner).finished():
        return None
    rows = context.choosing_rows
    scores = np.zeros((len(rows), len(context.data.classes)), dtype=np.float32)
    seen = np.zeros(len(rows), dtype=bool)
    for trainer, held_out in fold_trainers(context.trainer):
        scores[held_out] = trainer.score(trainer.fit_once(learner), rows[held_out], False).scores
        seen |= held_out
        foreseen = race.foreseen(context.rater.objective(scores[seen], rows.y[seen], {}), seen, context.rater)
        if race.is_lost(foreseen, seen) or (seen.all() and race.may_win_by_luck(scores)):
            return TrialResult(TrialOutcome.HOPELESS, objective=foreseen)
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
