"""Stages made of whole classifiers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ecc.cost import Ops
from ecc.stages.base import Branching, Chain, Stage, tally

# Each member takes the rows in blocks of its own size. In a kernel machine's small blocks, a forest would crawl.
NARROW = 64


def margin(scores: Tensor) -> Tensor:
    """Returns the lead of each row's top score over its second."""
    top = scores.topk(2, dim=1).values
    return top[:, 0] - top[:, 1]


def margin_test(classes: int) -> Ops:
    """Counts the work of finding the top two scores, subtracting them, and comparing with a threshold."""
    return Ops(add=1, cmp=2 * classes + 1)


class Combination(Stage):
    """A stage whose `members` are whole classifiers, which all take its input. Their `gains` put them on one scale."""

    members: Any
    gains: Tensor
    classes: int
    width = NARROW
    fetches_on_demand = True

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [self.classes]

    def member_stages(self) -> list[list[Stage]]:
        """Lists each member's stages in order."""
        return [list(Chain([member]).stages) for member in self.members]


class Sum(Combination):
    """The members' scores, each times its gain, added up."""

    def __init__(self, members: list[Stage], gains: Tensor, classes: int) -> None:
        super().__init__(members=members, gains=gains, classes=classes)

    def forward(self, x: Tensor) -> Tensor:
        return self._total([member(x) if torch.jit.is_tracing() else member.map(x) for member in self.members])

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        scores, costs = zip(*(member.map_measured(x) for member in self.members))
        return self._total(list(scores)), sum(costs, tally(self._total_ops(), x))

    def _total(self, scores: list[Tensor]) -> Tensor:
        return (torch.stack(scores, dim=2) * self.gains).sum(dim=2)

    def _total_ops(self) -> Ops:
        return Ops(mul=1, add=1) * (self.classes * len(self.members))

    def ops(self) -> Ops:
        return sum((member.ops() for member in self.members), self._total_ops())

    def cells_read(self, x: Tensor) -> Tensor:
        return torch.stack([Chain([member]).cells_read(x) for member in self.members]).any(dim=0)


class Cascade(Combination, Branching):
    """The first member whose top score leads by at least its threshold answers; the last always does.

    Its scores are multiplied by its gain, which puts all members on one scale.
    """

    thresholds: Tensor

    def __init__(self, members: list[Stage], thresholds: Tensor, gains: Tensor, classes: int) -> None:
        super().__init__(members=members, thresholds=thresholds, gains=gains, classes=classes)

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        scores = x.new_zeros(len(x), self.classes)
        cost = tally(Ops(mul=self.classes), x)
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
        """Counts the rows that each member answers."""
        counts = []
        for member, threshold in zip(self.members, self.thresholds):
            passed_on = x[margin(member.map(x)) < threshold] if len(x) else x
            counts.append(len(x) - len(passed_on))
            x = passed_on
        return [*counts, len(x)]

    def cells_read(self, x: Tensor) -> Tensor:
        read = torch.zeros_like(x, dtype=torch.bool)
        rows = torch.arange(len(x), device=x.device)
        for i, member in enumerate(self.members):
            if not len(rows):
                break
            read[rows] |= Chain([member]).cells_read(x[rows])
            if i < len(self.thresholds):
                rows = rows[margin(member.map(x[rows])) < self.thresholds[i]]
        return read

    def ops(self) -> Ops:
        deciding = margin_test(self.classes) * len(self.thresholds) + Ops(mul=self.classes)
        return sum((member.ops() for member in self.members), deciding)

    def describe(self) -> str:
        return f"Cascade of {len(self.members)}"
