"""The part of model.h that only an integer model has."""

from collections.abc import Iterable

from torch import Tensor

from ecc.exports.c.integer_elementwise import level_type
from ecc.exports.c.text import in_lines, indent, literal, snippet
from ecc.exports.c.writer import FLOATS_PER_LINE, CType
from ecc.runs.classifier import Model
from ecc.stages.elementwise import BLANK
from ecc.stages.integer import Quantise


def integer_part(model: Model, prefix: str) -> str:
    if (quantiser := model.quantiser) is None:
        return ""
    macro = prefix.upper()
    kind = level_type(quantiser)
    takes_blanks = kind == CType.SHORT and not model.signal
    holes = {
        "levels": _levels(model, quantiser, macro),
        "blank": f"#define {macro}_BLANK ({BLANK + 1} - 1)\n" if takes_blanks else "",
        "unit": literal(model.score_unit or 1),
    }
    return "\n" + snippet("integer.h", prefix=prefix, macro=macro, kind=kind, **holes) + "\n"


def _levels(model: Model, quantiser: Quantise, macro: str) -> str:
    """Says what each integer stands for. Growing steps have other macros, so that no program takes them for even."""
    features = model.run.result["data"]["features"]
    sharing = model.signal.window if model.signal else 1  # a channel's readings share their scale

    def floats(values: Tensor) -> str:
        return _lines(map(literal, values.expand(features)[::sharing].tolist()))

    holes = {"macro": macro, "low": quantiser.low, "high": quantiser.high}
    holes |= {"scale": floats(quantiser.scale), "offset": floats(quantiser.offset)}
    if quantiser.bits is None:
        return snippet("even_levels.h", place=f"i / {macro}_WINDOW" if model.signal else "i", **holes)
    return snippet("growing_levels.h", octave=_lines(f"{2**bits}L" for bits in quantiser.bits.tolist()), **holes)


def _lines(literals: Iterable[str]) -> str:
    """Returns the literals as the continued lines of a macro."""
    return indent([", \\\n".join(in_lines(list(literals), FLOATS_PER_LINE))])
