"""C for forests and sums of trees, in one of two layouts: `branches` are quick, and `tables` are small."""

from ecc.exports.c import leaves
from ecc.exports.c.margin import leads_by
from ecc.exports.c.registry import emit
from ecc.exports.c.text import block, loop, snippet
from ecc.exports.c.writer import Routine, Row, Writer
from ecc.stages import Forest, Trees
from ecc.stages.nodes import Nodes

FEW_NODES = 25_000  # more than this fit neither a small chip nor a large one's cache, and are walked together
DEEPEST = 100  # of nested ifs


def _as_branches(c: Writer, nodes: Nodes) -> bool:
    return (
        c.layout not in ("tables", "small") and len(nodes.feature) <= FEW_NODES and int(nodes.depths().max()) <= DEEPEST
    )


def _tree_by_tree(c: Writer, nodes: Nodes) -> bool:
    return len(nodes.feature) <= FEW_NODES or c.fetching


@emit.register
def forest(stage: Forest, c: Writer, row: Row) -> Routine:
    c.helper(snippet("vote.c"))
    out = Row(stage.classes, row.kind.wide)
    return c.routine(
        "forest",
        f"Votes of up to {len(stage.nodes.roots)} trees, until a class leads by {stage.lead} or cannot be caught.",
        row,
        out,
        f"int votes[{out.size}];",
        "Race race;",
        "race.leader = race.top = race.second = 0;",
        loop("k", out.size, "votes[k] = 0;"),
        _voting(stage, c, row),
        loop("k", out.size, f"out[k] = ({out.kind})votes[k];"),
    )


def _voting(stage: Forest, c: Writer, row: Row) -> str:
    """Returns statements in which the trees vote until the race is settled."""
    nodes = stage.nodes
    count = len(nodes.roots)
    if _as_branches(c, nodes):
        lines = []
        for cast, (leaf, needed) in enumerate(zip(leaves.by_branches(c, nodes, row.kind), stage.needed()), start=1):
            vote = f"vote(votes, &race, (int){leaf})"
            can_stop = needed <= cast < count
            lines.append(f"if ({vote} >= {needed}) break;" if can_stop else f"{vote};")
        return block("do", *lines) + " while (0);"
    lead = min(stage.lead, count)
    if _tree_by_tree(c, nodes):
        vote = f"int lead = vote(votes, &race, (int){leaves.by_tables(c, nodes, row.kind)}(in, t));"
        return loop("t", count, vote, f"if (lead >= {lead} || lead >= {count} - t) break;")
    walk = leaves.by_walking_together(c, nodes, row.kind)
    return snippet("forest.c", walk=walk, walked=leaves.WALKED, trees=count, lead=lead)


@emit.register
def trees(stage: Trees, c: Writer, row: Row) -> Routine:
    out = Row(len(stage.bias), row.kind.wide)
    per_leaf = stage.values.shape[1]
    values = c.table("values", stage.values)
    add_body = loop("k", per_leaf, f"scores[k] += ROM({values}[leaf * {per_leaf} + k]);")
    add = c.function("add", "Adds a leaf's values.", f"void {{}}({out.kind} *RESTRICT scores, long leaf)", add_body)
    summing = _summing(stage, c, row, out, add)
    start = loop("k", out.size, f"out[k] = {c.each('bias', stage.bias, 'k')};")
    return c.routine("trees", f"The sum of up to {len(stage.nodes.roots)} trees' leaves.", row, out, start, *summing)


def _summing(stage: Trees, c: Writer, row: Row, out: Row, add: str) -> list[str]:
    """Returns statements that `add` each tree's leaf, and after every `stride` trees stop if a class leads enough."""
    nodes = stage.nodes
    count = len(nodes.roots)
    stride = count if stage.lead is None else stage.stride
    early_exit = "" if stage.lead is None or stride >= count else f"if ({leads_by(c, out, stage.lead)}) return;"
    if _as_branches(c, nodes):
        lines = []
        for added, (leaf, column) in enumerate(zip(leaves.by_branches(c, nodes, row.kind), stage.column.tolist())):
            if early_exit and added > 0 and added % stride == 0:
                lines.append(early_exit)
            lines.append(f"{add}(out + {column}, {leaf});")
        return lines
    if _tree_by_tree(c, nodes):
        column = c.each("column", stage.column, "t")
        add_leaf = f"{add}(out + {column}, {leaves.by_tables(c, nodes, row.kind)}(in, t));"
        if not early_exit:
            return [loop("t", count, add_leaf)]
        test = block("if (t == next_test)", early_exit, f"next_test += {stride};")
        return [f"long next_test = {stride};", loop("t", count, test, add_leaf)]
    names = {"walk": leaves.by_walking_together(c, nodes, row.kind), "column": c.table("column", stage.column)}
    return [snippet("trees.c", **names, add=add, walked=leaves.WALKED, trees=count, stride=stride, settled=early_exit)]
