"""Stages made of whole classifiers."""

from typing import Any

import torch
from torch import Tensor

from ecc.cost import Ops
from ecc.stages.base import Branching, Stage, tally

# Each member takes the rows in blocks of its own size. In a kernel machine's small blocks, a forest would crawl.
NARROW = 64


def margin(scores: Tensor) -> Tensor:
    top = scores.topk(2, dim=1).values
    return top[:, 0] - top[:, 1]


def margin_test(classes: int) -> Ops:
    """Finding the top two scores, subtracting them, and comparing with a threshold."""
    return Ops(add=1, cmp=2 * classes + 1)


class Sum(Stage):
    """The members' scores, each times its gain, added up."""

    members: Any
    gains: Tensor
    classes: int
    width = NARROW

    def __init__(self, members: list[Stage], gains: Tensor, classes: int) -> None:
        super().__init__(members=members, gains=gains, classes=classes)

    def forward(self, x: Tensor) -> Tensor:
        return self._total([member(x) if torch.jit.is_tracing() else member.map(x) for member in self.members])

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        scores, costs = zip(*(member.map_measured(x) for member in self.members))
        return self._total(list(scores)), sum(costs, tally(self._own(), x))

    def _total(self, scores: list[Tensor]) -> Tensor:
        return (torch.stack(scores, dim=2) * self.gains).sum(dim=2)

    def _own(self) -> Ops:
        return Ops(mul=1, add=1) * (self.classes * len(self.members))

    def ops(self) -> Ops:
        return sum((member.ops() for member in self.members), self._own())


class Cascade(Branching):
    """The first member whose top score leads by at least its threshold answers; the last always does.

    Its scores are multiplied by its gain, which puts all members on one scale.
    """

    members: Any
    thresholds: Tensor
    gains: Tensor
    classes: int
    width = NARROW

    def __init__(self, members: list[Stage], thresholds: Tensor, gains: Tensor, classes: int) -> None:
        super().__init__(members=members, thresholds=thresholds, gains=gains, classes=classes)

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        scores, cost = x.new_zeros(len(x), self.classes), tally(Ops(mul=self.classes), x)
        rows = torch.arange(len(x), device=x.device)
        for i, member in enumerate(self.members):
            answer, spent = member.map_measured(x[rows])
            scores[rows] = answer * self.gains[i]
            cost[rows] += spent
            if i < len(self.thresholds):
                cost[rows] += tally(margin_test(self.classes), rows)
                rows = rows[margin(answer) < self.thresholds[i]]
            if not len(rows):
                break
        return scores, cost

    def settled(self, x: Tensor) -> list[int]:
        """How many of the rows each member answers."""
        counts: list[int] = []
        for member, threshold in zip(self.members, self.thresholds):
            passed = x[margin(member.map(x)) < threshold] if len(x) else x
            x, counts = passed, [*counts, len(x) - len(passed)]
        return [*counts, len(x)]

    def ops(self) -> Ops:
        own = margin_test(self.classes) * len(self.thresholds) + Ops(mul=self.classes)
        return sum((member.ops() for member in self.members), own)

    def describe(self) -> str:
        return f"Cascade of {len(self.members)}"
