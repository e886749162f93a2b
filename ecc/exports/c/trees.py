"""C for trees, in one of two layouts: `branches` are quick, and `tables` are small."""

import torch
from torch import Tensor

from ecc.exports.c.searches import margin
from ecc.exports.c.text import block, loop, snippet, words
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages import Forest, Trees
from ecc.stages.elementwise import BLANK
from ecc.stages.nodes import ABOVE, AMONG, AT_MOST, EQUAL, Nodes

WALKED = 64  # the most trees walked together
FEW_NODES = 25_000  # more than this fit neither a small chip nor a large one's cache, and are walked together
DEEPEST = 100  # of nested ifs


def _as_branches(c: Writer, nodes: Nodes) -> bool:
    return c.layout != "tables" and len(nodes.feature) <= FEW_NODES and int(nodes.depths().max()) <= DEEPEST


def _tests(c: Writer, nodes: Nodes, kind: CType) -> dict[int, str]:
    """An expression for each kind of test that the nodes have, with holes for the `value` and the `limit`."""
    at_most = "{value} <= {limit}" + f" && {{value}} != {BLANK}" * (kind != CType.FLOAT)
    tests = {ABOVE: "{value} > {limit}", AT_MOST: at_most, EQUAL: "{value} == {limit}"}
    if nodes.sets is not None and nodes.starts is not None:
        body = snippet("among.c", sets=c.table("sets", nodes.sets), starts=c.table("starts", nodes.starts))
        among = c.function("among", "Whether a category is in a set.", f"int {{}}({kind} code, long set)", body)
        tests[AMONG] = among + "({value}, (long){limit})"
    return {test: tests[test] for test in ([ABOVE] if nodes.test is None else nodes.test.unique().tolist())}


def _test_from_tables(c: Writer, nodes: Nodes, kind: CType, order: Tensor) -> str:
    """An expression for whether `x` passes the test of node `at`, with the nodes in this order."""
    value = c.cell("x", f"ROM({c.table('feature', nodes.feature[order])}[at])")
    limit = f"ROM({c.table('threshold', nodes.threshold[order])}[at])"
    if nodes.test is None:
        return f"{value} > {limit}"
    *tests, (_, last) = (
        (test, own.format(value="value", limit="limit")) for test, own in _tests(c, nodes, kind).items()
    )
    body = (
        *(f"if (test == {test}) return {own};" for test, own in tests),
        "(void)test;" * (not tests),
        f"return {last};",
    )
    passes = c.function("passes", "A node's test.", f"int {{}}({kind} value, {kind.wide} limit, int test)", *body)
    return f"{passes}({value}, {limit}, {c.each('test', nodes.test[order], 'at')})"


def _branches(c: Writer, nodes: Nodes, kind: CType) -> list[str]:
    """For each tree, a call that gives its leaf."""
    feature, branch, limits = nodes.feature.tolist(), nodes.branch.tolist(), nodes.threshold.tolist()
    threshold, (least, most) = words(nodes.threshold.cpu().numpy()), kind.range
    tests, test = _tests(c, nodes, kind), [ABOVE] * len(feature) if nodes.test is None else nodes.test.tolist()

    def as_ifs(node: int) -> str:
        if node < 0:
            return f"return {-1 - node};"
        (left, right), value = map(as_ifs, branch[node]), c.cell("x", feature[node])
        condition = tests[test[node]].format(value=value, limit=threshold[node])
        if kind != CType.FLOAT and test[node] <= AT_MOST and not least <= limits[node] < most:
            if test[node] == ABOVE:
                return right if limits[node] < least else left
            condition = f"{value} != {BLANK}"  # compilers warn of a comparison that always holds
        return block(f"if ({condition})", right) + "\n" + left

    bodies = [("(void)x;" * ("if (" not in ifs), ifs) for ifs in map(as_ifs, nodes.roots.tolist())]
    return [c.function("tree", "One tree's leaf.", f"long {{}}(const {kind} *x)", *body) + "(in)" for body in bodies]


