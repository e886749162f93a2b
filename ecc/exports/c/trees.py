"""C for trees, in one of two layouts: `branches` are quick, and `tables` are small."""

import torch

from ecc.exports.c.searches import margin
from ecc.exports.c.text import block, loop, snippet, words
from ecc.exports.c.writer import Kind, Routine, Row, Writer
from ecc.stages import Forest, Trees
from ecc.stages.trees import Nodes

WALKED = 64  # the most trees walked together
FEW_NODES = 25_000  # more than this fit neither a small chip nor a large one's cache, and are walked together
DEEPEST = 100  # of nested ifs


def _as_branches(c: Writer, nodes: Nodes) -> bool:
    return c.layout != "tables" and len(nodes.feature) <= FEW_NODES and int(nodes.depths().max()) <= DEEPEST


def _branches(c: Writer, nodes: Nodes, kind: Kind) -> list[str]:
    """For each tree, a call that gives its leaf."""
    feature, branch, limits = nodes.feature.tolist(), nodes.branch.tolist(), nodes.threshold.tolist()
    threshold, (least, most) = words(nodes.threshold.cpu().numpy()), kind.range

    def as_ifs(node: int) -> str:
        if node < 0:
            return f"return {-1 - node};"
        left, right = map(as_ifs, branch[node])
        if kind != Kind.FLOAT and not least <= limits[node] < most:
            return right if limits[node] < least else left
        return block(f"if (x[{feature[node]}] > {threshold[node]})", right) + "\n" + left

    bodies = [("(void)x;" * ("x[" not in ifs), ifs) for ifs in map(as_ifs, nodes.roots.tolist())]
    return [c.function("tree", "One tree's leaf.", f"long {{}}(const {kind} *x)", *body) + "(in)" for body in bodies]


def _tables(c: Writer, nodes: Nodes, kind: Kind) -> str:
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
    columns = {"feature": nodes.feature[order], "threshold": nodes.threshold[order], "left": left, "right": right}
    firsts = torch.tensor([0, *map(len, inner[:-1])]).cumsum(dim=0)
    by_tree = {"first": firsts, "root": torch.tensor(roots), "leaves": torch.tensor(first_leaves)}
    holes = {name: c.table(name, values) for name, values in columns.items()}
    holes |= {name: c.each(name, values, "tree") for name, values in by_tree.items()}
    body = snippet("leaf.c", **holes, nodes=most)
    about = f"One tree's leaf. A child from {most} up is a leaf."
    return c.function(
        "leaf", about, f"long {{}}(const {kind} *x, long tree)", "(void)tree;" * ("[tree]" not in body), body
    )


def _walk(c: Writer, nodes: Nodes, kind: Kind) -> str:
    """A function that finds the leaves of `count` trees, from tree `first` on."""
    tables = {name: c.table(name, getattr(nodes, name)) for name in ("feature", "threshold", "branch", "roots")}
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
    elif len(nodes.feature) <= FEW_NODES:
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
    elif len(nodes.feature) <= FEW_NODES:
        one = f"{add}(out + {c.each('column', stage.column, 't')}, {_tables(c, nodes, row.kind)}(in, t));"
        test = block("if (t == next_test)", settled, f"next_test += {stride};") * bool(settled)
        body = [f"long next_test = {stride};" * bool(settled), loop("t", count, test, one)]
    else:
        names = {"walk": _walk(c, nodes, row.kind), "add": add, "column": c.table("column", stage.column)}
        body = [snippet("trees.c", **names, walked=WALKED, trees=count, stride=stride, settled=settled)]
    start = loop("k", out.size, f"out[k] = {c.each('bias', stage.bias, 'k')};")
    return c.routine("trees", f"The sum of up to {count} trees' leaves.", row, out, start, *body)
