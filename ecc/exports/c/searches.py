"""C for the stages that search or stop early: trees and nearest neighbours."""

from pathlib import Path
from string import Template

from ecc.errors import require
from ecc.exports.c import products
from ecc.exports.c.writer import Writer, block, floats, literal, loop
from ecc.stages import Aesa, Forest, Neighbours, Trees
from ecc.stages.trees import Nodes

WALKED = 64  # the most trees walked together
INLINED_NODES = 25_000  # up to this many, trees are written out as ifs, which are quicker while they fit the cache
AESA_ROWS = 20_000  # beyond this its table outgrows what linkers allow for static data


def snippet(name: str, **holes: object) -> str:
    """A file of snippets/, with each $hole filled."""
    return Template((Path(__file__).with_name("snippets") / f"{name}.c").read_text()).substitute(holes).strip()


MARGIN, VOTE, INSERT = map(snippet, ("margin", "vote", "insert"))


def _inlined(c: Writer, nodes: Nodes) -> list[str] | None:
    """For each tree, a call that gives its leaf. None if the trees are too large to write out."""
    if len(nodes.feature) > INLINED_NODES or int(nodes.depths().max()) > 100:
        return None
    feature, branch, threshold = nodes.feature.tolist(), nodes.branch.tolist(), floats(nodes.threshold.cpu().numpy())

    def as_ifs(node: int) -> str:
        if node < 0:
            return f"return {-1 - node};"
        left, right = map(as_ifs, branch[node])
        return block(f"if (x[{feature[node]}] > {threshold[node]})", right) + "\n" + left

    signature = "int32_t {}(const float *x)"
    bodies = [("(void)x;" * (root < 0), as_ifs(root)) for root in nodes.roots.tolist()]
    return [c.function("tree", "One tree's leaf.", *body, signature=signature) + "(in)" for body in bodies]


def _walk(c: Writer, nodes: Nodes) -> str:
    """A function that finds the leaves of `count` trees, from tree `first` on."""
    tables = {name: c.table(name, getattr(nodes, name)) for name in ("feature", "threshold", "branch", "roots")}
    about = "The leaves of some trees, a level of each in turn so that their reads overlap. A negative node is a leaf."
    signature = "void {}(const float *restrict x, int first, int count, int32_t *restrict leaf)"
    return c.function("walk", about, snippet("walk", **tables, walked=WALKED), signature=signature)


def forest(c: Writer, stage: Forest) -> str:
    c.helper(VOTE)
    count = len(stage.nodes.roots)
    if calls := _inlined(c, stage.nodes):
        steps = [f"vote(votes, &race, {call})" for call in calls]
        exits = [f"if ({step} >= {lead}) break;" for step, lead in zip(steps, stage.needed())]
        lines = [exits[t] if lead <= t + 1 < count else f"{steps[t]};" for t, lead in enumerate(stage.needed())]
        body = block("do", *lines) + " while (0);"
    else:
        body = snippet("forest", walk=_walk(c, stage.nodes), walked=WALKED, trees=count, lead=stage.lead)
    about = f"Votes of up to {count} trees, until a class leads by {stage.lead} or cannot be caught."
    start = f"int votes[{stage.classes}] = {{0}};", "Race race = {0, 0, 0};"
    return c.function("forest", about, *start, body, loop("k", stage.classes, "out[k] = (float)votes[k];"))


def trees(c: Writer, stage: Trees) -> str:
    count, size, classes = len(stage.nodes.roots), stage.values.shape[1], len(stage.bias)
    values, stride = c.table("values", stage.values), count if stage.lead is None else stage.stride
    adding = loop("k", size, f"scores[k] += {values}[leaf * {size} + k];")
    add = c.function("add", "Adds a leaf's values.", adding, signature="void {}(float *restrict scores, int32_t leaf)")
    settled = ""
    if stage.lead is not None and stride < count:
        c.helper(MARGIN)
        settled = f"if (margin(out, {classes}) >= {literal(stage.lead)}) return;"
    if calls := _inlined(c, stage.nodes):
        body = []
        for t, (call, column) in enumerate(zip(calls, stage.column.tolist())):
            body += [settled * (t > 0 and t % stride == 0), f"{add}(out + {column}, {call});"]
    else:
        names = {"walk": _walk(c, stage.nodes), "add": add, "column": c.table("column", stage.column)}
        body = [snippet("trees", **names, walked=WALKED, trees=count, stride=stride, settled=settled)]
    start = loop("k", classes, f"out[k] = {c.table('bias', stage.bias)}[k];")
    return c.function("trees", f"The sum of up to {count} trees' leaves.", start, *body)


def _shortlist(c: Writer, k: int) -> str:
    c.helper(INSERT)
    return f"float nearest[{k}];\nlong which[{k}] = {{0}};\n" + loop("i", k, "nearest[i] = INFINITY;")


def _votes(c: Writer, stage: Neighbours | Aesa) -> str:
    labels = c.table("labels", stage.labels)
    return loop("k", stage.classes, "out[k] = 0;") + "\n" + loop("i", stage.k, f"out[{labels}[which[i]]] += 1;")


def neighbours(c: Writer, stage: Neighbours) -> str:
    n, k, multiply = len(stage.labels), stage.k, products.affine(c, stage.products)
    return c.function(
        "neighbours",
        f"Votes of the {k} nearest of {n} vectors.",
        c.buffer("distance", n),
        _shortlist(c, k),
        f"{multiply}(in, distance);",
        loop("i", n, f"if (distance[i] < nearest[{k - 1}]) insert(nearest, which, {k}, distance[i], i);"),
        _votes(c, stage),
    )


def aesa(c: Writer, stage: Aesa) -> str:
    (n, d), k = stage.vectors.shape, stage.k
    require(n <= AESA_ROWS, f"kaesa's table for {n:,} rows is too large for static C; the limit is {AESA_ROWS:,} rows.")
    c.uses_static = True
    vectors, signature = c.table("vectors", stage.vectors), "float {}(const float *a, const float *b)"
    distance = c.function("distance", "Euclidean distance.", snippet("distance", d=d), signature=signature)
    search = snippet("aesa", n=n, d=d, k=k, vectors=vectors, distance=distance, slack=literal(stage.SLACK))
    about = f"Votes of the {k} nearest of {n} vectors, by k-AESA. The first call fills the table of distances."
    return c.function("aesa", about, _shortlist(c, k), search, _votes(c, stage))
