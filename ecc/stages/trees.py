"""Decision trees that stop early once the answer is settled."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from ecc.cost import Ops
from ecc.stages.base import ADD, CMP, Branching, Stage, tally
from ecc.stages.combine import margin, margin_test
from ecc.stages.nodes import Nodes
from ecc.stages.saving import on_host

VOTES_AT_ONCE = 8  # trees of a forest that are walked before the settled rows are dropped
TREES_AT_ONCE = 64  # where no row stops early
READING_BLOCK = 2048  # rows whose columns are worked out at once, since each holds a place in every tree


class Walker(Branching):
    """Walks its trees in order, until a row's answer is settled. It does so on the host: its steps are tiny."""

    width = 64
    nodes: Nodes
    fetches_on_demand = True

    def walk(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the scores, a tally, and how many trees each row walked. It runs on the host."""
        raise NotImplementedError

    @property
    def hosted(self) -> Self:
        return self if self.nodes.roots.is_cpu else self._host_copy

    @cached_property
    def _host_copy(self) -> Self:
        return on_host(self)

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        scores, cost, _ = self.hosted.walk(x.cpu())
        return scores.to(x.device), cost.to(x.device)

    def inputs_read(self, size: int) -> list[int]:
        return self.nodes.feature.unique().tolist()

    def cells_read(self, x: Tensor) -> Tensor:
        masks = []
        for rows in x.cpu().split(READING_BLOCK):
            _, _, walked = self.hosted.walk(rows)
            masks.append(self.hosted.nodes.columns_read(rows, 0, walked))
        return torch.cat(masks).to(x.device)

    def on_inputs_read(self) -> tuple[Stage, Tensor] | None:
        read, places = self.nodes.feature.unique(return_inverse=True)
        return (self.replace(nodes=self.nodes.replace(feature=places)), read) if len(read) else None

    def describe(self) -> str:
        return f"{type(self).__name__} of {len(self.nodes.roots)}, {len(self.nodes.feature):,} nodes"


class Forest(Walker):
    """Each tree's leaf names a class and gives it a vote.

    The walk stops when a class leads by `lead` votes or by more than the trees that are left. Keeping the leader
    and the runner-up costs one comparison when the leader got the vote and three when another class did; the exit
    test is a subtraction and a comparison. The last tree needs neither.
    """

    classes: int
    lead: int

    def __init__(self, nodes: Nodes, classes: int, lead: int) -> None:
        super().__init__(nodes=nodes, classes=classes, lead=lead)

    def needed(self) -> list[int]:
        """Lists the lead that ends the walk after each tree."""
        trees = len(self.nodes.roots)
        return [min(self.lead, trees - tree) for tree in range(trees)]

    def walk(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = x.flatten(1)
        needed = self.needed()
        scores = x.new_zeros(len(x), self.classes)
        cost = tally(Ops(), x)
        rows = torch.arange(len(x), device=x.device)
        leader = torch.zeros_like(rows)
        for first in range(0, len(needed), VOTES_AT_ONCE):
            leaves, depths = self.nodes.walk(x[rows], slice(first, first + VOTES_AT_ONCE))
            votes = scores[rows]
            spent = cost[rows]
            going = torch.ones_like(rows, dtype=torch.bool)
            for tree, (vote, depth) in enumerate(zip(leaves.T, depths.T), start=first):
                votes.scatter_add_(1, vote[:, None], going[:, None].to(votes.dtype))
                is_last = tree == len(needed) - 1
                spent[:, ADD] += going * (1 if is_last else 2)
                spent[:, CMP] += going * (depth if is_last else depth + torch.where(vote == leader, 2, 4))
                ahead = votes.gather(1, vote[:, None]) > votes.gather(1, leader[:, None])
                leader = torch.where(ahead[:, 0], vote, leader)
                going &= margin(votes) < needed[tree]
            scores[rows] = votes
            cost[rows] = spent
            rows = rows[going]
            leader = leader[going]
            if not len(rows):
                break
        return scores, cost, scores.sum(dim=1).long()

    def ops(self) -> Ops:
        trees = len(self.nodes.roots)
        return self.nodes.ops() + Ops(add=trees) + Ops(add=1, cmp=4) * (trees - 1)

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [self.classes]


class Trees(Walker):
    """Each tree's leaf names a row of `values`, which is added to the scores from column `column[tree]` on.

    Scores start at `bias`. After every `stride` trees the walk stops if the top score leads by `lead`.
    """

    values: Tensor
    column: Tensor
    bias: Tensor
    stride: int
    lead: float | None

    def __init__(
        self, nodes: Nodes, values: Tensor, column: Tensor, bias: Tensor, stride: int = 1, lead: float | None = None
    ) -> None:
        super().__init__(nodes=nodes, values=values, column=column, bias=bias, stride=stride, lead=lead)

    def walk(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = x.flatten(1)
        trees = len(self.nodes.roots)
        size = self.values.shape[1]
        columns = self.column.tolist()
        scores = self.bias.repeat(len(x), 1)
        cost = tally(Ops(), x)
        rows = torch.arange(len(x), device=x.device)
        walked = torch.zeros_like(rows)
        stride = TREES_AT_ONCE if self.lead is None else self.stride
        for first in range(0, trees, stride):
            leaves, depths = self.nodes.walk(x[rows], slice(first, first + stride))
            sums = scores[rows]
            spent = tally(Ops(add=size * leaves.shape[1]), rows)
            for column, leaf in zip(columns[first:], leaves.T):
                sums[:, column : column + size] += self.values.index_select(0, leaf)
            spent[:, CMP] += depths.sum(dim=1)
            scores[rows] = sums
            cost[rows] += spent
            walked.index_fill_(0, rows, first + leaves.shape[1])
            if self.lead is not None and first + stride < trees:
                cost[rows] += tally(margin_test(len(self.bias)), rows)
                rows = rows[margin(sums) < self.lead]
                if not len(rows):
                    break
        return scores, cost, walked

    def ops(self) -> Ops:
        trees = len(self.nodes.roots)
        tests = 0 if self.lead is None else math.ceil(trees / self.stride) - 1
        return self.nodes.ops() + Ops(add=trees * self.values.shape[1]) + margin_test(len(self.bias)) * tests

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [len(self.bias)]
