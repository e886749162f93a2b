"""The tasks that build cascades and ensembles of a search's runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ecc.analysis.points import pareto
from ecc.learners import Cascade, Ensemble, Integer, Learner
from ecc.measures import MEASURES, Limits
from ecc.scores.calibration import fit_gain, log_loss
from ecc.searches.caps import cost_caps, counted_costs, overshoot, tightened
from ecc.searches.context import TrialContext
from ecc.searches.leaderboard import Contender
from ecc.searches.racing import Race
from ecc.searches.results import TrialOutcome, TrialResult

ATTEMPTS = 3  # at getting a cascade within the limits
MOST_CASCADED = 12  # runs that a cascade picks its members from
FULLEST_IN_A_CASCADE = 0.97  # of a limit that members add up to; a fuller one leaves no room for another

MOST_AVERAGED = 14  # runs that an ensemble picks its members from
MOST_OF_A_FAMILY = 5  # among those, since unlike members gain most
FULLEST_IN_AN_ENSEMBLE = 0.8
MOST_SHARED = 1.4  # times a limit that members' figures on a chip may add up to, since they share code and front ends
GAIN_BYTES = 4  # an ensemble keeps one float for each member
LOWEST_LOGIT = -1e4  # stands in for the score of a class that a member never saw


@dataclass(frozen=True)
class CascadeTask:
    """Trains a cascade of some of the `contenders`, and tightens its caps until it meets the limits."""

    contenders: Sequence[Contender]
    limits: Limits
    race: Race = Race()

    def __call__(self, context: TrialContext) -> TrialResult:
        caps = cost_caps(self.limits, context.question)
        members = self._members(caps)
        for _ in range(ATTEMPTS if len(members) > 1 else 0):
            settings = {name: float(f"{most:.4g}") for name, most in caps.items() if most < math.inf}
            cascade = _as_deployed(Cascade(members, **settings))
            if _may_win_by_luck(cascade, self.race, context):
                return TrialResult(TrialOutcome.HOPELESS)
            rated = context.train_and_rate(cascade, self.limits)
            if self.limits.allow(rated.figures):
                return TrialResult(TrialOutcome.FINISHED, rated, rated.objective)
            caps = tightened(caps, {}, rated.figures, self.limits)
        return TrialResult(TrialOutcome.UNFIT, detail="No cascade meets the limits.")

    def _members(self, caps: Limits) -> tuple[Learner, ...]:
        """Draws evenly from the fronts of the costs that are capped."""
        # A member may be far over a limit on a mean, since few rows need reach it. All other limits hold for it.
        binding = Limits({name: most for name, most in caps.items() if MEASURES[name].kind != "mean"})
        binding.update({name: most for name, most in self.limits.items() if MEASURES[name].kind == "memory"})
        fitting = [rival for rival in self.contenders if binding.excess(rival.rated.figures) < FULLEST_IN_A_CASCADE]

        capped = [name for name, most in caps.items() if most < math.inf]
        on_a_front = {rival.rated.run.folder: rival for name in capped for rival in _front(fitting, name)}
        ranked = sorted(on_a_front.values(), key=_objective)
        ranked = ranked[: max(2, len(ranked) * 5 // 6)]  # the worst sixth settle too few rows to be of use
        places = np.linspace(0, len(ranked) - 1, min(MOST_CASCADED, len(ranked))).round().astype(int)
        return tuple(ranked[place].learner for place in np.unique(places))


@dataclass(frozen=True)
class EnsembleTask:
    """Trains an ensemble of up to `size` of the `contenders`, within the limits."""

    contenders: Sequence[Contender]
    limits: Limits
    size: int
    race: Race = Race()

    def __call__(self, context: TrialContext) -> TrialResult:
        members = self._members(self._shortlist(), context)
        if len(members) < 2:
            return TrialResult(TrialOutcome.UNFIT, detail="No ensemble within the limits gains on its best member.")
        ensemble = _as_deployed(Ensemble(members))
        if _may_win_by_luck(ensemble, self.race, context):
            return TrialResult(TrialOutcome.HOPELESS)
        rated = context.train_and_rate(ensemble, self.limits)
        return TrialResult(TrialOutcome.FINISHED if self.limits.allow(rated.figures) else TrialOutcome.UNFIT, rated)

    def _shortlist(self) -> list[Contender]:
        """Returns the best few of each family that leave room for another member."""
        summed = [name for name in counted_costs() if MEASURES[name].source == "record"]  # columns are paid only once
        room = self.limits.within({name: FULLEST_IN_AN_ENSEMBLE * self.limits.get(name, math.inf) for name in summed})
        by_family: dict[str, list[Contender]] = {}
        for contender in sorted(self.contenders, key=_log_loss):
            if room.allow(contender.rated.figures):
                by_family.setdefault(contender.rated.run.model, []).append(contender)
        best_of_each = [contender for family in by_family.values() for contender in family[:MOST_OF_A_FAMILY]]
        return sorted(best_of_each, key=_log_loss)[:MOST_AVERAGED]

    def _members(self, shortlist: list[Contender], context: TrialContext) -> tuple[Learner, ...]:
        """Starts from the best, and keeps adding the one that lowers the log loss most and fits the caps."""
        caps = cost_caps(self.limits, context.question)
        y = context.choosing_rows.y
        runs = [contender.rated.run for contender in shortlist]
        logits = [run.scored("val").scores * np.float64(run.result["gain"]) for run in runs]
        classes = len(context.data.classes)
        overheads = {"flops": classes, "flops_worst": classes, "bytes": GAIN_BYTES}  # of averaging, for each member
        added_up = [
            name for name in self.limits if MEASURES[name].source == "target" and MEASURES[name].kind != "memory"
        ]

        def loss(places: list[int]) -> float:
            mean = np.mean([logits[place] for place in places], axis=0).clip(min=LOWEST_LOGIT)
            return log_loss(mean, y, fit_gain(mean, y))

        def fits(places: list[int]) -> bool:
            members = [shortlist[place].rated.figures for place in places]
            sums = {name: sum(figures[name] + extra for figures in members) for name, extra in overheads.items()}
            measured = {name: sum(figures.get(name) or 0 for figures in members) for name in added_up}
            return overshoot(sums, caps) <= 1 and overshoot(measured, self.limits) <= MOST_SHARED

        everyone = range(len(shortlist))
        chosen = [place for place in everyone if fits([place, place])][:1]
        while chosen and len(chosen) < self.size:
            larger = [[*chosen, place] for place in everyone if place not in chosen]
            best = min(filter(fits, larger), key=loss, default=None)
            if best is None or loss(best) >= loss(chosen):
                break
            chosen = best
        return tuple(shortlist[place].learner for place in sorted(chosen))


def _may_win_by_luck(combination: Learner, race: Race, context: TrialContext) -> bool:
    """Holds a combination's cross-fitted scores against the favourite's, before it is stored."""
    if race.favourite is None or (crossed := context.fit(combination).context.cross_fitted) is None:
        return False
    return race.may_win_by_luck(context.trainer.widen(crossed[0].numpy()))


def _as_deployed(learner: Cascade | Ensemble) -> Learner:
    """Makes the whole an integer model if all its members are."""
    return Integer(learner) if all(isinstance(member, Integer) for member in learner.members) else learner


def _front(contenders: list[Contender], cost: str) -> list[Contender]:
    return pareto(contenders, lambda contender: contender.rated.figures[cost], _objective)


def _objective(contender: Contender) -> float:
    return contender.rated.objective


def _log_loss(contender: Contender) -> float:
    return contender.rated.run.loss_val
