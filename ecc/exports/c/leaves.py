"""C that finds the leaves of trees: as nested ifs, from tables one tree at a time, or from tables many at once."""

import torch
from torch import Tensor

from ecc.exports.c.text import block, literals, snippet
from ecc.exports.c.writer import CType, Writer
from ecc.stages.elementwise import BLANK
from ecc.stages.nodes import ABOVE, AMONG, AT_MOST, EQUAL, Nodes

WALKED = 64  # the most trees walked together


def by_branches(c: Writer, nodes: Nodes, kind: CType) -> list[str]:
    """Adds a function of nested ifs for each tree, and returns the calls that give their leaves."""
    features = nodes.feature.tolist()
    children = nodes.branch.tolist()
    thresholds = nodes.threshold.tolist()
    threshold_literals = literals(nodes.threshold.cpu().numpy())
    tests = [ABOVE] * len(features) if nodes.test is None else nodes.test.tolist()
    expressions = _test_expressions(c, nodes, kind)
    least, most = kind.range

    def as_ifs(node: int) -> str:
        if node < 0:
            return f"return {_leaf_number(node)};"
        left, right = map(as_ifs, children[node])
        value = c.cell("x", features[node])
        condition = expressions[tests[node]].format(value=value, limit=threshold_literals[node])
        # Compilers warn of a comparison that the type decides.
        if kind != CType.FLOAT and tests[node] in (ABOVE, AT_MOST) and not least <= thresholds[node] < most:
            if tests[node] == ABOVE:
                return right if thresholds[node] < least else left
            condition = f"{value} != {BLANK}"
        return block(f"if ({condition})", right) + "\n" + left

    calls = []
    for ifs in map(as_ifs, nodes.roots.tolist()):
        unused = "" if "if (" in ifs else "(void)x;"
        name = c.function("tree", "One tree's leaf.", f"long {{}}(const {kind} *x)", unused, ifs)
        calls.append(f"{name}(in)")
    return calls


def by_tables(c: Writer, nodes: Nodes, kind: CType) -> str:
    """Adds a function that gives one tree's leaf, and returns its name.

    Nodes and leaves are numbered within their tree, to fit a byte. The leaves' numbers come after the splits'.
    """
    children = nodes.branch.tolist()
    trees = [_breadth_first(root, children) for root in nodes.roots.tolist()]
    splits_by_tree = [[node for node in tree if node >= 0] for tree in trees]
    first_leaves = [min(_leaf_number(node) for node in tree if node < 0) for tree in trees]
    most_splits = max(1, *map(len, splits_by_tree))

    local_roots = []
    local_children = []
    for tree, splits, first_leaf in zip(trees, splits_by_tree, first_leaves):
        local = {node: most_splits + _leaf_number(node) - first_leaf for node in tree if node < 0}
        local |= {node: number for number, node in enumerate(splits)}
        local_roots.append(local[tree[0]])
        local_children += [[local[child] for child in children[node]] for node in splits]
    order = torch.tensor([node for splits in splits_by_tree for node in splits], dtype=torch.int64)
    left, right = torch.tensor(local_children, dtype=torch.int64).view(-1, 2).T
    first_splits = torch.tensor([0, *map(len, splits_by_tree[:-1])]).cumsum(dim=0)

    body = snippet(
        "leaf.c",
        passes=_test_from_tables(c, nodes, kind, order),
        left=c.table("left", left),
        right=c.table("right", right),
        first=c.each("first", first_splits, "tree"),
        root=c.each("root", torch.tensor(local_roots), "tree"),
        leaves=c.each("leaves", torch.tensor(first_leaves), "tree"),
        nodes=most_splits,
    )
    about = f"One tree's leaf. A child from {most_splits} up is a leaf."
    unused = "" if "[tree]" in body else "(void)tree;"
    return c.function("leaf", about, f"long {{}}(const {kind} *x, long tree)", unused, body)


def by_walking_together(c: Writer, nodes: Nodes, kind: CType) -> str:
    """Adds a function that finds the leaves of `count` trees from tree `first` on, and returns its name."""
    body = snippet(
        "walk.c",
        passes=_test_from_tables(c, nodes, kind, torch.arange(len(nodes.feature))),
        branch=c.table("branch", nodes.branch),
        roots=c.table("roots", nodes.roots),
        walked=WALKED,
    )
    about = "The leaves of some trees, a level of each in turn so that their reads overlap. A negative node is a leaf."
    signature = f"void {{}}(const {kind} *RESTRICT x, int first, int count, int32_t *RESTRICT leaf)"
    return c.function("walk", about, signature, body)


def _leaf_number(node: int) -> int:
    return -1 - node


def _breadth_first(root: int, children: list[list[int]]) -> list[int]:
    tree = [root]
    for node in tree:  # which grows meanwhile
        if node >= 0:
            tree += children[node]
    return tree


def _test_expressions(c: Writer, nodes: Nodes, kind: CType) -> dict[int, str]:
    """Returns an expression for each kind of test that the nodes have, with holes for the `value` and the `limit`."""
    expressions = {ABOVE: "{value} > {limit}", AT_MOST: "{value} <= {limit}", EQUAL: "{value} == {limit}"}
    if kind != CType.FLOAT:
        expressions[AT_MOST] += f" && {{value}} != {BLANK}"
    if nodes.sets is not None and nodes.starts is not None:
        body = snippet("among.c", sets=c.table("sets", nodes.sets), starts=c.table("starts", nodes.starts))
        among = c.function("among", "Whether a category is in a set.", f"int {{}}({kind} code, long set)", body)
        expressions[AMONG] = among + "({value}, (long){limit})"
    used = [ABOVE] if nodes.test is None else nodes.test.unique().tolist()
    return {test: expressions[test] for test in used}


def _test_from_tables(c: Writer, nodes: Nodes, kind: CType, order: Tensor) -> str:
    """Returns an expression for whether `x` passes the test of node `at`, with the nodes in this order."""
    value = c.cell("x", f"ROM({c.table('feature', nodes.feature[order])}[at])")
    limit = f"ROM({c.table('threshold', nodes.threshold[order])}[at])"
    if nodes.test is None:
        return f"{value} > {limit}"
    returns = {
        test: f"return {expression.format(value='value', limit='limit')};"
        for test, expression in _test_expressions(c, nodes, kind).items()
    }
    *earlier, last = returns
    choices = [f"if (test == {test}) {returns[test]}" for test in earlier] or ["(void)test;"]
    signature = f"int {{}}({kind} value, {kind.wide} limit, int test)"
    passes = c.function("passes", "A node's test.", signature, *choices, returns[last])
    return f"{passes}({value}, {limit}, {c.each('test', nodes.test[order], 'at')})"
