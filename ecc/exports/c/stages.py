"""A C function for each stage. Register a new stage with `@emit.register`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import singledispatch
from itertools import accumulate
from typing import Any

from ecc import stages
from ecc.errors import EccError
from ecc.exports.c import elementwise, integer_elementwise, integer_products, memory, products, searches, trees
from ecc.exports.c.images import Layer, fused
from ecc.exports.c.signals import along_time, spectrogram, statistics
from ecc.exports.c.text import block, loop, words
from ecc.exports.c.writer import Routine, Row, Writer
from ecc.stages import Stage, integer
from ecc.stages.elementwise import MarkBlanks
from ecc.stages.reading import ON_DEMAND, columns_needed


@singledispatch
def emit(stage: Stage, c: Writer, row: Row) -> Routine:
    """Adds the function that does `stage` to a `row`."""
    raise EccError(f"The stage {type(stage).__name__} has no C form. docs/adding-a-model.md says how to give it one.")


_EMITTERS: dict[type, Callable[[Any, Writer, Row], Routine]] = {
    stages.Activation: elementwise.activation,
    stages.Aesa: searches.aesa,
    stages.Affine: products.affine,
    stages.Conv1d: along_time.convolution,
    stages.Distances: elementwise.distances,
    stages.Encode: elementwise.encode,
    stages.Forest: trees.forest,
    stages.Maxima: elementwise.maxima,
    stages.Neighbours: searches.neighbours,
    stages.Normalise: elementwise.normalise,
    stages.Pad1d: along_time.padding,
    stages.Pool1d: along_time.pooling,
    stages.Powers: elementwise.powers,
    stages.Scale: elementwise.scale,
    stages.Select: elementwise.select,
    stages.SparseAffine: products.sparse_affine,
    stages.Spectrogram: spectrogram.spectrogram,
    stages.Statistics: statistics.statistics,
    stages.SumSquares: elementwise.sum_squares,
    stages.Trees: trees.trees,
    MarkBlanks: integer_elementwise.mark_blanks,
    integer.Dequantise: integer_elementwise.dequantise,
    integer.Expand: integer_elementwise.expand,
    integer.IntDistances: integer_products.distances,
    integer.IntNeighbours: searches.neighbours,
    integer.IntNormalise: integer_elementwise.normalise,
    integer.IntPowers: integer_elementwise.powers,
    integer.Lookup: integer_elementwise.lookup,
    integer.Quantise: integer_elementwise.quantise,
    integer.Rescale: integer_elementwise.rescale,
}
for _kind, _emitter in _EMITTERS.items():
    emit.register(_kind, _emitter)


def scores(stage: Stage, c: Writer, row: Row) -> Routine:
    """The function for a whole classifier, which gives floats or 32-bit integers."""
    parts = list(stages.Chain([stage]).stages)
    routines = _fetched_routines(parts, c, row) if c.fetching else _routines(parts, c, row)
    last = routines[-1].out if routines else row
    return memory.in_turn(
        routines if last.kind == last.kind.wide else [*routines, memory.copy(c, last, last.kind.wide)], c, row
    )


def _fetched_routines(parts: Sequence[Stage], c: Writer, row: Row) -> list[Routine]:
    """The first fetches columns: as it needs them if it can, and otherwise all that can matter."""
    if parts and isinstance(parts[0], ON_DEMAND):
        first, parts = emit(parts[0], c, row), parts[1:]
    else:
        fetches = (f"out[{i}] = {c.cell('in', i)};" for i in columns_needed(parts, row.size))
        body = "(void)in;", loop("i", row.size, "out[i] = 0;"), *fetches
        first = c.routine("fetch", "The columns that the next stages read.", row, row, *body)
    c.fetching = False
    rest = _routines(parts, c, first.out)
    c.fetching = True
    return [first, *rest]


def _routines(parts: Sequence[Stage], c: Writer, row: Row) -> list[Routine]:
    """Convolutions and poolings wait, with their activations, until all that can be fused with them are known."""
    routines: list[Routine] = []
    layers: list[Layer] = []
    for part in parts:
        if layer := Layer.of(part, row.kind):
            layers.append(layer)
            row = layer.out
            continue
        with c.writing(part):
            routine = emit(part, c, row)
        if layers and routine.in_place:
            layers[-1] = replace(layers[-1], after=(*layers[-1].after, routine))
        else:
            routines += [*fused(layers, c, bool(routines)), routine]
            layers = []
        row = routine.out
    return routines + fused(layers, c, bool(routines))


@emit.register
def _integer_products(stage: integer.IntProducts, c: Writer, row: Row) -> Routine:
    emitter = along_time.convolution if isinstance(stage.layer, stages.Conv1d) else integer_products.affine
    return emitter(stage, c, row)


@emit.register
def _parallel(stage: stages.Parallel, c: Writer, row: Row) -> Routine:
    paths = [memory.in_turn(_routines(stages.Chain([path]).stages, c, row), c, row) for path in stage.paths]
    out, scratch = Row(stage.size, paths[0].out.kind), max(path.scratch for path in paths)
    if stage.side_by_side:
        starts = accumulate((path.out.size for path in paths), initial=0)
        calls = (path.call("in", f"out + {start}") for path, start in zip(paths, starts))
        return c.routine("join", "The paths' results, side by side.", row, out, *calls, scratch=scratch)
    body = [f"{out.kind} *other = {out.at(0)};", paths[0].call("in", "out")]
    for path in paths[1:]:
        body += [path.call("in", "other", out.bytes), loop("i", out.size, f"out[i] = ({out.kind})(out[i] + other[i]);")]
    return c.routine("skip", "The sum of the paths' results.", row, out, *body, scratch=out.bytes + scratch)


@emit.register
def _sum(stage: stages.Sum, c: Writer, row: Row) -> Routine:
    members = [scores(member, c, row) for member in stage.members]
    out = members[0].out
    body = [f"{out.kind} *scores = {out.at(0)};", loop("k", out.size, "out[k] = 0;")]
    for member, gain in zip(members, words(stage.gains.cpu().numpy())):
        body += [member.call("in", "scores", out.bytes), loop("k", out.size, f"out[k] += scores[k] * {gain};")]
    scratch = out.bytes + max(member.scratch for member in members)
    return c.routine("ensemble", "The members' weighted scores.", row, out, *body, scratch=scratch)


@emit.register
def _cascade(stage: stages.Cascade, c: Writer, row: Row) -> Routine:
    members, body = [scores(member, c, row) for member in stage.members], []
    out, leads = members[0].out, [*stage.thresholds.tolist(), None]
    for member, gain, lead in zip(members, words(stage.gains.cpu().numpy()), leads):
        answer = loop("k", out.size, f"out[k] *= {gain};")
        if lead is not None:
            answer = block(f"if ({searches.margin(c, out, lead)})", answer, "return;")
        body += [member.call("in", "out"), answer]
    scratch = max(member.scratch for member in members)
    return c.routine("cascade", "The first member that is sure enough answers.", row, out, *body, scratch=scratch)
