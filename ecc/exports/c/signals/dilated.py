"""C for the counts of dilated kernels. All of it is in integers, once a float model has rounded its readings."""

import torch

from ecc.exports.c.registry import emit
from ecc.exports.c.text import block, loop, snippet
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages.signal.dilated import MOST_LEVEL, DilatedCounts, Sweep


@emit.register
def dilated_counts(stage: DilatedCounts, c: Writer, row: Row) -> Routine:
    length = stage.shape[1]
    floats = row.kind == CType.FLOAT
    out = Row(len(stage.kernels), CType.FLOAT if floats else CType.SHORT)
    sums = Row(max(sweep.span for sweep, _ in stage.plan), CType.LONG)
    levels = Row(length if floats else 0, CType.SHORT)
    sweep = {name: c.each(name, column, "s") for name, column in zip(Sweep._fields, stage.sweeps.T)}
    adding = c.function(
        "add_tap",
        "Adds to each sum the level under one tap, or its change, times a weight. The first is at `first`.",
        "void {}(int32_t *sums, long span, const int16_t *x, long first, int32_t fill, int differenced, int weight)",
        snippet("add_tap.c", length=length),
    )
    each_sweep = loop(
        "s",
        len(stage.plan),
        f"long channel = {sweep['channel']}, start = {sweep['start']}, dilation = {sweep['dilation']};",
        f"long span = {sweep['stop']} - start, end = {c.each('end', stage.ends, 's')};",
        f"int differenced = (int){sweep['differenced']};",
        f"int32_t fill = {c.each('fill', stage.fills, 'channel')};",
        "int32_t held = 0; /* the kernel whose sums are held */",
        _rounding(stage, c) if floats else f"const int16_t *x = in + channel * {length};",
        snippet(
            "sweep.c",
            add_tap=adding,
            kernel=c.each("kernel", stage.kernels, "f"),
            threshold=c.each("threshold", stage.thresholds, "f"),
            count_type=out.kind,
        ),
    )
    declarations = [f"int32_t *sums = {sums.at(0)};", "long f = 0;"]
    if floats:
        declarations += [f"int16_t *x = {levels.at(sums.bytes)};", "long rounded = -1; /* the channel in x */"]
    about = f"For {out.size} dilated kernels, how often each passes its threshold."
    return c.routine("dilated", about, row, out, *declarations, each_sweep, scratch=sums.bytes + levels.bytes)


def _rounding(stage: DilatedCounts, c: Writer) -> str:
    """Returns the statements that put the channel's levels into `x`, unless they are there."""
    length = stage.shape[1]
    step = c.each("step", torch.tensor(stage.steps), "channel")
    offset = c.each("offset", torch.tensor(stage.offsets), "channel")
    each_reading = loop(
        "t",
        length,
        f"float level = (in[channel * {length} + t] - {offset}) / {step};",
        f"level = level > {MOST_LEVEL}.0f ? {MOST_LEVEL}.0f : level > -{MOST_LEVEL}.0f ? level : -{MOST_LEVEL}.0f;",
        "x[t] = (int16_t)(level < 0 ? level - 0.5f : level + 0.5f);",
    )
    return block("if (channel != rounded)", each_reading, "rounded = channel;")
