"""The tasks that end a search: cascades and ensembles of its runs, and the refit of its choice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ecc.analysis.points import pareto
from ecc.learners import Cascade, Ensemble, Integer, Learner
from ecc.runs.fitting import REFIT
from ecc.runs.store import PlannedRun
from ecc.scores.calibration import fit_gain, log_loss
from ecc.searches.budgets import COUNTED, Limits, excess, room_within, tightened
from ecc.searches.rating import Rated
from ecc.searches.workshop import Ended, Outcome, Result, Workshop

MOST_CASCADED, MOST_AVERAGED, OF_A_FAMILY = 12, 14, 5
ATTEMPTS = 3
Pool = Sequence[tuple[Learner, Rated]]


def _as_deployed(learner: Cascade | Ensemble) -> Learner:
    """Integer members make an integer whole."""
    return Integer(learner) if all(isinstance(member, Integer) for member in learner.members) else learner


@dataclass(frozen=True)
class Cascading:
    pool: Pool
    limits: Limits

    def __call__(self, shop: Workshop) -> Result:
        room = room_within(self.limits, shop.setting.question)
        members = tuple(self._members(room))
        for _ in range(ATTEMPTS if len(members) > 1 else 0):
            within = {name: float(f"{most:.4g}") for name, most in room.items() if most < math.inf}
            run = shop.run(shop.planned(_as_deployed(Cascade(members, **within))))
            rated = shop.rater.rate(run, self.limits)
            if excess(rated.figures, self.limits) <= 1:
                return Result(Outcome.FINISHED, rated, rated.objective)
            room = tightened(room, {}, rated.figures, self.limits)
        raise Ended(Outcome.UNFIT, "No cascade meets the limits.")

    def _members(self, room: Limits) -> list[Learner]:
        """An even draw from the fronts of the costs that are limited."""
        fixed = {name: room[name] for name in ("bytes", "flops_worst")} | {"ram": self.limits.get("ram", math.inf)}
        pool = [own for own in self.pool if excess(own[1].figures, fixed) < 0.97]
        axes = [name for name in COUNTED if room[name] < math.inf]
        fronts = (pareto(pool, lambda own, axis=axis: own[1].figures[axis], _objective) for axis in axes)  # type: ignore[misc]
        found = sorted({own[1].run.folder: own for front in fronts for own in front}.values(), key=_objective)
        found = found[: max(2, len(found) * 5 // 6)]
        places = np.unique(np.linspace(0, len(found) - 1, min(MOST_CASCADED, len(found))).round().astype(int))
        return [found[i][0] for i in places]


def _objective(member: tuple[Learner, Rated]) -> float:
    return member[1].objective


def _log_loss(member: tuple[Learner, Rated]) -> float:
    return member[1].run.loss_val


@dataclass(frozen=True)
class Averaging:
    """Adds, up to `size` times, the member that lowers the log loss most and keeps the sum within the limits."""

    pool: Pool
    limits: Limits
    size: int

    def __call__(self, shop: Workshop) -> Result:
        room, pool, y = room_within(self.limits, shop.setting.question), self._candidates(), shop.held.y
        logits = [rated.run.scored("val").scores * np.float64(rated.run.result["gain"]) for _, rated in pool]

        def loss(members: list[int]) -> float:
            mean = np.mean([logits[i] for i in members], axis=0).clip(min=-1e4)
            return log_loss(mean, y, fit_gain(mean, y))

        def fits(members: list[int]) -> bool:
            own = {"flops": len(shop.setting.data.classes), "bytes": 4, "flops_worst": len(shop.setting.data.classes)}
            sums = {name: sum(pool[i][1].figures[name] + extra for i in members) for name, extra in own.items()}
            return excess(sums, {name: room[name] for name in sums}) <= 1

        chosen = [i for i in range(len(pool)) if fits([i, i])][:1]
        while chosen and len(chosen) < self.size:
            options = [[*chosen, i] for i in range(len(pool)) if i not in chosen and fits([*chosen, i])]
            if not options or loss(best := min(options, key=loss)) >= loss(chosen):
                break
            chosen = best
        if len(chosen) < 2:
            raise Ended(Outcome.UNFIT, "No ensemble within the limits gains on its best member.")
        run = shop.run(shop.planned(_as_deployed(Ensemble(tuple(pool[i][0] for i in sorted(chosen))))))
        rated = shop.rater.rate(run, self.limits)
        return Result(Outcome.FINISHED if excess(rated.figures, self.limits) <= 1 else Outcome.UNFIT, rated)

    def _candidates(self) -> Pool:
        """The best few of each family that leave room for another."""
        families: dict[str, list[tuple[Learner, Rated]]] = {}
        summed = {name: 0.8 * most for name, most in self.limits.items() if name in ("flops", "flops_worst", "bytes")}
        for own in sorted(self.pool, key=_log_loss):
            if excess(own[1].figures, {**self.limits, **summed}) <= 1:
                families.setdefault(own[1].run.model, []).append(own)
        return sorted((own for best in families.values() for own in best[:OF_A_FAMILY]), key=_log_loss)[:MOST_AVERAGED]


@dataclass(frozen=True)
class Refitting:
    learner: Learner

    def __call__(self, shop: Workshop) -> Result:
        setting = shop.setting
        data = replace(setting.data, variant=setting.data.variant | {REFIT: True})
        run = shop.run(PlannedRun.of(setting.store, self.learner, data, setting.seed))
        return Result(Outcome.FINISHED, shop.rater.rate(run, {}))
