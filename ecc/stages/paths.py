"""Finding the leaves of many small trees by matrix products, which is far quicker in torch than walking them."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from ecc.stages.hardware import block_rows

MOST_LEAVES = 32  # the work grows with the square of this
ROWS_THAT_REPAY = 1000  # walking so many rows step by step takes about as long as preparing the matrices
Path = dict[int, int]  # the nodes on the way to a leaf, each with 1 for a turn to the right and -1 for the left


def paths_from(node: int, branch: list[list[int]], path: Path) -> Iterator[tuple[int, Path]]:
    """Yields each leaf below `node` with its path, of which `path` is the start."""
    if node < 0:
        yield -1 - node, path
        return
    for child, turn in zip(branch[node], (-1, 1)):
        yield from paths_from(child, branch, {**path, node: turn})


class Paths:
    """Makes every test of a tree at once. A row is at the one leaf whose path agrees with them all."""

    def __init__(self, trees: list[list[tuple[int, Path]]], feature: Tensor) -> None:
        size = max(map(len, trees))  # every tree is padded to so many leaves and nodes
        nodes = []
        turns = []
        ends = []
        for leaves in trees:
            tree_nodes = list(dict.fromkeys(node for _, path in leaves for node in path))
            spare_nodes = [0] * (size - len(tree_nodes))
            # Spare leaves are number 0 at depth 0, so reaching them adds nothing.
            padded = leaves + [(0, {})] * (size - len(leaves))
            nodes.append(tree_nodes + spare_nodes)
            turns.append([[path.get(node, 0) for node in tree_nodes] + spare_nodes for _, path in padded])
            ends.append([(leaf, len(path)) for leaf, path in padded])
        self.nodes = torch.tensor(nodes).to(feature.device)
        self.feature = feature[self.nodes]
        self.turns = torch.tensor(turns).to(feature.device, torch.float32)  # trees × leaves × nodes
        self.right_turns = self.turns.clamp_min(0).sum(dim=2, keepdim=True)
        self.ends = torch.tensor(ends).to(self.turns).mT  # trees × (number, depth) × leaves

    def __call__(self, x: Tensor, trees: slice, passes: Callable[[Tensor, Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """Returns each row's leaf in each of these trees, and its depth."""
        feature = self.feature[trees]
        parts = []
        for block in x.split(block_rows(4 * feature.numel(), x.device)):
            values = block.T.contiguous().index_select(0, feature.flatten()).unflatten(0, feature.shape)
            passed = values.copy_(passes(values, self.nodes[trees, :, None]))
            reached = (self.turns[trees] @ passed).eq_(self.right_turns[trees])
            parts.append(self.ends[trees] @ reached)
        leaves, depths = torch.cat(parts, dim=2).long().unbind(1)
        return leaves.T, depths.T
