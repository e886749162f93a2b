"""C for finding the nearest neighbours, and for the test of a score's lead."""

from ecc.errors import require
from ecc.exports.c import integer_products, products
from ecc.exports.c.text import literal, loop, snippet
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages import Aesa, Neighbours
from ecc.stages.integer import IntNeighbours

AESA_ROWS = 20_000  # beyond this its table outgrows what linkers allow for static data


def margin(c: Writer, scores: Row, lead: float) -> str:
    """A test of whether the top score in `out` leads by at least so much."""
    name, least = ("margin", literal(lead)) if scores.kind == CType.FLOAT else ("whole_margin", int(lead))
    c.helper(snippet("margin.c", name=name, kind=scores.kind))
    return f"{name}(out, {scores.size}) >= {least}"


def _shortlist(c: Writer, k: int, kind: CType) -> tuple[str, products.Store]:
    """Statements that start a list of the k nearest, and those that offer it a vector."""
    name, furthest = ("insert", "FLT_MAX") if kind == CType.FLOAT else ("whole_insert", 2**31 - 1)
    c.helper(snippet("insert.c", name=name, kind=kind))
    start = f"{kind} nearest[{k}];\nlong which[{k}];\n" + loop("i", k, f"nearest[i] = {furthest};", "which[i] = 0;")
    offer = f"if (distance < nearest[{k - 1}]) {name}(nearest, which, {k}, distance, {{}});"
    return start, lambda distance, index: f"{kind} distance = {distance};\n{offer.format(index)}"


def _votes(c: Writer, stage: Neighbours | IntNeighbours | Aesa) -> str:
    labels = c.table("labels", stage.labels)
    return loop("k", stage.classes, "out[k] = 0;") + "\n" + loop("i", stage.k, f"out[ROM({labels}[which[i]])] += 1;")


def neighbours(stage: Neighbours | IntNeighbours, c: Writer, row: Row) -> Routine:
    out = Row(stage.classes, row.kind.wide)
    start, offer = _shortlist(c, stage.k, out.kind)
    if isinstance(stage, IntNeighbours):
        search = integer_products.distance_sums(stage.distances, c, row, offer)
    else:
        finished = products.float_finish(c, stage.products)
        x = products.Inputs(row.kind)
        search = products.float_sums(c, stage.products.weight, x, lambda total, j: offer(finished(total, j), j))
    about = f"Votes of the {stage.k} nearest of {len(stage.labels)} vectors."
    return c.routine("neighbours", about, row, out, start, *search, _votes(c, stage))


def aesa(stage: Aesa, c: Writer, row: Row) -> Routine:
    (n, d), k = stage.vectors.shape, stage.k
    require(n <= AESA_ROWS, f"kaesa's table for {n:,} rows is too large for static C; the limit is {AESA_ROWS:,} rows.")
    c.static_bytes += 4 * (n * n + 2 * n + 1)
    vectors, signature = c.table("vectors", stage.vectors), "float {}(const float *a, const float *b)"
    c.tables[-1] = c.tables[-1].replace(" IN_ROM", "", 1)  # they are read through the same pointers as the input
    distance = c.function("distance", "Euclidean distance.", signature, snippet("distance.c", d=d))
    search = snippet("aesa.c", n=n, d=d, k=k, vectors=vectors, distance=distance, slack=literal(stage.SLACK))
    about = f"Votes of the {k} nearest of {n} vectors, by k-AESA. The first call fills the table of distances."
    start = _shortlist(c, k, row.kind)[0]
    return c.routine("aesa", about, row, Row(stage.classes, row.kind), start, search, _votes(c, stage))
