"""ONNX nodes for trees, in floats and in integers."""

from collections.abc import Callable

import numpy as np
import torch

from ecc.exports.onnx.graph import Graph
from ecc.exports.onnx.registry import nodes
from ecc.stages import Forest, Trees
from ecc.stages.nodes import Nodes


@nodes.register
def forest(stage: Forest, g: Graph, x: str) -> str:
    votes = g.one_hot(_leaves(stage.nodes, g, x), stage.classes)
    return _at_exit(g, votes, dict(enumerate(stage.needed())), len(stage.nodes.roots))


@nodes.register
def trees(stage: Trees, g: Graph, x: str) -> str:
    count = len(stage.column)
    classes = len(stage.bias)
    steps = g.Gather(g.table(stage.values), _leaves(stage.nodes, g, x))
    if stage.values.shape[1] < classes:
        steps = g.Mul(steps, g.one_hot(g.table(stage.column), classes))
    if stage.lead is None:
        return g.Add(g.ReduceSum(steps, [1], keepdims=0), stage.bias)
    start = torch.nn.functional.pad(stage.bias[None], (0, 0, 0, count - 1))
    leads = dict.fromkeys(range(stage.stride - 1, count, stage.stride), stage.lead)
    return _at_exit(g, g.Add(steps, g.table(start)), leads, count)


def _at_exit(g: Graph, steps: str, leads: dict[int, float], count: int) -> str:
    """Sums `steps` (rows × trees × classes) up to the first tree of `leads` where the margin reaches its lead."""
    leads = leads | {count - 1: 0}
    sums = g.Gather(g.CumSum(steps, 1), list(leads), axis=1)
    needed = np.array(list(leads.values()), dtype=np.int64 if g.integer else np.float32)
    settled = g.GreaterOrEqual(g.margin(sums), needed[:, None])
    return g.GatherND(sums, g.ArgMax(g.float(settled), axis=1, keepdims=0), batch_dims=1)


def _leaves(tree_nodes: Nodes, g: Graph, x: str) -> str:
    """Returns the leaves, as rows × trees. Every tree takes as many steps as the deepest, and stays at its leaf."""
    node = g.Expand(tree_nodes.roots[None], g.Shape(g.Slice(x, [0], [1], [1])))
    if len(tree_nodes.feature):
        x = g.float(x)  # an integer tree's inputs have 16 bits, so nothing is rounded
        feature = g.table(tree_nodes.feature)
        branch = g.table(tree_nodes.branch.flatten())
        passes = _test(tree_nodes, g)
        for _ in range(int(tree_nodes.depths().max())):
            at = g.Max(node, 0)
            right = passes(g.GatherElements(x, g.Gather(feature, at), axis=1), at)
            child = g.Gather(branch, g.Add(g.Mul(at, 2), g.long(right)))
            node = g.Where(g.Less(node, 0), node, child)
    return g.Sub(-1, node)


def _test(tree_nodes: Nodes, g: Graph) -> Callable[[str, str], str]:
    """Returns a function that does what `Nodes.passes` does."""
    if tree_nodes.test is None:
        threshold = g.constant(tree_nodes.threshold.float())
        return lambda values, at: g.Greater(values, g.Gather(threshold, at))
    tests = tree_nodes.tests()
    low, high, members, row = map(g.constant, (tests.low, tests.high, tests.members.flatten(), tests.row))

    def passes(values: str, at: str) -> str:
        between = g.And(g.Greater(values, g.Gather(low, at)), g.LessOrEqual(values, g.Gather(high, at)))
        code = g.long(g.Clip(g.Where(between, values, 0.0), 0.0, tests.members.shape[1] - 1.0))
        return g.And(between, g.Gather(members, g.Add(code, g.Gather(row, at))))

    return passes
