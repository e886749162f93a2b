"""The Cortex-M4's instructions for the innermost steps of the fast layout.

A compiler that is left to itself parts the loads, which then take two cycles and not one, and runs out of registers.
`uxtb16` spreads bytes 0 and 2 of a word over its halves, and `smlad` adds the products of two such words' halves.
"""

import re

from ecc.exports.c.text import block

SUMS = "ab"  # the first letter of each filter's sums, which ends in the patch's number


def four_inputs(bits: int, patches: int, distance: int) -> str:
    """Returns a macro's lines, which add two filters' products on four inputs of each patch and move `x` and `w` on."""
    instructions = _instructions(bits, patches, distance)
    named = dict.fromkeys(re.findall(r"%\[(\w+)\]", " ".join(instructions)))
    kept = ["x", "w", *(f"{letter}{patch}" for letter in SUMS for patch in range(patches))]
    scratch = [name for name in named if name not in kept]
    lines = [
        "do {",
        f"    uint32_t {', '.join(scratch)};",
        "    __asm__(",
        *(f'        "{instruction}\\n"' for instruction in instructions),
        "        : " + ", ".join(f'[{name}] "+r"({name})' for name in kept) + ",",
        "          " + ", ".join(f'[{name}] "=&r"({name})' for name in scratch),
        '        : : "memory");',
        "} while (0)",
    ]
    return " \\\n".join(lines)


def _instructions(bits: int, patches: int, distance: int) -> list[str]:
    def products(letter: str, codes: str, inputs: str) -> list[str]:
        sums = (f"%[{letter}{patch}]" for patch in range(patches))
        return [f"smlad {total}, %[{codes}], %[{inputs}{patch}], {total}" for patch, total in enumerate(sums)]

    def of_eight_bits(letter: str, word: str) -> list[str]:
        return [
            f"uxtb16 %[two], %[{word}]",
            *products(letter, "two", "even"),
            f"uxtb16 %[two], %[{word}], ror #8",
            *products(letter, "two", "odd"),
        ]

    def of_four_bits(inputs: str) -> list[str]:
        return [
            "and %[two], %[codes], #0x000f000f",
            *products("a", "two", inputs),
            "and %[two], %[codes], #0x00f000f0",
            *products("b", "two", inputs),
        ]

    loads = [f"ldr %[even1], [%[x], #{distance}]"] if patches > 1 else []
    loads += ["ldr %[even0], [%[x]], #4", "ldr %[codes], [%[w]], #4"]
    spreading = []
    for patch in range(patches):
        spreading += [f"uxtb16 %[odd{patch}], %[even{patch}], ror #8", f"uxtb16 %[even{patch}], %[even{patch}]"]
    if bits == 4:
        return [*loads, *spreading, *of_four_bits("even"), "lsr %[codes], %[codes], #8", *of_four_bits("odd")]
    loads.append("ldr %[more], [%[w]], #4")
    return [*loads, *spreading, *of_eight_bits("a", "codes"), *of_eight_bits("b", "more")]


def taps(first: int, offsets: list[int]) -> str:
    """Returns a statement that adds to `sum` the products of a depthwise filter's taps, from the `first` on.

    Their inputs are at these `offsets` from `in`. Tap t's weight is a half of the variable w(t / 2).
    """
    numbers = range(first, first + len(offsets))
    loads = [f"ldrb %[x{i}], [%[in], #{offset}]" for i, offset in enumerate(offsets)]
    halves = ("bt"[tap % 2] for tap in numbers)
    sums = [f"smlab{half} %[sum], %[x{i}], %[w{(first + i) // 2}], %[sum]" for i, half in enumerate(halves)]
    outputs = ['[sum] "+r"(sum)', *(f'[x{i}] "=&r"(x{i})' for i in range(len(offsets)))]
    inputs = [f'[{name}] "r"({name})' for name in ["in", *dict.fromkeys(f"w{tap // 2}" for tap in numbers)]]
    inputs.append(f'"m"(*(const uint8_t (*)[{offsets[-1] + 1}])in)')
    lines = [
        f"uint32_t {', '.join(f'x{i}' for i in range(len(offsets)))};",
        "__asm__(",
        *(f'    "{instruction}\\n"' for instruction in loads + sums),
        f"    : {', '.join(outputs)}",
        f"    : {', '.join(inputs)});",
    ]
    return block("", *lines)
