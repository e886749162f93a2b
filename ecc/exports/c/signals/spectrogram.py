"""C for a spectrogram: a function for one frame, which both a whole window and a stream call."""

from dataclasses import dataclass

import torch

from ecc.exports.c.registry import emit
from ecc.exports.c.signals.logarithm import add_whole_log2
from ecc.exports.c.text import indent, literal, loop, loops, snippet
from ecc.exports.c.writer import WORD_BYTES, CType, Routine, Row, Writer, apart
from ecc.stages import Spectrogram
from ecc.stages.signal.fourier import UNIT_BITS, reversed_order
from ecc.stages.signal.logarithm import OCTAVE
from ecc.stages.signal.spectrogram import HALF, POWER_SHIFT, SUM_BITS, IntSpectrogram


@emit.register
def spectrogram(stage: Spectrogram, c: Writer, row: Row) -> Routine:
    return FrameFunction.of(stage, c, row).on_window(c, row)


@dataclass(frozen=True)
class FrameFunction:
    """The C function that turns one frame of one channel into a column of the `out` features."""

    stage: Spectrogram
    name: str
    out: Row
    channel: str  # the place in a reading of the stage's channel `j`
    floor: str  # that channel's floor, as a last argument; in integers, nothing

    @classmethod
    def of(cls, stage: Spectrogram, c: Writer, row: Row) -> "FrameFunction":
        integer = row.kind != CType.FLOAT
        wide = row.kind.wide
        out = Row(stage.out_shape[0] * stage.frames, CType.BYTE if integer else CType.FLOAT)
        floor_parameter = "" if integer else ", float least"
        name = c.function(
            "frame",
            f"The decibels of {stage.frame} readings in {stage.bands.outputs} bands.",
            f"{apart(out.kind)}void {{}}(const {row.kind} *in, {out.kind} *out, uint8_t *scratch{floor_parameter})",
            f"{wide} *z = ({wide} *)scratch;",
            *_tapering(stage, c, integer),
            f"{_transform(stage, c, wide)}(z);",
            _bands(stage, c),
        )
        floor = "" if integer else f", {c.each('floor', stage.floors, 'j')}"
        return cls(stage, name, out, c.each("channel", stage.channels, "j"), floor)

    @property
    def scratch(self) -> int:
        return WORD_BYTES * (self.stage.frame + 1)

    def call(self, readings: str, features: str, frame: str) -> str:
        """Returns a call that fills one `frame` of the `features`, for the stage's channel `j`."""
        column = f"{features} + j * {self.stage.bands.outputs * self.stage.frames} + {frame}"
        return f"{self.name}({readings}, {column}, scratch{self.floor});"

    def on_window(self, c: Writer, row: Row) -> Routine:
        """Adds the routine that calls it for every frame of a window."""
        stage = self.stage
        readings = f"in + {self.channel} * {stage.shape[1]}L + t * {stage.stride}"
        body = loops({"j": len(stage.channels), "t": stage.frames}, self.call(readings, "out", "t"))
        return c.routine("spectrogram", "Every frame of a window.", row, self.out, body, scratch=self.scratch)


def _tapering(stage: Spectrogram, c: Writer, integer: bool) -> list[str]:
    """Returns statements that fill `z` with pairs of tapered readings, in the order that the transform takes them."""
    n = stage.frame
    taper = c.table("taper", stage.taper)
    order = c.table("order", torch.tensor(reversed_order(n // 2)))

    def reading(place: str) -> str:
        return f"(in[{place}] - mean)" if stage.centred else f"in[{place}]"

    def tapered(place: str) -> str:
        product = f"{reading(place)} * ROM({taper}[{place}])"
        return f"((int32_t){product}) >> shift" if integer else product

    lines = []
    if stage.centred:
        lines += [
            f"{'int32_t' if integer else 'float'} mean = 0;",
            loop("i", n, "mean += in[i];"),
            f"mean >>= {n.bit_length() - 1};" if integer else f"mean *= {literal(1 / n)};",
        ]
    if integer:
        lines += [
            "int32_t size = 0;",
            "int shift = 0;",
            loop("i", n, f"int32_t value = {reading('i')};", "size += value < 0 ? -value : value;"),
            f"while (size >> (shift + {SUM_BITS - UNIT_BITS})) shift++;",
        ]
    pair = f"z[place] = {tapered('2 * i')};", f"z[place + 1] = {tapered('2 * i + 1')};"
    return [*lines, loop("i", n // 2, f"int place = 2 * ROM({order}[i]);", *pair)]


def _transform(stage: Spectrogram, c: Writer, kind: CType) -> str:
    """Adds the function for the Fourier transform, and returns its name."""
    n = stage.frame
    integer = kind != CType.FLOAT
    body = snippet(
        "fourier.c",
        kind=kind,
        n=n,
        half=n // 2,
        quarter=n // 4,
        sines=c.table("sine", stage.sines),
        rounded=f" + {2 ** (UNIT_BITS - 1)}) >> {UNIT_BITS}" if integer else ")",
        halved=" >> 1" if integer else "",
        shortened=f" >> {POWER_SHIFT}" if integer else "",
    )
    about = f"Replaces {n} tapered readings by the power of each frequency k, at z[2 k]."
    return c.function("transform", about, f"APART void {{}}({kind} *z)", body)


def _bands(stage: Spectrogram, c: Writer) -> str:
    """Returns a loop that sums the powers in `z` into bands, and stores their logarithms."""
    bands = stage.bands
    weight = c.table("band", bands.weight)
    start = c.table("start", bands.starts)
    power = f"z[2 * ROM({c.table('bin', bands.columns)}[i])]"
    place = f"out[j * {stage.frames}]"
    each_bin = f"for (int i = ROM({start}[j]), end = ROM({start}[j + 1]); i < end; i++)"
    if not isinstance(stage, IntSpectrogram):
        add = indent([f"sum += ROM({weight}[i]) * {power};"])
        decibels = f"{place} = 10 * log10f(sum > least ? sum : least);"
        return loop("j", bands.outputs, "float sum = 0;", each_bin, add, decibels)
    add_whole_log2(c)
    band = snippet(
        "band.c",
        each_bin=each_bin,
        weight=weight,
        power=power,
        place=place,
        half=HALF,
        mask=2**HALF - 1,
        top=31 - HALF,
        halves=OCTAVE * HALF,
        floor=stage.floor_level,
    )
    return loop("j", bands.outputs, band)
