"""C for the logarithm of integer front ends."""

from ecc.exports.c.text import in_lines, snippet
from ecc.exports.c.writer import Writer
from ecc.stages.signal.logarithm import FRACTIONS


def add_whole_log2(c: Writer) -> None:
    lines = in_lines([str(fraction) for fraction in FRACTIONS], per_line=16)
    c.helper(snippet("log2.c", fractions=",\n        ".join(lines)))
