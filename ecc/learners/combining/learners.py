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
from ecc.learners.combining.cascade_search import Search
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
        crossed = traits_of(self.learner).cross_fits
        return Traits(revision=1 + crossed, raw=True, cross_fits=crossed)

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
        members, y = _members(self.members, context, "ensemble"), context.val_labels

        def gains(rows: Tensor) -> Tensor:
            """Zero for a member that is left out."""
            labels, seen = y[rows & (y >= 0)].numpy(), [own.val_scores[rows & (y >= 0)].numpy() for own in members]
            found = [fit_gain(own, labels) for own in seen]
            losses = torch.tensor([log_loss(own, labels, gain) for own, gain in zip(seen, found)])
            kept = losses.argsort(stable=True)[: self.best]
            return torch.zeros(len(members)).index_copy(0, kept, torch.tensor(found)[kept] / len(kept))

        scores, final = torch.stack([own.val_scores for own in members], dim=2), gains(torch.ones_like(y).bool())
        chosen = [member for member, gain in zip(members, final) if gain]
        models = [member.stage() for member in chosen]
        flops = torch.stack([member.val_flops + 2 * train.classes for member in chosen]).sum(dim=0)
        flops = flops - (len(chosen) - 1) * _shared_flops(models)
        context.cross_fitted = _cross_fit(len(y), lambda rows: scores @ gains(rows)), flops
        reads = [member.val_read for member in chosen if member.val_read is not None]
        context.cross_fitted_read = torch.stack(reads).any(dim=0) if reads else None
        context.note(members=[member.label for member in chosen])
        return stages.Sum(models, final[final > 0].to(train.x.device), train.classes)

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
        members, y = _members(self.members, context, "cascade"), context.val_labels
        costs = [float(member.val_flops.mean()) + train.classes for member in members]
        budget = self.flops or (2 * sum(costs) if self.input_cost else (min(costs) * max(costs)) ** 0.5)
        prices, limits = ColumnPrices.of(context.schema.columns), self._limits() | {"flops": budget}
        require(prices or not self.input_cost, "model.input_cost needs the prices of the columns. Add data.costs.")

        def search(rows: Tensor) -> Search:
            key = "cascade search", tuple(map(naming.cache_key, self.members)), context.seed, rows.numpy().tobytes()
            return context.shared(train, key, lambda: Search(members, y, rows, prices))

        whole = search(torch.ones_like(y, dtype=torch.bool))
        if self.flops and not (least := float(whole.costs["flops"].min())) <= budget <= max(2 * max(costs), 2 * least):
            reach = f"the cheapest cascade costs {least:,.0f}, and the most expensive member {max(costs):,.0f}"
            raise NotApplicable(f"There is no use for a budget of {budget:,.0f} FLOPs: {reach}.")
        plan = whole.best(limits)
        scores = _cross_fit(len(y), lambda rows: search(rows).best(limits).answers(members)[0])
        chosen = [members[i].stage() for i in plan.members]
        shared = _shared_flops(chosen)
        behind = [replace(member, val_flops=member.val_flops - shared) for member in members]
        context.cross_fitted = scores, plan.answers(behind)[1] + shared
        context.cross_fitted_read = plan.read(members) if prices else None
        context.note(members=[members[i].label for i in plan.members])
        thresholds, gains = (torch.tensor(values, device=train.x.device) for values in (plan.thresholds, plan.gains))
        return stages.Cascade(chosen, thresholds, gains, train.classes)

    def label(self) -> str:
        return " ".join(["cascade", *(f"{name}={naming.text(limit)}" for name, limit in self._limits().items())])


def _members(learners: Sequence[Learner], context: Context, kind: str) -> list[Member]:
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
    """Of a front end that all have, which `fold` leaves to be run once."""
    front = shared_front_end(models)
    return 0 if front is None else front.ops().flops


def _cross_fit(rows: int, scores_when_fitted_on: Callable[[Tensor], Tensor]) -> Tensor:
    """Each validation row's scores from a fit that did not see it."""
    folds = [torch.from_numpy(held)[:, None] for held in cross_folds(rows)]
    return torch.stack([scores_when_fitted_on(~held[:, 0]) * held for held in folds]).sum(dim=0)
