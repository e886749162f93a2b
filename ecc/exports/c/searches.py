"""C for the stages that search or stop early: trees and nearest neighbours."""

from ecc.errors import require
from ecc.exports.c import products
from ecc.exports.c.writer import Writer, block, floats, literal, loop
from ecc.stages import Aesa, Forest, Neighbours, Trees
from ecc.stages.trees import Nodes

WALKED = 64  # the most trees walked together
INLINED_NODES = 25_000  # up to this many, trees are written out as ifs, which are quicker while they fit the cache
AESA_ROWS = 20_000  # beyond this its table outgrows what linkers allow for static data

MARGIN = """/* How far the top score leads. */
static float margin(const float *scores, int classes)
{
    float top = -INFINITY, second = -INFINITY;
    for (int k = 0; k < classes; k++) {
        float lower = scores[k] < top ? scores[k] : top;
        top = scores[k] > top ? scores[k] : top;
        second = lower > second ? lower : second;
    }
    return top - second;
}"""

VOTE = """typedef struct { int leader, top, second; } Race;

/* Counts a vote for class k, and returns the leader's lead. */
static int vote(int *votes, Race *race, int32_t k)
{
    int now = ++votes[k];
    if (k == race->leader) {
        race->top = now;
    } else {
        if (now > race->second) race->second = now;
        if (race->second > race->top) {
            race->second = race->top;
            race->top = now;
            race->leader = (int)k;
        }
    }
    return race->top - race->second;
}"""

INSERT = """/* Sorts a candidate into the k nearest, in place of the last. Of equals, the earlier comes first. */
static void insert(float *nearest, long *which, int k, float distance, long index)
{
    for (k--; k > 0 && (distance < nearest[k - 1] || (distance == nearest[k - 1] && index < which[k - 1])); k--) {
        nearest[k] = nearest[k - 1];
        which[k] = which[k - 1];
    }
    nearest[k] = distance;
    which[k] = index;
}"""


def _inlined(c: Writer, nodes: Nodes) -> list[str] | None:
    """For each tree, a call that gives its leaf. None if the trees are too large to write out."""
    if len(nodes.feature) > INLINED_NODES or int(nodes.depths().max()) > 100:
        return None
    feature, branch, threshold = nodes.feature.tolist(), nodes.branch.tolist(), floats(nodes.threshold.cpu().numpy())

    def spell(node: int) -> str:
        if node < 0:
            return f"return {-1 - node};"
        left, right = map(spell, branch[node])
        return block(f"if (x[{feature[node]}] > {threshold[node]})", right) + "\n" + left

    signature = "int32_t {}(const float *x)"
    bodies = [("(void)x;" * (root < 0), spell(root)) for root in nodes.roots.tolist()]
    return [c.function("tree", "One tree's leaf.", *body, signature=signature) + "(in)" for body in bodies]


def _walk(c: Writer, nodes: Nodes) -> str:
    """A function that finds the leaves of `count` trees, from tree `first` on."""
    signature = "void {}(const float *restrict x, int first, int count, int32_t *restrict leaf)"
    tables = {name: c.table(name, getattr(nodes, name)) for name in ("feature", "threshold", "branch", "roots")}
    return c.function(
        "walk",
        "The leaves of some trees, a level of each in turn so that their reads overlap. A negative node is a leaf.",
        f"int32_t node[{WALKED}];",
        f"int tree[{WALKED}], walking = 0;",
        block(
            "for (int t = 0; t < count; t++)",
            f"int32_t root = {tables['roots']}[first + t];",
            "leaf[t] = -1 - root;",
            "node[walking] = root;",
            "tree[walking] = t;",
            "walking += root >= 0;",
        ),
        block(
            "while (walking)",
            "int kept = 0;",
            block(
                "for (int i = 0; i < walking; i++)",
                "int32_t at = node[i];",
                "int t = tree[i];",
                "at = {branch}[2 * at + (x[{feature}[at]] > {threshold}[at])];".format(**tables),
                "leaf[t] = -1 - at;",
                "node[kept] = at;",
                "tree[kept] = t;",
                "kept += at >= 0;",
            ),
            "walking = kept;",
        ),
        signature=signature,
    )


