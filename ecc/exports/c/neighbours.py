"""C for finding the nearest neighbours."""

from ecc.errors import require
from ecc.exports.c.integer_products import distance_sums
from ecc.exports.c.products import Inputs, Store, float_finish, float_sums
from ecc.exports.c.registry import emit
from ecc.exports.c.text import literal, loop, snippet
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages import Aesa, Neighbours
from ecc.stages.integer import IntNeighbours

AESA_ROWS = 20_000  # beyond this its table outgrows what linkers allow for static data


@emit.register
def float_neighbours(stage: Neighbours, c: Writer, row: Row) -> Routine:
    start, offer = _shortlist(c, stage.k, CType.FLOAT)
    finished = float_finish(c, stage.products)
    search = float_sums(c, stage.products.weight, Inputs(row.kind), lambda total, j: offer(finished(total, j), j))
    return _voting(stage, c, row, [start, *search])


@emit.register
def integer_neighbours(stage: IntNeighbours, c: Writer, row: Row) -> Routine:
    start, offer = _shortlist(c, stage.k, CType.LONG)
    return _voting(stage, c, row, [start, *distance_sums(stage.distances, c, row, offer)])


@emit.register
def aesa(stage: Aesa, c: Writer, row: Row) -> Routine:
    n, d = stage.vectors.shape
    require(n <= AESA_ROWS, f"kaesa's table for {n:,} rows is too large for static C; the limit is {AESA_ROWS:,} rows.")
    c.static_bytes += 4 * (n * n + 2 * n + 1)  # what aesa.c declares
    vectors = c.table("vectors", stage.vectors)
    c.tables[-1] = c.tables[-1].replace(" IN_ROM", "", 1)  # they are read through the same pointers as the input
    signature = "float {}(const float *a, const float *b)"
    distance = c.function("distance", "Euclidean distance.", signature, snippet("distance.c", d=d))
    search = snippet("aesa.c", n=n, d=d, k=stage.k, vectors=vectors, distance=distance, slack=literal(stage.SLACK))
    about = f"Votes of the {stage.k} nearest of {n} vectors, by k-AESA. The first call fills the table of distances."
    start, _ = _shortlist(c, stage.k, row.kind)
    return c.routine("aesa", about, row, Row(stage.classes, row.kind), start, search, _count_votes(c, stage))


def _shortlist(c: Writer, k: int, kind: CType) -> tuple[str, Store]:
    """Returns statements that start a list of the k nearest, and a store that offers the list a vector."""
    insert = "insert" if kind == CType.FLOAT else "whole_insert"
    furthest = "FLT_MAX" if kind == CType.FLOAT else kind.range[1]
    c.helper(snippet("insert.c", name=insert, kind=kind))
    start = f"{kind} nearest[{k}];\nlong which[{k}];\n" + loop("i", k, f"nearest[i] = {furthest};", "which[i] = 0;")

    def offer(distance: str, index: str) -> str:
        return (
            f"{kind} distance = {distance};\n"
            f"if (distance < nearest[{k - 1}]) {insert}(nearest, which, {k}, distance, {index});"
        )

    return start, offer


def _voting(stage: Neighbours | IntNeighbours, c: Writer, row: Row, search: list[str]) -> Routine:
    about = f"Votes of the {stage.k} nearest of {len(stage.labels)} vectors."
    return c.routine("neighbours", about, row, Row(stage.classes, row.kind.wide), *search, _count_votes(c, stage))


def _count_votes(c: Writer, stage: Neighbours | IntNeighbours | Aesa) -> str:
    labels = c.table("labels", stage.labels)
    return loop("k", stage.classes, "out[k] = 0;") + "\n" + loop("i", stage.k, f"out[ROM({labels}[which[i]])] += 1;")
