"""C for chains of stages, and for the stages that hold chains. Register a new stage's C with `@emit.register`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

# Importing the modules that are not used here registers their stages.
from ecc.exports.c import (  # noqa: F401
    elementwise,
    guard,
    integer_elementwise,
    integer_products,
    memory,
    neighbours,
    threshold,
    trees,
)
from ecc.exports.c.image_layers import ImageLayer
from ecc.exports.c.images import fused
from ecc.exports.c.margin import leads_by
from ecc.exports.c.registry import emit
from ecc.exports.c.rescaling import integer_store, kind_after
from ecc.exports.c.signals import along_time, dilated, integer_statistics, spectrogram, statistics  # noqa: F401
from ecc.exports.c.text import block, literals, loop
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages import Cascade, Chain, Parallel, Stage, Sum
from ecc.stages.guard import Measurements
from ecc.stages.integer import IntAdd, IntProducts


def scores(classifier: Stage, c: Writer, row: Row, front: Routine | None = None) -> Routine:
    """Adds the function for a whole classifier, which gives floats or 32-bit integers. A `front` goes before it."""
    stages = list(Chain([classifier]).stages)
    if front:
        routines = [front, *_routines(stages, c, front.out)]
    else:
        routines = _fetching_routines(stages, c, row) if c.fetching else _routines(stages, c, row)
    out = routines[-1].out if routines else row
    if out.kind != out.kind.wide:
        routines.append(memory.copy(c, out, out.kind.wide))
    return memory.in_turn(routines, c, row)


def _fetching_routines(stages: list[Stage], c: Writer, row: Row) -> list[Routine]:
    """Adds routines of which the first fetches columns: as it needs them if it can, or else all that can matter."""
    if stages and stages[0].fetches_on_demand:
        first = emit(stages[0], c, row)
        stages = stages[1:]
    else:
        fetches = (f"out[{column}] = {c.cell('in', column)};" for column in Chain(stages).inputs_read(row.size))
        body = "(void)in;", loop("i", row.size, "out[i] = 0;"), *fetches
        first = c.routine("fetch", "The columns that the next stages read.", row, row, *body)
    c.fetching = False
    rest = _routines(stages, c, first.out)
    c.fetching = True
    return [first, *rest]


def _routines(stages: Sequence[Stage], c: Writer, row: Row) -> list[Routine]:
    """Adds the stages' routines, in order.

    Convolutions and poolings wait, with their activations, until all that can be fused with them are known.
    """
    routines: list[Routine] = []
    waiting: list[ImageLayer] = []
    for stage in stages:
        if layer := ImageLayer.of(stage, row.kind, c.fast):
            waiting.append(layer)
            row = layer.out
            continue
        with c.writing(stage):
            routine = emit(stage, c, row)
        if waiting and routine.in_place:
            waiting[-1] = replace(waiting[-1], after=(*waiting[-1].after, routine))
        else:
            routines += [*fused(waiting, c, first_in_arena=bool(routines)), routine]
            waiting = []
        row = routine.out
    return routines + fused(waiting, c, first_in_arena=bool(routines))


@emit.register
def _integer_products(stage: IntProducts, c: Writer, row: Row) -> Routine:
    """Writes a matrix product, or a convolution along time. One on images is fused, and does not come here."""
    if stage.inner_layer.window_geometry is None:
        return integer_products.affine(stage, c, row)
    return along_time.integer_convolution(stage, c, row)


@emit.register
def _parallel(stage: Parallel, c: Writer, row: Row) -> Routine:
    paths = [memory.in_turn(_routines(Chain([path]).stages, c, row), c, row) for path in stage.paths]
    out = Row(stage.size, paths[0].out.kind)
    scratch = max(path.scratch for path in paths)
    if stage.side_by_side:
        starts = accumulate((path.out.size for path in paths), initial=0)
        calls = (path.call("in", f"out + {start}") for path, start in zip(paths, starts))
        return c.routine("join", "The paths' results, side by side.", row, out, *calls, scratch=scratch)
    body = [f"{out.kind} *other = {out.at(0)};", paths[0].call("in", "out")]
    for path in paths[1:]:
        body.append(path.call("in", "other", out.bytes))
        body.append(loop("i", out.size, f"out[i] = ({out.kind})(out[i] + other[i]);"))
    return c.routine("skip", "The sum of the paths' results.", row, out, *body, scratch=out.bytes + scratch)


@emit.register
def _addition(stage: IntAdd, c: Writer, row: Row) -> Routine:
    """Keeps few whole images: a path that does nothing is read from `in`, and the neediest one writes to `out`."""
    out = Row(stage.size, kind_after(stage.rescale))
    image = Row(stage.size, CType.BYTE)
    terms = []
    paths = []
    for path, gain in zip(stage.paths, stage.gains.tolist()):
        if routines := _routines(Chain([path]).stages, c, row):
            paths.append((memory.in_turn(routines, c, row), gain))
        else:
            terms.append(f"(int32_t)in[i] * {gain}L")
    calls = []
    held = 0
    scratch = 0
    for number, (routine, gain) in enumerate(sorted(paths, key=lambda path: -path[0].scratch)):
        target = "out"
        if number or out.kind != image.kind:
            target = image.at(held)
            held += image.bytes
        calls.append(routine.call("in", target, held))
        terms.append(f"(int32_t){target}[i] * {gain}L")
        scratch = max(scratch, held + routine.scratch)
    adding = loop("i", out.size, integer_store(c, stage.rescale, index="i")(" + ".join(terms), "0"))
    return c.routine("skip", "The sum of the paths' results.", row, out, *calls, adding, scratch=scratch)


@emit.register
def _measurements(stage: Measurements, c: Writer, row: Row) -> Routine:
    calls = []
    written = 0
    scratch = 0
    for path, (start, size) in zip(stage.paths, stage.spans):
        with c.writing(path if isinstance(path, Measurements) else stage):
            routine = scores(path, c, Row(size, row.kind))
        calls.append(routine.call(_moved("in", start), _moved("out", written)))
        written += routine.out.size
        scratch = max(scratch, routine.scratch)
    out = Row(written, row.kind.wide)
    return c.routine("beside", "The paths' results, side by side.", row, out, *calls, scratch=scratch)


def _moved(pointer: str, places: int) -> str:
    return f"{pointer} + {places}" if places else pointer


@emit.register
def _sum(stage: Sum, c: Writer, row: Row) -> Routine:
    members = [scores(member, c, row) for member in stage.members]
    out = members[0].out
    body = [f"{out.kind} *scores = {out.at(0)};", loop("k", out.size, "out[k] = 0;")]
    for member, gain in zip(members, literals(stage.gains.cpu().numpy())):
        body.append(member.call("in", "scores", out.bytes))
        body.append(loop("k", out.size, f"out[k] += scores[k] * {gain};"))
    scratch = out.bytes + max(member.scratch for member in members)
    return c.routine("ensemble", "The members' weighted scores.", row, out, *body, scratch=scratch)


@emit.register
def _cascade(stage: Cascade, c: Writer, row: Row) -> Routine:
    members = [scores(member, c, row) for member in stage.members]
    out = members[0].out
    leads = [*stage.thresholds.tolist(), None]  # the last member always answers
    body = []
    for member, gain, lead in zip(members, literals(stage.gains.cpu().numpy()), leads):
        answer = loop("k", out.size, f"out[k] *= {gain};")
        if lead is not None:
            answer = block(f"if ({leads_by(c, out, lead)})", answer, "return;")
        body += [member.call("in", "out"), answer]
    scratch = max(member.scratch for member in members)
    return c.routine("cascade", "The first member that is sure enough answers.", row, out, *body, scratch=scratch)
