"""C for integer dot products.

A weight w of b bits is stored as the code w + 2^(b-1), since a Cortex-M0 loads unsigned bytes in fewer instructions.
Each sum starts at minus what the codes add. It is unsigned, so it may wrap around on the way to a result that fits.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.exports.c import avr
from ecc.exports.c.products import Inputs, Store, by_plane
from ecc.exports.c.text import block, indent, loop, snippet, times
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages import SparseAffine
from ecc.stages.integer import IntDistances, IntProducts, Rescale

UNROLLED = 8  # products in one turn of a loop


def kind_after(rescale: Rescale | None) -> CType:
    return CType.LONG if rescale is None else CType.holding(rescale.low, rescale.high)


def integer_store(c: Writer, rescale: Rescale | None, stride: int = 1, index: str = "") -> Store:
    """A sum goes to `out[index]`, by default its own number times `stride`."""
    lines = []
    if rescale is not None:
        multiplier, offset, shift = (
            by_plane(c, name, getattr(rescale, name), "{j}") for name in ("multiplier", "offset", "shift")
        )
        value = f"(value >> {rescale.drop})" if rescale.drop else "value"
        lines = [] if rescale.reach is None else _held(-rescale.reach, rescale.reach)
        lines += [f"value = ({value} * {multiplier} + {offset}) >> {shift};", *_held(rescale.low, rescale.high)]

    def store(total: str, j: str) -> str:
        last = f"out[{index.format(j=f'({j})') or times(j, stride)}] = ({kind_after(rescale)})value;"
        return "\n".join([f"int32_t value = {total};", *(line.format(j=j) for line in lines), last])

    return store


def _held(low: int, high: int) -> list[str]:
    return [f"if (value < {low}) value = {low};", f"if (value > {high}) value = {high};"]


def _packed(weight: Tensor, bits: int) -> Tensor:
    """Each output's codes in bytes of their own, the first in the lowest bits."""
    codes = F.pad(weight.long() + 2 ** (bits - 1), (0, -weight.shape[1] % (8 // bits)))
    return (codes.view(len(weight), -1, 8 // bits) << torch.arange(0, 8, bits)).sum(dim=2)


def _terms(places: range, bits: int, stride: int, zero: int) -> list[str]:
    """Adds the products of the codes `w`, less `zero`, and the inputs `x` at these places."""
    lines = []
    for i in places:
        byte, place = divmod(i * bits, 8)
        code = f"(ROM(w[{byte}]) >> {place})" if place else f"ROM(w[{byte}])"
        code = code if place + bits == 8 else f"({code} & {2**bits - 1})"
        lines.append(f"part += (int32_t){f'({code} - {zero})' if zero else code} * x[{i * stride}];")
    # A compiler keeps the order of a signed sum, which then needs fewer registers.
    return ["int32_t part = 0;", *lines, "sum += (uint32_t)part;"] if lines else []


def _unrolled(c: Writer, x: Inputs, bits: int, zero: int) -> str:
    """A turn of the loop, with the dual multiply-add beside it where that applies."""
    plain = "\n".join(_terms(range(UNROLLED), bits, x.stride, zero))
    if bits != 8 or zero or x.stride != 1 or x.kind == CType.LONG:
        return plain
    c.helper(snippet("dual.c", macro=c.macro))
    dual = []
    for i in range(0, UNROLLED, 4):
        if x.kind == CType.BYTE:
            pairs = [f"{half}_bytes(word_at(x + {i}))" for half in ("even", "odd")]
        else:
            first, second = f"word_at(x + {i})", f"word_at(x + {i + 2})"
            pairs = [f"({first} & 0xffff) | {second} << 16", f"{first} >> 16 | ({second} & 0xffff0000)"]
        dual += [
            f"sum = add_two(sum, {half}_bytes(word_at(w + {i})), {pair});" for half, pair in zip(("even", "odd"), pairs)
        ]
    return "\n".join(["#ifdef DUAL_MULTIPLY_ADD", *dual, "#else", plain, "#endif"])


def _dot(c: Writer, x: Inputs, bits: int, zero: int) -> str:
    """A function for the loop. Alone in one, it keeps all its values in a Cortex-M0's eight registers."""
    name = f"dot_{bits}_bits{'_signed' * bool(zero)}_{x.kind[:-2]}{f'_every_{x.stride}' * (x.stride > 1)}"
    turn = _unrolled(c, x, bits, zero), f"w += {bits};", f"x += {UNROLLED * x.stride};"
    head = f"static APART uint32_t {name}(uint32_t sum, const uint8_t *w, const {x.kind} *x, const {x.kind} *end)"
    body = indent([block("do", *turn) + " while (x != end);", "return sum;"])
    c.helper(f"/* Adds the products of weights and inputs, {UNROLLED} at a time. */\n{head}\n{{\n{body}\n}}")
    return name


def integer_sums(c: Writer, weight: Tensor, bits: int, x: Inputs, store: Store, signed: bool = True) -> list[str]:
    """The products with each row of `weight` or, unless `signed`, with its codes."""
    codes, outputs, inputs = _packed(weight, bits), len(weight) // x.groups, weight.shape[1]
    zero = 2 ** (bits - 1) * signed
    shared = zero and outputs > 1  # one sum of the inputs then serves all outputs
    unshared = 0 if shared else zero
    whole = inputs - inputs % UNROLLED if inputs >= 2 * UNROLLED else 0
    row_bytes = codes.shape[1]
    table = c.table("weight", codes, run=row_bytes)
    group = f" + g * {outputs * row_bytes}" if x.groups > 1 else ""
    head = [f"const uint8_t *w = {table}{group};"]
    if shared:
        head += ["uint32_t start = 0;", loop("i", inputs, f"start -= (uint32_t){x['i']};"), f"start *= {zero};"]
    body = [f"const {x.kind} *x = {x.pointer};", f"uint32_t sum = {'start' if shared else 0};"]
    if table in c.pieced:
        body += [avr.IF_AVR, f"w = &{table}_at({times(x.in_group('j', outputs), row_bytes)});", "#endif"]
    if whole:
        body.append(f"sum = {_dot(c, x, bits, unshared)}(sum, w, x, x + {whole * x.stride});")
    body += [*_terms(range(whole, inputs), bits, x.stride, unshared), f"w += {row_bytes};"]
    return [*head, loop("j", outputs, *body, store("(int32_t)sum", x.in_group("j", outputs)))]


def affine(stage: IntProducts, c: Writer, row: Row) -> Routine:
    layer, store = stage.layer, integer_store(c, stage.rescale)
    if isinstance(layer, SparseAffine):
        out, sums = Row(layer.outputs, kind_after(stage.rescale)), _sparse_sums(c, layer, store)
    else:
        out = Row(len(layer.weight), kind_after(stage.rescale))
        sums = integer_sums(c, layer.weight, stage.bits, Inputs(row.kind), store)
    return c.routine(
        "affine", f"{row.size} inputs to {out.size} outputs, by {stage.bits}-bit weights.", row, out, *sums
    )


def _sparse_sums(c: Writer, layer: SparseAffine, store: Store) -> list[str]:
    weight, column, start = (c.table(name, getattr(layer, name)) for name in ("weight", "columns", "starts"))
    product = f"sum += (int32_t)ROM({weight}[i]) * in[ROM({column}[i])];"
    products = block(f"for (long end = ROM({start}[j + 1]); i != end; i++)", product)
    return ["long i = 0;", loop("j", layer.outputs, "int32_t sum = 0;", products, store("sum", "j"))]


def distance_sums(stage: IntDistances, c: Writer, row: Row, store: Store) -> list[str]:
    norms = c.each("norms", stage.norms, "j")
    return [
        "int32_t norm = 0;",
        loop("i", row.size, "norm += (int32_t)in[i] * in[i];"),
        *integer_sums(
            c,
            stage.weight,
            stage.bits,
            Inputs(row.kind),
            lambda total, j: store(f"norm - {2 * stage.spacing} * {total} + {norms}", j),
            signed=False,
        ),
    ]


def distances(stage: IntDistances, c: Writer, row: Row) -> Routine:
    out = Row(len(stage.weight), kind_after(stage.rescale))
    sums = distance_sums(stage, c, row, integer_store(c, stage.rescale))
    return c.routine("distances", f"Squared distances to {out.size} vectors of {stage.bits} bits.", row, out, *sums)