def _tables(c: Writer, nodes: Nodes, kind: CType) -> str:
    """A function that gives one tree's leaf. Nodes and leaves are numbered within their tree, to fit a byte."""
    branch, trees = nodes.branch.tolist(), [[root] for root in nodes.roots.tolist()]
    for tree in trees:
        for node in tree:
            tree += branch[node] if node >= 0 else []
    inner = [[node for node in tree if node >= 0] for tree in trees]
    first_leaves, most = [-1 - max(node for node in tree if node < 0) for tree in trees], max(1, *map(len, inner))
    roots, children = [], []
    for tree, own, first_leaf in zip(trees, inner, first_leaves):
        number = {node: most - 1 - node - first_leaf for node in tree} | {node: i for i, node in enumerate(own)}
        roots.append(number[tree[0]])
        children += [[number[child] for child in branch[node]] for node in own]
    order = torch.tensor([node for own in inner for node in own], dtype=torch.int64)
    left, right = torch.tensor(children, dtype=torch.int64).view(-1, 2).T
    firsts = torch.tensor([0, *map(len, inner[:-1])]).cumsum(dim=0)
    by_tree = {"first": firsts, "root": torch.tensor(roots), "leaves": torch.tensor(first_leaves)}
    holes = {"passes": _test_from_tables(c, nodes, kind, order)}
    holes |= {"left": c.table("left", left), "right": c.table("right", right)}
    holes |= {name: c.each(name, values, "tree") for name, values in by_tree.items()}
    body = snippet("leaf.c", **holes, nodes=most)
    about = f"One tree's leaf. A child from {most} up is a leaf."
    return c.function(
        "leaf", about, f"long {{}}(const {kind} *x, long tree)", "(void)tree;" * ("[tree]" not in body), body
    )


def _walk(c: Writer, nodes: Nodes, kind: CType) -> str:
    """A function that finds the leaves of `count` trees, from tree `first` on."""
    tables = {"passes": _test_from_tables(c, nodes, kind, torch.arange(len(nodes.feature)))}
    tables |= {name: c.table(name, getattr(nodes, name)) for name in ("branch", "roots")}
    about = "The leaves of some trees, a level of each in turn so that their reads overlap. A negative node is a leaf."
    signature = f"void {{}}(const {kind} *RESTRICT x, int first, int count, int32_t *RESTRICT leaf)"
    return c.function("walk", about, signature, snippet("walk.c", **tables, walked=WALKED))


def forest(stage: Forest, c: Writer, row: Row) -> Routine:
    c.helper(snippet("vote.c"))
    nodes, count, out = stage.nodes, len(stage.nodes.roots), Row(stage.classes, row.kind.wide)
    if _as_branches(c, nodes):
        steps = [f"vote(votes, &race, (int){call})" for call in _branches(c, nodes, row.kind)]
        exits = [f"if ({step} >= {lead}) break;" for step, lead in zip(steps, stage.needed())]
        lines = [exits[t] if lead <= t + 1 < count else f"{steps[t]};" for t, lead in enumerate(stage.needed())]
        body = block("do", *lines) + " while (0);"
    elif len(nodes.feature) <= FEW_NODES or c.fetching:
        lead = f"int lead = vote(votes, &race, (int){_tables(c, nodes, row.kind)}(in, t));"
        body = loop("t", count, lead, f"if (lead >= {min(stage.lead, count)} || lead >= {count} - t) break;")
    else:
        walk = _walk(c, nodes, row.kind)
        body = snippet("forest.c", walk=walk, walked=WALKED, trees=count, lead=min(stage.lead, count))
    about = f"Votes of up to {count} trees, until a class leads by {stage.lead} or cannot be caught."
    start = f"int votes[{out.size}];", "Race race;", "race.leader = race.top = race.second = 0;"
    none, result = (loop("k", out.size, line) for line in ("votes[k] = 0;", f"out[k] = ({out.kind})votes[k];"))
    return c.routine("forest", about, row, out, *start, none, body, result)


def trees(stage: Trees, c: Writer, row: Row) -> Routine:
    nodes, count, size = stage.nodes, len(stage.nodes.roots), stage.values.shape[1]
    out, stride = Row(len(stage.bias), row.kind.wide), count if stage.lead is None else stage.stride
    adding = loop("k", size, f"scores[k] += ROM({c.table('values', stage.values)}[leaf * {size} + k]);")
    add = c.function("add", "Adds a leaf's values.", f"void {{}}({out.kind} *RESTRICT scores, long leaf)", adding)
    settled = "" if stage.lead is None or stride >= count else f"if ({margin(c, out, stage.lead)}) return;"
    if _as_branches(c, nodes):
        body = []
        for t, (call, column) in enumerate(zip(_branches(c, nodes, row.kind), stage.column.tolist())):
            body += [settled * (t > 0 and t % stride == 0), f"{add}(out + {column}, {call});"]
    elif len(nodes.feature) <= FEW_NODES or c.fetching:
        one = f"{add}(out + {c.each('column', stage.column, 't')}, {_tables(c, nodes, row.kind)}(in, t));"
        test = block("if (t == next_test)", settled, f"next_test += {stride};") * bool(settled)
        body = [f"long next_test = {stride};" * bool(settled), loop("t", count, test, one)]
    else:
        names = {"walk": _walk(c, nodes, row.kind), "add": add, "column": c.table("column", stage.column)}
        body = [snippet("trees.c", **names, walked=WALKED, trees=count, stride=stride, settled=settled)]
    start = loop("k", out.size, f"out[k] = {c.each('bias', stage.bias, 'k')};")
    return c.routine("trees", f"The sum of up to {count} trees' leaves.", row, out, start, *body)
