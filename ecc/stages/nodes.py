"""Decision trees as flat arrays, and finding a row's leaves in them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ecc.cost import Ops
from ecc.stages.base import Stage
from ecc.stages.elementwise import BLANK, TINY

# What a node tests its value for. A blank fails every test, and so does a category that training did not see.
ABOVE, AT_MOST, EQUAL, AMONG = range(4)
WALKS_THAT_REPAY = 200_000  # of a row down a tree, after which loading the compiled loop is worth its time


class Nodes(Stage):
    """Node i goes to `branch[i, 1]` if x[feature[i]] passes its test, and otherwise to `branch[i, 0]`.

    A negative branch or root b is a leaf, which holds the number -1 - b. Without `test`, all test for being `ABOVE`
    their threshold. The threshold of an `AMONG` is the number s of a set of categories, which has a bit for each
    code in the bytes `sets[starts[s] : starts[s + 1]]`.
    """

    feature: Tensor
    threshold: Tensor
    branch: Tensor
    roots: Tensor
    test: Tensor | None
    sets: Tensor | None
    starts: Tensor | None

    def __init__(
        self,
        feature: Tensor,
        threshold: Tensor,
        branch: Tensor,
        roots: Tensor,
        test: Tensor | None = None,
        sets: Tensor | None = None,
        starts: Tensor | None = None,
    ) -> None:
        tests = {} if test is None else {"test": test, "sets": sets, "starts": starts}
        super().__init__(feature=feature, threshold=threshold, branch=branch, roots=roots, **tests)
        if test is None:
            self.test = self.sets = self.starts = None
        self._walks = 0  # of a row down a tree, so far
        self._tests: dict[torch.device, Tests] = {}

    def with_tests(self, blank_right: np.ndarray, set_of: np.ndarray, sets: Sequence[np.ndarray]) -> "Nodes":
        """Changes plain nodes so that some send a blank to the right, and some split on categories.

        Where `set_of` is not -1, the codes `sets[set_of]` go one way, and all other values go with the blanks.
        """
        on_categories = set_of >= 0
        if not blank_right.any() and not on_categories.any():
            return self
        numbers: dict[bytes, int] = {}  # of the different sets, by their bits
        set_tests = np.full(len(sets) + 1, EQUAL)
        set_thresholds = np.zeros(len(sets) + 1, dtype=np.float32)
        for i in np.unique(set_of[on_categories]):
            if len(codes := sets[i]) == 1:
                set_thresholds[i] = codes[0]
            else:
                bits = np.packbits(np.bincount(codes, minlength=1) > 0, bitorder="little").tobytes()
                set_tests[i] = AMONG
                set_thresholds[i] = numbers.setdefault(bits, len(numbers))
        branch = self.branch.cpu().numpy()
        arrays = {
            "test": np.where(on_categories, set_tests[set_of], np.where(blank_right, AT_MOST, ABOVE)),
            "threshold": np.where(on_categories, set_thresholds[set_of], self.threshold.cpu().numpy()),
            "branch": np.where(blank_right[:, None], branch[:, ::-1], branch),
        }
        if numbers:
            arrays |= {"sets": np.array([*b"".join(numbers)]), "starts": np.cumsum([0, *map(len, numbers)])}
        return self.replace(**{name: torch.from_numpy(array).to(self.roots.device) for name, array in arrays.items()})

    @property
    def numeric(self) -> Tensor:
        """Tells for each node whether it compares numbers, and not categories."""
        return torch.ones_like(self.feature, dtype=torch.bool) if self.test is None else self.test < EQUAL

    def tests(self) -> "Tests":
        if self.roots.device not in self._tests:
            self._tests[self.roots.device] = Tests.of(self)
        return self._tests[self.roots.device]

    def passes(self, values: Tensor, node: Tensor) -> Tensor:
        """Tells whether each value passes its node's test. `node` broadcasts over `values`."""
        return values > self.threshold.take(node) if self.test is None else self.tests()(values, node)

    def walk(self, x: Tensor, trees: slice) -> tuple[Tensor, Tensor]:
        """Returns each row's leaf in each of these trees, and the number of comparisons on the way."""
        self._walks += len(x) * len(self.roots[trees])
        if self._walks < WALKS_THAT_REPAY or not len(self.feature):
            return self.step_by_step(x, trees)
        return self.in_one_loop(x, trees)

    def in_one_loop(self, x: Tensor, trees: slice) -> tuple[Tensor, Tensor]:
        """Does what `walk` does, in a compiled loop on the host."""
        from ecc.stages.walking import leaves_and_depths  # numba is slow to import

        tests = self.tests()
        tensors = (
            x.float(),
            self.roots[trees],
            self.feature,
            self.branch,
            tests.low,
            tests.high,
            tests.members,
            tests.row,
        )
        leaves, depths = leaves_and_depths(*(tensor.detach().cpu().contiguous().numpy() for tensor in tensors))
        return torch.from_numpy(leaves).T.to(x.device), torch.from_numpy(depths).T.to(x.device)

    def step_by_step(self, x: Tensor, trees: slice) -> tuple[Tensor, Tensor]:
        """Does what `walk` does, level by level and with nothing to load."""
        leaves = self.roots[trees].repeat(len(x))
        depths = torch.zeros_like(leaves)
        for depth, (place, _, node) in enumerate(self._steps(x, leaves.clone()), start=1):
            leaves.index_copy_(0, place, node)
            depths.index_fill_(0, place, depth)
        return (-1 - leaves).view(len(x), -1), depths.view(len(x), -1)

    def columns_read(self, x: Tensor, first: int, walked: Tensor) -> Tensor:
        """Masks the values of `x` that are tested when each row walks so many trees, from the `first` on."""
        roots = self.roots[first : first + int(walked.max())]
        unwalked = torch.arange(len(roots), device=x.device) >= walked[:, None]
        read = torch.zeros(x.numel(), dtype=torch.bool, device=x.device)
        for _, cell, _ in self._steps(x, torch.where(unwalked, -1, roots).flatten()):
            read.index_fill_(0, cell, True)
        return read.view(x.shape)

    def visits(self, x: Tensor, trees: Tensor) -> tuple[Tensor, Tensor]:
        """Gives the cell of `x` and the node of each test that its rows meet in these trees."""
        at = self.roots[trees].repeat(len(x))
        cells = [at[:0]]
        nodes = [at[:0]]
        for place, cell, following in self._steps(x, at.clone()):
            cells.append(cell)
            nodes.append(at[place])
            at[place] = following
        return torch.cat(cells), torch.cat(nodes)

    def _steps(self, x: Tensor, roots: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Yields for each level the places in `roots` (rows × trees) that go on, their cells and their next nodes."""
        place = (roots >= 0).nonzero()[:, 0]
        node = roots[place]
        trees = max(len(roots) // len(x), 1)
        row_start = place // trees * x.shape[1]
        values = x.reshape(-1)
        branch = self.branch.view(-1)
        while len(place):
            cell = self.feature.index_select(0, node).add_(row_start)
            node = branch.index_select(0, 2 * node + self.passes(values.index_select(0, cell), node))
            yield place, cell, node
            going = (node >= 0).nonzero()[:, 0]
            if len(going) < len(place):
                place, node, row_start = (by_walk.index_select(0, going) for by_walk in (place, node, row_start))

    def depths(self) -> Tensor:
        """Returns the length of each tree's longest path."""
        depths = torch.zeros_like(self.roots)
        node = self.roots
        tree = torch.arange(len(self.roots), device=self.roots.device)
        depth = 0
        while len(node):
            depths.index_fill_(0, tree, depth)
            inner = node >= 0
            node = self.branch[node[inner]].flatten()
            tree = tree[inner].repeat_interleave(2)
            depth += 1
        return depths

    def ops(self) -> Ops:
        return Ops(cmp=int(self.depths().sum()))


@dataclass(frozen=True)
class Tests:
    """Every kind of test in one form, for batches: a value passes if it is above `low`, at most `high`, and a member.

    `members` has a row for each set, with a column for each code, and a last row for the nodes that have no set.
    """

    low: Tensor
    high: Tensor
    members: Tensor
    row: Tensor  # where each node's row starts in the flattened `members`

    @classmethod
    def of(cls, nodes: Nodes) -> "Tests":
        sets = [] if nodes.sets is None or nodes.starts is None else nodes.sets.split(nodes.starts.diff().tolist())
        n_codes = 8 * max(map(len, sets), default=1)
        members = np.zeros((len(sets) + 1, n_codes), dtype=bool)
        for row, packed in zip(members, sets):
            row[: 8 * len(packed)] = np.unpackbits(packed.cpu().numpy().astype(np.uint8), bitorder="little")
        members[-1] = True

        test = np.full(len(nodes.feature), ABOVE) if nodes.test is None else nodes.test.cpu().numpy()
        limit = nodes.threshold.float().cpu().numpy()
        least = -math.inf if nodes.threshold.is_floating_point() else BLANK
        code = np.where(test == EQUAL, limit, 0)
        just_under = np.minimum(np.nextafter(code, np.float32(-math.inf)), code - np.float32(TINY))
        low = np.select([test == ABOVE, test == AT_MOST], [limit, np.float32(least)], just_under)
        high = np.select([test == ABOVE, test == AMONG], [np.float32(math.inf), np.float32(n_codes - 1)], limit)
        row_start = np.where(test == AMONG, limit, len(sets)).astype(np.int64) * n_codes
        return cls(*(torch.from_numpy(array).to(nodes.roots.device) for array in (low, high, members, row_start)))

    def __call__(self, values: Tensor, node: Tensor) -> Tensor:
        values = values.float()
        passed = (values > self.low.take(node)) & (values <= self.high.take(node))
        if len(self.members) == 1:
            return passed
        code = values.nan_to_num().clamp_(0, self.members.shape[1] - 1).long()
        return passed & self.members.take(code.add_(self.row.take(node)))
