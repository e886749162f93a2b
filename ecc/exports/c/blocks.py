"""C that multiplies bytes by two filters at once, on one patch or on two, so that the products share their loads.

Weights are unsigned codes, as in `integer_products.py`. Two filters' codes lie together. With 8 bits, four of the first
filter's come before four of the second's. With 4 bits, each byte has the first filter's code in its lower half.
The plain C is the reference, and a Cortex-M4 gets the same sums from dual multiply-adds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.exports.c import avr, dual
from ecc.exports.c.rescaling import Rescaling
from ecc.exports.c.text import block, indent, loop, snippet
from ecc.exports.c.writer import CType, Writer
from ecc.stages.integer import IntProducts, Rescale

STEP = 4  # inputs, which are one word
STEPS_A_TURN = 4  # of a loop. A Cortex-M0 reaches 32 bytes from a pointer, which are the codes of so many steps
FILTERS_AT_ONCE = 32  # whose sums are held
FEWEST_FILTERS = 4  # with fewer, summing the inputs to correct for the codes costs more than blocks save
MOST_INPUTS = 2**15  # whose products with codes fit a signed sum
FARTHEST_PATCH = 4000  # bytes from one patch to the next, which a Cortex-M4's load can reach


def are_used(c: Writer, stage: IntProducts, kind: CType) -> bool:
    """Tells whether a layer whose filters all read the same inputs, of this type, is written in blocks."""
    by_pixel = isinstance(stage.rescale, Rescale) and stage.rescale.offset.shape[1] > 1
    has_the_size = stage.planes >= FEWEST_FILTERS and stage.layer.weight[0].numel() <= MOST_INPUTS
    return c.fast and kind == CType.BYTE and stage.bits >= 4 and has_the_size and not by_pixel


def in_pairs(patches: int, distance: int) -> list[range]:
    """Splits patches that lie `distance` bytes apart into those that go two at a time, and any that go alone."""
    paired = patches - patches % 2 if distance <= FARTHEST_PATCH else 0
    return [run for run in (range(0, paired, 2), range(paired, patches)) if run]


@dataclass(frozen=True)
class Filters:
    """A layer's `count` filters of so many `inputs`, as their `table` of codes and what rescales their sums."""

    c: Writer
    table: str
    count: int
    inputs: int
    bits: int
    rescaling: Rescaling

    @classmethod
    def of(cls, c: Writer, weight: Tensor, stage: IntProducts) -> "Filters":
        """Adds the tables for `weight`, which is the stage's as filters × inputs."""
        pairs = _paired_codes(weight, stage.bits)
        table = c.table("weight", pairs, run=pairs.shape[1] * FILTERS_AT_ONCE // 2, by_words=True)
        return cls(c, table, len(weight), weight.shape[1], stage.bits, Rescaling.of(c, stage.rescale))

    def on_patches(self, pointer: str, places: Sequence[int], stride: int = 1, distance: int = 0) -> list[str]:
        """Returns statements that store the first filter's result on each patch at its one of the `places` in `out`.

        Each filter's are `stride` further on. The first patch is at `pointer`, and a second is `distance` bytes on.
        """
        patches = len(places)
        held = min(FILTERS_AT_ONCE, self.count + self.count % 2)
        summing = _summing(self.c, self.inputs)
        zero = 2 ** (self.bits - 1)
        starts = [f"0 - {zero} * {summing}({pointer} + {patch * distance})" for patch in range(patches)]
        kernel = _Kernel(self.inputs, self.bits, patches, distance).added_to(self.c)

        first_code = f"first / 2 * {self.inputs * self.bits // 4}"
        codes = [f"const uint8_t *w = {self.table} + {first_code};"]
        if self.table in self.c.pieced:
            codes = [avr.IF_AVR, f"const uint8_t *w = &{self.table}_at({first_code});", "#else", *codes, "#endif"]
        stores = [
            block("", self.rescaling.stored_after_loading(f"(int32_t)(start{patch} + sum[{patch}])", f"at + {place}"))
            for patch, place in enumerate(places)
        ]
        moving_on = f"sum += {patches};", f"at += {stride};"
        some_filters = loop(
            "first",
            self.count,
            f"long end = first + {held} < {self.count} ? first + {held} : {self.count}, j = first;",
            f"long at = first * {stride};",
            "const uint32_t *sum = sums;",
            *codes,
            f"{kernel}(sums, sums + (end - first) * {patches}, w, {pointer});",
            block("do", *self.rescaling.loaded("j"), *stores, *moving_on) + " while (++j != end);",
            step=held,
        )
        return [
            f"uint32_t sums[{held * patches}];",
            *(f"const uint32_t start{patch} = {start};" for patch, start in enumerate(starts)),
            some_filters,
        ]


def _paired_codes(weight: Tensor, bits: int) -> Tensor:
    """Returns a row of bytes for each two filters. An odd one out gets a partner of zeros."""
    codes = F.pad(weight.long(), (0, 0, 0, len(weight) % 2)) + 2 ** (bits - 1)
    first = codes[0::2]
    second = codes[1::2]
    if bits == 4:
        return first | second << 4
    steps = zip(first.split(STEP, dim=1), second.split(STEP, dim=1))
    return torch.cat([part for step in steps for part in step], dim=1)


def _summing(c: Writer, inputs: int) -> str:
    """Adds the function that sums a patch, and returns its name."""
    name = f"sum_of_{inputs}"
    c.helper(snippet("dual.c", macro=c.macro))
    c.helper(snippet("add_four.c"))
    turns, rest = divmod(inputs, STEP * STEPS_A_TURN)
    turn = [f"sum = add_four(sum, x + {STEP * step});" for step in range(STEPS_A_TURN)]
    body = [
        "uint32_t sum = 0;",
        *_repeated(turns, [*turn, f"x += {STEP * STEPS_A_TURN};"]),
        *(f"sum = add_four(sum, x + {place});" for place in range(0, rest - STEP + 1, STEP)),
        *(f"sum += x[{place}];" for place in range(rest - rest % STEP, rest)),
        "return sum;",
    ]
    c.helper(
        f"/* The sum of {inputs} bytes. */\nstatic APART uint32_t {name}(const uint8_t *x)\n{{\n{indent(body)}\n}}"
    )
    return name


def _repeated(turns: int, turn: list[str], inputs: int = STEP * STEPS_A_TURN) -> list[str]:
    """Returns statements that take so many turns, each of which moves `x` on by so many `inputs`."""
    if turns <= 1:
        return turn * turns
    return [f"const uint8_t *stop = x + {turns * inputs};", block("do", *turn) + " while (x != stop);"]


@dataclass(frozen=True)
class _Kernel:
    """The function that writes the sums of pairs of filters, filter by filter and patch by patch, up to `end`."""

    inputs: int
    bits: int
    patches: int
    distance: int

    def added_to(self, c: Writer) -> str:
        """Adds the function, unless an earlier layer has done so, and returns its name."""
        name = f"filters_of_{self.inputs}_in_{self.bits}_bits"
        name += f"_twice_{self.distance}_apart" if self.patches > 1 else ""
        parameters = "uint32_t *sums, const uint32_t *end, const uint8_t *w, const uint8_t *in"
        body = ["#ifdef DUAL_BLOCKS", *self._dual(), "#else"]
        body += [*self._plain(self._plain_pair(c)), "#endif"]
        about = f"/* Adds the products of each filter and {'two patches' if self.patches > 1 else 'a patch'}. */"
        c.helper(f"{about}\nstatic APART void {name}({parameters})\n{{\n{indent(body)}\n}}")
        return name

    def _code_bytes(self, inputs: int) -> int:
        return inputs * self.bits // 4

    def _products(self, inputs: int, patches: int) -> list[str]:
        """Returns statements that add the products of the next few inputs to `a0` and `b0`, and to `a1` and `b1`."""
        lines = []
        for place in range(inputs):
            step, within = divmod(place, STEP)
            first = f"ROM(w[{2 * STEP * step + within}])"
            second = f"ROM(w[{2 * STEP * step + min(STEP, inputs - STEP * step) + within}])"
            if self.bits == 4:
                first = f"(ROM(w[{place}]) & 15)"
                second = f"(ROM(w[{place}]) & 240)"
            for patch in range(patches):
                x = f"x[{place + patch * self.distance}]"
                lines.append(f"a{patch} += {first} * {x}; b{patch} += {second} * {x};")
        return lines

    def _second_sum(self, patch: int) -> str:
        """Returns the second filter's sum. Codes in the upper half of a byte count 16 times, until here."""
        return f"((uint32_t)b{patch} >> 4)" if self.bits == 4 else f"(uint32_t)b{patch}"

    def _plain_pair(self, c: Writer) -> str:
        """Adds the function for two filters on one patch, which alone keeps its values in a Cortex-M0's registers."""
        name = f"pair_of_{self.inputs}_in_{self.bits}_bits"
        length = STEP * STEPS_A_TURN
        turns, rest = divmod(self.inputs, length)
        body = [
            "int32_t a0 = 0, b0 = 0;",
            *_repeated(turns, [*self._products(length, 1), f"w += {self._code_bytes(length)};", f"x += {length};"]),
            *self._products(rest, 1),
            f"return (uint32_t)a0 | (uint64_t){self._second_sum(0)} << 32;",
        ]
        function = f"static APART uint64_t {name}(const uint8_t *w, const uint8_t *x)\n{{\n{indent(body)}\n}}"
        c.helper(f"#ifndef DUAL_BLOCKS\n{function}\n#endif")
        return name

    def _plain(self, pair: str) -> list[str]:
        body = ["uint64_t pair;"]
        for patch in range(self.patches):
            body += [
                f"pair = {pair}(w, in + {patch * self.distance});",
                f"sums[{patch}] = (uint32_t)pair;",
                f"sums[{self.patches + patch}] = (uint32_t)(pair >> 32);",
            ]
        return [self._for_each_pair(*body, f"w += {self._code_bytes(self.inputs)};")]

    def _dual(self) -> list[str]:
        patches = range(self.patches)
        steps, rest = divmod(self.inputs, STEP)
        steps_a_turn = 2 * STEPS_A_TURN if steps % (2 * STEPS_A_TURN) == 0 else STEPS_A_TURN
        turns, more_steps = divmod(steps, steps_a_turn)
        body = [
            "const uint8_t *x = in;",
            *(f"int32_t a{patch} = 0, b{patch} = 0;" for patch in patches),
            *_repeated(turns, ["FOUR_INPUTS();"] * steps_a_turn, STEP * steps_a_turn),
            *["FOUR_INPUTS();"] * more_steps,
            *self._products(rest, self.patches),
            f"w += {self._code_bytes(rest)};" if rest else "",
            *(f"sums[{patch}] = (uint32_t)a{patch};" for patch in patches),
            *(f"sums[{self.patches + patch}] = {self._second_sum(patch)};" for patch in patches),
        ]
        step = dual.four_inputs(self.bits, self.patches, self.distance)
        return [f"#define FOUR_INPUTS() {step}", self._for_each_pair(*body), "#undef FOUR_INPUTS"]

    def _for_each_pair(self, *body: str) -> str:
        return block("do", *body, f"sums += {2 * self.patches};") + " while (sums < end);"
