"""C for the test by which trees and cascades stop early."""

from ecc.exports.c.text import literal, snippet
from ecc.exports.c.writer import CType, Row, Writer


def leads_by(c: Writer, scores: Row, lead: float) -> str:
    """Returns a test of whether the top score in `out` leads by at least so much."""
    name = "margin" if scores.kind == CType.FLOAT else "whole_margin"
    least = literal(lead) if scores.kind == CType.FLOAT else int(lead)
    c.helper(snippet("margin.c", name=name, kind=scores.kind))
    return f"{name}(out, {scores.size}) >= {least}"