def forest(c: Writer, stage: Forest) -> str:
    c.helper(VOTE)
    count = len(stage.nodes.roots)
    if calls := _inlined(c, stage.nodes):
        steps = [f"vote(votes, &race, {call})" for call in calls]
        exits = [f"if ({step} >= {lead}) break;" for step, lead in zip(steps, stage.needed())]
        lines = [exits[t] if lead <= t + 1 < count else f"{steps[t]};" for t, lead in enumerate(stage.needed())]
        body = [block("do", *lines) + " while (0);"]
    else:
        body = [
            f"int32_t leaf[{WALKED}];",
            block(
                f"for (int lead = 0, left = {count}, count; "
                f"lead < {stage.lead} && lead <= left && left; left -= count)",
                "/* No exit can come before this many more trees. */",
                "count = (left + 2 - lead) / 2;",
                f"if (count > {stage.lead} - lead) count = {stage.lead} - lead;",
                f"if (count > {WALKED}) count = {WALKED};",
                f"{_walk(c, stage.nodes)}(in, {count} - left, count, leaf);",
                loop("t", "count", "lead = vote(votes, &race, leaf[t]);"),
            ),
        ]
    return c.function(
        "forest",
        f"Votes of up to {count} trees, until a class leads by {stage.lead} or cannot be caught.",
        f"int votes[{stage.classes}] = {{0}};",
        "Race race = {0, 0, 0};",
        *body,
        loop("k", stage.classes, "out[k] = (float)votes[k];"),
    )


def trees(c: Writer, stage: Trees) -> str:
    count, size, classes = len(stage.nodes.roots), stage.values.shape[1], len(stage.bias)
    values, stride = c.table("values", stage.values), count if stage.lead is None else stage.stride
    add = c.function(
        "add",
        "Adds a leaf's values to the scores.",
        loop("k", size, f"scores[k] += {values}[leaf * {size} + k];"),
        signature="void {}(float *restrict scores, int32_t leaf)",
    )
    settled = ""
    if stage.lead is not None and stride < count:
        c.helper(MARGIN)
        settled = f"if (margin(out, {classes}) >= {literal(stage.lead)}) return;"
    if calls := _inlined(c, stage.nodes):
        body = []
        for t, (call, column) in enumerate(zip(calls, stage.column.tolist())):
            body += [settled * (t > 0 and t % stride == 0), f"{add}(out + {column}, {call});"]
    else:
        body = [
            f"int32_t leaf[{WALKED}];",
            block(
                f"for (int first = 0, count; first < {count}; first += count)",
                f"count = {stride} - first % {stride};",
                f"if (count > {count} - first) count = {count} - first;",
                f"if (count > {WALKED}) count = {WALKED};",
                settled and block(f"if (first && first % {stride} == 0)", settled),
                f"{_walk(c, stage.nodes)}(in, first, count, leaf);",
                loop("t", "count", f"{add}(out + {c.table('column', stage.column)}[first + t], leaf[t]);"),
            ),
        ]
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
    c.uses_static, vectors, whole = True, c.table("vectors", stage.vectors), d - d % 16
    distance = c.function(
        "distance",
        "Euclidean distance.",
        "float part[16] = {0}, sum = 0;",
        loop("i", whole, loop("j", 16, "part[j] += (a[i + j] - b[i + j]) * (a[i + j] - b[i + j]);"), step=16)
        * bool(whole),
        loop("i", d, "sum += (a[i] - b[i]) * (a[i] - b[i]);", start=whole) * (d > whole),
        loop("j", 16, "sum += part[j];"),
        "return sqrtf(sum);",
        signature="float {}(const float *a, const float *b)",
    )
    return c.function(
        "aesa",
        f"Votes of the {k} nearest of {n} vectors, by k-AESA. The first call fills the table of distances.",
        f"static float table[{n}][{n}], bound[{n}];",
        f"static int32_t alive[{n}];",
        "static int ready;",
        f"long living = {n}, next = 0;",
        _shortlist(c, k),
        block(
            "if (!ready)",
            loop(
                "i",
                n,
                loop("j", "i", f"table[i][j] = table[j][i] = {distance}({vectors} + i * {d}, {vectors} + j * {d});"),
            ),
            "ready = 1;",
        ),
        loop("i", n, "alive[i] = (int32_t)i;", "bound[i] = 0;"),
        block(
            "while (living)",
            "long pivot = alive[next], kept = 0;",
            f"float found = {distance}(in, {vectors} + pivot * {d}), least = INFINITY, reach;",
            f"if (found < nearest[{k - 1}] || (found == nearest[{k - 1}] && pivot < which[{k - 1}])) "
            f"insert(nearest, which, {k}, found, pivot);",
            f"reach = nearest[{k - 1}] * {literal(stage.SLACK)};",
            loop(
                "i",
                "living",
                "float gap = fabsf(table[pivot][alive[i]] - found), lower = gap > bound[i] ? gap : bound[i];",
                "if (lower > reach || alive[i] == pivot) continue;",
                block("if (lower < least || !kept)", "least = lower;", "next = kept;"),
                "alive[kept] = alive[i];",
                "bound[kept++] = lower;",
            ),
            "living = kept;",
        ),
        _votes(c, stage),
    )
