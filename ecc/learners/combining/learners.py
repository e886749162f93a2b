"""Learners that build on other learners' finished runs, and train nothing again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ecc import stages
from ecc.data.tables.prices import ColumnPrices
from ecc.errors import NotApplicable, at_least, require
from ecc.learners import naming
from ecc.learners.base import Context, Learner, Member, Rows
from ecc.learners.combining.cascade_search import CascadeCandidates
from ecc.learners.traits import Traits, traits_of
from ecc.scores.calibration import cross_folds, fit_gain, log_loss
from ecc.stages import Stage
from ecc.stages.quantise import quantise
from ecc.stages.signal.sharing import shared_front_end


@dataclass(frozen=True)
class Quantised(naming.Named):
    """`learner`'s model with 8-bit weights."""

    learner: Learner

    @property
    def traits(self) -> Traits:
        cross_fits = traits_of(self.learner).cross_fits
        return Traits(revision=2 if cross_fits else 1, raw=True, cross_fits=cross_fits)

    def family(self) -> str:
        return naming.family(self.learner)

    def fit(self, train: Rows, context: Context) -> Stage:
        member = context.run(self.learner)
        exact = member.stage()
        rounded = quantise(exact, train.sample(1024))
        if rounded is exact:
            raise NotApplicable(f"bits=8 would not make {member.label} smaller: it has no large weight matrix.")
        context.note(**{key: value for key, value in member.facts.items() if not key.startswith("flops_paper")})
        return rounded

    def label(self) -> str:
        return f"{naming.label(self.learner)} bits=8"

    def settings(self) -> dict[str, Any]:
        return {**naming.settings(self.learner), "bits": 8}


@dataclass(frozen=True)
class Ensemble(naming.Named):
    """The mean of the members' logits, each calibrated on the validation rows. Any that can't apply is left out.

    With `best`, only that many are kept: those with the least validation loss.
    """

    traits = Traits(raw=True, cross_fits=True)
    members: Sequence[Learner]
    best: int | None = None

    def __post_init__(self) -> None:
        at_least(2, best=self.best)

    def fit(self, train: Rows, context: Context) -> Stage:
        members = _members(self.members, context, "ensemble")
        y = context.val_labels
        gains = self._gains(members, y, rows=torch.ones_like(y, dtype=torch.bool))
        chosen = [member for member, gain in zip(members, gains) if gain]
        models = [member.stage() for member in chosen]

        member_scores = torch.stack([member.val_scores for member in members], dim=2)
        scores = _cross_fit(len(y), lambda rows: member_scores @ self._gains(members, y, rows))
        flops = torch.stack([member.val_flops + 2 * train.classes for member in chosen]).sum(dim=0)
        flops = flops - (len(chosen) - 1) * _shared_flops(models)
        context.cross_fitted = scores, flops
        reads = [member.val_read for member in chosen if member.val_read is not None]
        context.cross_fitted_read = torch.stack(reads).any(dim=0) if reads else None
        context.note(members=[member.label for member in chosen])
        return stages.Sum(models, gains[gains > 0].to(train.x.device), train.classes)

    def _gains(self, members: list[Member], y: Tensor, rows: Tensor) -> Tensor:
        """Fits each member's gain on the masked validation rows. A member that is left out gets 0."""
        known = rows & (y >= 0)
        labels = y[known].numpy()
        member_scores = [member.val_scores[known].numpy() for member in members]
        gains = [fit_gain(scores, labels) for scores in member_scores]
        losses = torch.tensor([log_loss(scores, labels, gain) for scores, gain in zip(member_scores, gains)])
        kept = losses.argsort(stable=True)[: self.best]
        return torch.zeros(len(members)).index_copy(0, kept, torch.tensor(gains)[kept] / len(kept))

    def label(self) -> str:
        names = ", ".join(dict.fromkeys(map(naming.family, self.members)))
        return f"ensemble best={self.best}" if self.best else f"ensemble of {len(self.members)}: {names}"


