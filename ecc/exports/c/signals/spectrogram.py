"""C for a spectrogram: a function for one frame, which both a whole window and a stream call."""

from dataclasses import dataclass

import torch

from ecc.exports.c.signals.logarithm import add_whole_log2
from ecc.exports.c.text import indent, literal, loop, loops, snippet
from ecc.exports.c.writer import CType, Routine, Row, Writer, apart
from ecc.stages import Spectrogram
from ecc.stages.signal import spectrogram as constants
from ecc.stages.signal.fourier import UNIT_BITS, reversed_order
from ecc.stages.signal.logarithm import OCTAVE


@dataclass(frozen=True)
class Frames:
    """The function that turns one frame of one channel into a column of the `out` features."""

    stage: Spectrogram
    name: str
    out: Row
    channel: str  # the place in a reading of the stage's channel `j`
    floor: str  # that channel's floor, as a last argument; in integers, nothing

    @classmethod
    def of(cls, stage: Spectrogram, c: Writer, row: Row) -> "Frames":
        integer, n = row.kind != CType.FLOAT, stage.frame
        wide, kind = row.kind.wide, CType.BYTE if integer else CType.FLOAT
        body = [f"{wide} *z = ({wide} *)scratch;", *_tapered(stage, c, integer), f"{_transform(stage, c, wide)}(z);"]
        body.append(_bands(stage, c, integer))
        floor = "" if integer else ", float least"
        signature = f"{apart(kind)}void {{}}(const {row.kind} *in, {kind} *out, uint8_t *scratch{floor})"
        name = c.function("frame", f"The decibels of {n} readings in {stage.bands.outputs} bands.", signature, *body)
        out, floor = Row(stage.out_shape[0] * stage.frames, kind), floor and f", {c.each('floor', stage.floors, 'j')}"
        return cls(stage, name, out, c.each("channel", stage.channels, "j"), floor)

    @property
    def scratch(self) -> int:
        return 4 * (self.stage.frame + 1)

    def call(self, readings: str, features: str, frame: str) -> str:
        """For the stage's channel `j`."""
        column = f"{features} + j * {self.stage.bands.outputs * self.stage.frames} + {frame}"
        return f"{self.name}({readings}, {column}, scratch{self.floor});"

    def whole(self, c: Writer, row: Row) -> Routine:
        stage = self.stage
        readings = f"in + {self.channel} * {stage.shape[1]}L + t * {stage.stride}"
        each = loops({"j": len(stage.channels), "t": stage.frames}, self.call(readings, "out", "t"))
        return c.routine("spectrogram", "Every frame of a window.", row, self.out, each, scratch=self.scratch)


def spectrogram(stage: Spectrogram, c: Writer, row: Row) -> Routine:
    return Frames.of(stage, c, row).whole(c, row)


def _tapered(stage: Spectrogram, c: Writer, integer: bool) -> list[str]:
    """Fills `z` with pairs of readings, in the order that the transform takes them."""
    n, value, lines = stage.frame, "(in[{0}] - mean)" if stage.centred else "in[{0}]", []
    if stage.centred:
        divide = f"mean >>= {n.bit_length() - 1};" if integer else f"mean *= {literal(1 / n)};"
        lines = [f"{'int32_t' if integer else 'float'} mean = 0;", loop("i", n, "mean += in[i];"), divide]
    taper, order = c.table("taper", stage.taper), c.table("order", torch.tensor(reversed_order(n // 2)))
    tapered = f"{value} * ROM({taper}[{{0}}])"
    if integer:
        sizes = loop("i", n, f"int32_t value = {value.format('i')};", "size += value < 0 ? -value : value;")
        shifting = f"while (size >> (shift + {constants.SUM_BITS - UNIT_BITS})) shift++;"
        lines, tapered = (
            [*lines, "int32_t size = 0;", "int shift = 0;", sizes, shifting],
            f"((int32_t){tapered}) >> shift",
        )
    pair = (f"z[place{more}] = {tapered.format('2 * i' + more)};" for more in ("", " + 1"))
    return [*lines, loop("i", n // 2, f"int place = 2 * ROM({order}[i]);", *pair)]


def _transform(stage: Spectrogram, c: Writer, kind: CType) -> str:
    n, integer = stage.frame, kind != CType.FLOAT
    holes = {"kind": kind, "n": n, "half": n // 2, "quarter": n // 4, "sines": c.table("sine", stage.sines)}
    holes |= {"rounded": f" + {2 ** (UNIT_BITS - 1)}) >> {UNIT_BITS}" if integer else ")"}
    holes |= {"halved": " >> 1" * integer, "shortened": f" >> {constants.POWER_SHIFT}" * integer}
    about = f"Replaces {n} tapered readings by the power of each frequency k, at z[2 k]."
    return c.function("transform", about, f"APART void {{}}({kind} *z)", snippet("fourier.c", **holes))


def _bands(stage: Spectrogram, c: Writer, integer: bool) -> str:
    bands, half = stage.bands, constants.HALF
    weight, start = c.table("band", bands.weight), c.table("start", bands.starts)
    power, place = f"z[2 * ROM({c.table('bin', bands.columns)}[i])]", f"out[j * {stage.frames}]"
    each_bin = f"for (int i = ROM({start}[j]), end = ROM({start}[j + 1]); i < end; i++)"
    if not integer:
        decibels = f"{place} = 10 * log10f(sum > least ? sum : least);"
        return loop(
            "j", bands.outputs, "float sum = 0;", each_bin, indent([f"sum += ROM({weight}[i]) * {power};"]), decibels
        )
    add_whole_log2(c)
    assert isinstance(stage, constants.IntSpectrogram)
    holes = {"each_bin": each_bin, "weight": weight, "power": power, "place": place, "half": half, "mask": 2**half - 1}
    holes |= {"top": 31 - half, "halves": OCTAVE * half, "floor": stage.floor_level}
    return loop("j", bands.outputs, snippet("band.c", **holes))
