"""C for integer dot products.

A weight w of b bits is stored as the code w + 2^(b-1), since a Cortex-M0 loads unsigned bytes in fewer instructions.
Each sum starts at minus what the codes add. It is unsigned, so it may wrap around on the way to a result that fits.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.exports.c import avr, blocks
from ecc.exports.c.products import Inputs, Store
from ecc.exports.c.registry import emit
from ecc.exports.c.rescaling import integer_store, kind_after
from ecc.exports.c.text import block, indent, loop, snippet, times
from ecc.exports.c.writer import CType, Routine, Row, Writer
from ecc.stages import SparseAffine
from ecc.stages.integer import IntDistances, IntProducts

UNROLLED = 8  # products in one turn of a loop


def _packed(weight: Tensor, bits: int) -> Tensor:
    """Packs the codes into bytes, the first in the lowest bits. Each output's codes start a new byte."""
    per_byte = 8 // bits
    codes = F.pad(weight.long() + 2 ** (bits - 1), (0, -weight.shape[1] % per_byte))
    return (codes.view(len(weight), -1, per_byte) << torch.arange(0, 8, bits)).sum(dim=2)


def _terms(places: range, bits: int, stride: int, zero: int) -> list[str]:
    """Returns statements that add the products of the codes `w`, less `zero`, and the inputs `x` at these places."""
    lines = []
    for place in places:
        byte, low_bit = divmod(place * bits, 8)
        code = f"ROM(w[{byte}])"
        if low_bit:
            code = f"({code} >> {low_bit})"
        if low_bit + bits != 8:
            code = f"({code} & {2**bits - 1})"
        if zero:
            code = f"({code} - {zero})"
        lines.append(f"part += (int32_t){code} * x[{place * stride}];")
    # A compiler keeps the order of a signed sum, which then needs fewer registers.
    return ["int32_t part = 0;", *lines, "sum += (uint32_t)part;"] if lines else []


def _unrolled(c: Writer, x: Inputs, bits: int, zero: int) -> str:
    """Returns one turn of the loop, with the dual multiply-add beside it where that applies."""
    plain = "\n".join(_terms(range(UNROLLED), bits, x.stride, zero))
    if bits != 8 or zero or x.stride != 1 or x.kind == CType.LONG:
        return plain
    c.helper(snippet("dual.c", macro=c.macro))
    dual = [line for first in range(0, UNROLLED, 4) for line in _four_products(first, x.kind)]
    return "\n".join(["#ifdef DUAL_MULTIPLY_ADD", *dual, "#else", plain, "#endif"])


def _four_products(first: int, kind: CType) -> list[str]:
    """Returns two dual multiply-adds: one for the even places from `first` on, and one for the odd ones."""
    word = f"word_at(x + {first})"
    if kind == CType.BYTE:
        even_inputs = f"even_bytes({word})"
        odd_inputs = f"odd_bytes({word})"
    else:
        next_word = f"word_at(x + {first + 2})"
        even_inputs = f"({word} & 0xffff) | {next_word} << 16"
        odd_inputs = f"{word} >> 16 | ({next_word} & 0xffff0000)"
    return [
        f"sum = add_two(sum, even_bytes(word_at(w + {first})), {even_inputs});",
        f"sum = add_two(sum, odd_bytes(word_at(w + {first})), {odd_inputs});",
    ]


def _dot(c: Writer, x: Inputs, bits: int, zero: int) -> str:
    """Adds a function for the unrolled loop, and returns its name.

    Alone in a function, the loop keeps all its values in a Cortex-M0's eight registers.
    """
    signed = "_signed" if zero else ""
    spacing = f"_every_{x.stride}" if x.stride > 1 else ""
    name = f"dot_{bits}_bits{signed}_{x.kind.removesuffix('_t')}{spacing}"
    turn = _unrolled(c, x, bits, zero), f"w += {UNROLLED * bits // 8};", f"x += {UNROLLED * x.stride};"
    head = f"static APART uint32_t {name}(uint32_t sum, const uint8_t *w, const {x.kind} *x, const {x.kind} *end)"
    body = indent([block("do", *turn) + " while (x != end);", "return sum;"])
    c.helper(f"/* Adds the products of weights and inputs, {UNROLLED} at a time. */\n{head}\n{{\n{body}\n}}")
    return name