@dataclass(frozen=True)
class Cascade(naming.Named):
    """Two or three of the `members`, each passing on the rows that it is unsure of, within `flops` on average.

    Members and thresholds are chosen on the validation rows. Without `flops`, the budget is the geometric mean of
    the cheapest member's cost and the most expensive's. It also keeps within `bytes`, `flops_worst` and `input_cost`.
    """

    traits = Traits(raw=True, cross_fits=True)
    members: Sequence[Learner]
    flops: float | None = None
    bytes: float | None = None
    flops_worst: float | None = None
    input_cost: float | None = None

    def __post_init__(self) -> None:
        for name, limit in self._limits().items():
            require(limit > 0, f"model.{name}={limit} must be positive.")

    def _limits(self) -> dict[str, float]:
        names = "flops", "bytes", "flops_worst", "input_cost"
        return {name: limit for name in names if (limit := getattr(self, name)) is not None}

    def fit(self, train: Rows, context: Context) -> Stage:
        members = _members(self.members, context, "cascade")
        y = context.val_labels
        member_flops = [float(member.val_flops.mean()) + train.classes for member in members]
        limits = self._limits() | {"flops": self._budget(member_flops)}
        prices = ColumnPrices.of(context.schema.columns)
        require(prices or not self.input_cost, "model.input_cost needs the prices of the columns. Add data.costs.")

        def candidates_on(rows: Tensor) -> CascadeCandidates:
            key = "cascade search", tuple(map(naming.cache_key, self.members)), context.seed, rows.numpy().tobytes()
            return context.shared(train, key, lambda: CascadeCandidates(members, y, rows, prices))

        candidates = candidates_on(torch.ones_like(y, dtype=torch.bool))
        if self.flops:
            _check_budget(self.flops, float(candidates.costs["flops"].min()), max(member_flops))
        routing = candidates.best(limits)
        scores = _cross_fit(len(y), lambda rows: candidates_on(rows).best(limits).answers(members)[0])
        models = [members[i].stage() for i in routing.members]
        front_end_flops = _shared_flops(models)
        behind_front_end = [replace(member, val_flops=member.val_flops - front_end_flops) for member in members]
        context.cross_fitted = scores, routing.answers(behind_front_end)[1] + front_end_flops
        context.cross_fitted_read = routing.read(members) if prices else None
        context.note(members=[members[i].label for i in routing.members])
        thresholds = torch.tensor(routing.thresholds, device=train.x.device)
        gains = torch.tensor(routing.gains, device=train.x.device)
        return stages.Cascade(models, thresholds, gains, train.classes)

    def _budget(self, member_flops: list[float]) -> float:
        """Returns the limit on the mean FLOPs."""
        if self.flops:
            return self.flops
        if self.input_cost:
            return 2 * sum(member_flops)  # so much that only the other limits bind
        return (min(member_flops) * max(member_flops)) ** 0.5

    def label(self) -> str:
        return " ".join(["cascade", *(f"{name}={naming.text(limit)}" for name, limit in self._limits().items())])


def _check_budget(budget: float, cheapest_cascade: float, dearest_member: float) -> None:
    """Refuses a budget of FLOPs that no cascade meets, or one so large that it calls for no cascade."""
    if not cheapest_cascade <= budget <= 2 * max(dearest_member, cheapest_cascade):
        raise NotApplicable(
            f"There is no use for a budget of {budget:,.0f} FLOPs: the cheapest cascade costs "
            f"{cheapest_cascade:,.0f}, and the most expensive member {dearest_member:,.0f}."
        )


def _members(learners: Sequence[Learner], context: Context, kind: str) -> list[Member]:
    """Returns the runs of those learners that apply to this data."""
    if len(context.val_labels) < 2:
        raise NotApplicable(f"model={kind} is fitted on validation rows. Set data.val above 0, or data.folds.")
    members = []
    for learner in learners:
        try:
            members.append(context.run(learner))
        except NotApplicable:
            continue
    if len(members) < 2:
        raise NotApplicable(f"model={kind} needs at least two members that apply to this data.")
    return members


def _shared_flops(models: list[Stage]) -> float:
    """Returns the FLOPs of a front end that all the models have, which `fold` leaves to be run once."""
    front = shared_front_end(models)
    return 0 if front is None else front.ops().flops


def _cross_fit(rows: int, scores_when_fitted_on: Callable[[Tensor], Tensor]) -> Tensor:
    """Returns each validation row's scores from a fit that did not see it."""
    folds = [torch.from_numpy(held)[:, None] for held in cross_folds(rows)]
    return torch.stack([scores_when_fitted_on(~held[:, 0]) * held for held in folds]).sum(dim=0)
