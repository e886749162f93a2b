"""C for the logarithm of integer front ends."""

from ecc.exports.c.text import snippet
from ecc.exports.c.writer import Writer
from ecc.stages.signal.logarithm import FRACTIONS


def add_whole_log2(c: Writer) -> None:
    lines = (", ".join(map(str, FRACTIONS[start : start + 16])) for start in range(0, len(FRACTIONS), 16))
    c.helper(snippet("log2.c", fractions=",\n        ".join(lines)))
