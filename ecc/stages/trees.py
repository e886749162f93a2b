"""Decision trees that stop early once the answer is settled."""

import math

import torch
from torch import Tensor

from ecc.cost import Ops
from ecc.stages.base import ADD, CMP, Branching, Stage, tally
from ecc.stages.combine import margin, margin_test
from ecc.stages.paths import MOST_LEAVES, Paths, paths_from


class Nodes(Stage):
    """Trees in flat arrays. Node i goes to `branch[i, 1]` if x[feature[i]] > threshold[i], else `branch[i, 0]`.

    A negative branch or root b is a leaf, which holds the number -1 - b.
    """

    feature: Tensor
    threshold: Tensor
    branch: Tensor
    roots: Tensor

    def __init__(self, feature: Tensor, threshold: Tensor, branch: Tensor, roots: Tensor) -> None:
        super().__init__(feature=feature, threshold=threshold, branch=branch, roots=roots)
        self._paths: dict[torch.device, Paths | None] = {}

    def walk(self, x: Tensor, trees: slice) -> tuple[Tensor, Tensor]:
        """Each row's leaf in each of these trees, and the comparisons on the way."""
        if x.device not in self._paths:
            self._paths[x.device] = self._small_trees()
        paths = self._paths[x.device]
        return paths(x.float(), trees) if paths else self._step_by_step(x, self.roots[trees])

    def _small_trees(self) -> Paths | None:
        if not 0 < len(self.feature) < MOST_LEAVES * len(self.roots) or int(self.depths().max()) >= MOST_LEAVES:
            return None
        branch = self.branch.tolist()
        trees = [list(paths_from(root, branch, {})) for root in self.roots.tolist()]
        return Paths(trees, self.feature, self.threshold.float()) if max(map(len, trees)) <= MOST_LEAVES else None

    def _step_by_step(self, x: Tensor, roots: Tensor) -> tuple[Tensor, Tensor]:
        leaves = roots.repeat(len(x))
        depths = torch.zeros_like(leaves)
        place = (leaves >= 0).nonzero()[:, 0]
        node, start = leaves[place], place // len(roots) * x.shape[1]
        values, branch, depth = x.reshape(-1), self.branch.view(-1), 0
        while len(place):
            depth += 1
            read = values.index_select(0, self.feature.index_select(0, node).add_(start))
            node = branch.index_select(0, 2 * node + (read > self.threshold.index_select(0, node)))
            leaves.index_copy_(0, place, node)
            depths.index_fill_(0, place, depth)
            going = (node >= 0).nonzero()[:, 0]
            if len(going) < len(place):
                place, node, start = (own.index_select(0, going) for own in (place, node, start))
        return (-1 - leaves).view(len(x), -1), depths.view(len(x), -1)

    def depths(self) -> Tensor:
        """Each tree's longest path."""
        depths = torch.zeros_like(self.roots)
        node, tree, depth = self.roots, torch.arange(len(self.roots), device=self.roots.device), 0
        while len(node):
            depths.index_fill_(0, tree, depth)
            inner = node >= 0
            node, tree, depth = self.branch[node[inner]].flatten(), tree[inner].repeat_interleave(2), depth + 1
        return depths

    def ops(self) -> Ops:
        return Ops(cmp=int(self.depths().sum()))


class _Walker(Branching):
    width = 64
    nodes: Nodes

    def describe(self) -> str:
        return f"{type(self).__name__} of {len(self.nodes.roots)}, {len(self.nodes.feature):,} nodes"


class Forest(_Walker):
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
        """The lead that ends the walk after each tree."""
        trees = len(self.nodes.roots)
        return [min(self.lead, trees - tree) for tree in range(trees)]

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x, needed = x.flatten(1), self.needed()
        scores, cost = x.new_zeros(len(x), self.classes), tally(Ops(), x)
        rows = torch.arange(len(x), device=x.device)
        leader = torch.zeros_like(rows)
        for first in range(0, len(needed), 8):
            leaves, depths = self.nodes.walk(x[rows], slice(first, first + 8))
            votes, spent, going = scores[rows], cost[rows], torch.ones_like(rows, dtype=torch.bool)
            for tree, (vote, depth) in enumerate(zip(leaves.T, depths.T), start=first):
                tested = tree < len(needed) - 1
                votes.scatter_add_(1, vote[:, None], going[:, None].to(votes.dtype))
                spent[:, ADD] += going * (1 + tested)
                spent[:, CMP] += going * (depth + tested * (2 + 2 * (vote != leader)))
                ahead = votes.gather(1, vote[:, None]) > votes.gather(1, leader[:, None])
                leader = torch.where(ahead[:, 0], vote, leader)
                going &= margin(votes) < needed[tree]
            scores[rows], cost[rows] = votes, spent
            rows, leader = rows[going], leader[going]
            if not len(rows):
                break
        return scores, cost

    def ops(self) -> Ops:
        trees = len(self.nodes.roots)
        return self.nodes.ops() + Ops(add=trees) + Ops(add=1, cmp=4) * (trees - 1)


class Trees(_Walker):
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

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x, trees, size = x.flatten(1), len(self.nodes.roots), self.values.shape[1]
        scores, cost = self.bias.repeat(len(x), 1), tally(Ops(), x)
        rows, columns = torch.arange(len(x), device=x.device), self.column.tolist()
        stride = 64 if self.lead is None else self.stride
        for first in range(0, trees, stride):
            leaves, depths = self.nodes.walk(x[rows], slice(first, first + stride))
            sums, spent = scores[rows], tally(Ops(add=size * leaves.shape[1]), rows)
            for column, leaf in zip(columns[first:], leaves.T):
                sums[:, column : column + size] += self.values.index_select(0, leaf)
            spent[:, CMP] += depths.sum(dim=1)
            scores[rows] = sums
            cost[rows] += spent
            if self.lead is not None and first + stride < trees:
                cost[rows] += tally(margin_test(len(self.bias)), rows)
                rows = rows[margin(sums) < self.lead]
                if not len(rows):
                    break
        return scores, cost

    def ops(self) -> Ops:
        trees = len(self.nodes.roots)
        tests = 0 if self.lead is None else math.ceil(trees / self.stride) - 1
        return self.nodes.ops() + Ops(add=trees * self.values.shape[1]) + margin_test(len(self.bias)) * tests