def integer_sums(c: Writer, weight: Tensor, bits: int, x: Inputs, store: Store, signed: bool = True) -> list[str]:
    """Returns statements that multiply the inputs by each row of `weight` or, unless `signed`, by its codes."""
    codes = _packed(weight, bits)
    outputs = len(weight) // x.groups
    inputs = weight.shape[1]
    row_bytes = codes.shape[1]
    table = c.table("weight", codes, run=row_bytes)
    output = x.in_group("j", outputs)

    zero = 2 ** (bits - 1) if signed else 0  # the code of the weight 0
    shares_start = signed and outputs > 1  # one sum of the inputs then corrects all outputs
    zero_in_loop = 0 if shares_start else zero
    group = f" + g * {outputs * row_bytes}" if x.groups > 1 else ""
    head = [f"const uint8_t *w = {table}{group};"]
    if shares_start:
        head += ["uint32_t start = 0;", loop("i", inputs, f"start -= (uint32_t){x['i']};"), f"start *= {zero};"]

    body = [f"const {x.kind} *x = {x.pointer};", f"uint32_t sum = {'start' if shares_start else 0};"]
    if table in c.pieced:
        body += [avr.IF_AVR, f"w = &{table}_at({times(output, row_bytes)});", "#endif"]
    looped = inputs - inputs % UNROLLED if inputs >= 2 * UNROLLED else 0
    if looped:
        body.append(f"sum = {_dot(c, x, bits, zero_in_loop)}(sum, w, x, x + {looped * x.stride});")
    body += [*_terms(range(looped, inputs), bits, x.stride, zero_in_loop), f"w += {row_bytes};"]
    return [*head, loop("j", outputs, *body, store("(int32_t)sum", output))]


def affine(stage: IntProducts, c: Writer, row: Row) -> Routine:
    layer = stage.layer
    outputs = stage.planes
    if isinstance(layer, SparseAffine):
        sums = _sparse_sums(c, layer, integer_store(c, stage.rescale))
    elif blocks.are_used(c, stage, row.kind):
        sums = blocks.Filters.of(c, layer.weight, stage).on_patches("in", [0])
    else:
        sums = integer_sums(c, layer.weight, stage.bits, Inputs(row.kind), integer_store(c, stage.rescale))
    about = f"{row.size} inputs to {outputs} outputs, by {stage.bits}-bit weights."
    return c.routine("affine", about, row, Row(outputs, kind_after(stage.rescale)), *sums)


def _sparse_sums(c: Writer, layer: SparseAffine, store: Store) -> list[str]:
    weight = c.table("weight", layer.weight)
    columns = c.table("columns", layer.columns)
    starts = c.table("starts", layer.starts)
    product = f"sum += (int32_t)ROM({weight}[i]) * in[ROM({columns}[i])];"
    products = block(f"for (long end = ROM({starts}[j + 1]); i != end; i++)", product)
    return ["long i = 0;", loop("j", layer.outputs, "int32_t sum = 0;", products, store("sum", "j"))]


def distance_sums(stage: IntDistances, c: Writer, row: Row, store: Store) -> list[str]:
    """Returns statements that hand `store` the squared distance to each vector."""
    vector_norm = c.each("norms", stage.norms, "j")

    def store_distance(product: str, j: str) -> str:
        return store(f"norm - {2 * stage.spacing} * {product} + {vector_norm}", j)

    return [
        "int32_t norm = 0;",
        loop("i", row.size, "norm += (int32_t)in[i] * in[i];"),
        *integer_sums(c, stage.weight, stage.bits, Inputs(row.kind), store_distance, signed=False),
    ]


@emit.register
def distances(stage: IntDistances, c: Writer, row: Row) -> Routine:
    out = Row(len(stage.weight), kind_after(stage.rescale))
    sums = distance_sums(stage, c, row, integer_store(c, stage.rescale))
    return c.routine("distances", f"Squared distances to {out.size} vectors of {stage.bits} bits.", row, out, *sums)
