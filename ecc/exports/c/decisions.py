"""C that turns `scores` into the answer: the top score, or the class of least expected cost."""

import torch

from ecc.exports.c.text import block, literal, loop
from ecc.exports.c.writer import CType, Writer
from ecc.runs.classifier import Model
from ecc.scores.integer_rule import FRACTION, POWERS, IntegerRule
from ecc.scores.rule import half_units


def decision(c: Writer, model: Model, kind: CType) -> list[str]:
    """Statements that end in a return. They may change the scores."""
    if model.rule is None or model.rule.offsets:
        each = "best = scores[k] > top ? (int)k : best;", "top = scores[k] > top ? scores[k] : top;"
        return [
            *_offsets(model),
            "int best = 0;",
            f"{kind} top = scores[0];",
            loop("k", len(model.classes), *each, start=1),
            "return best;",
        ]
    return _float_rule(c, model) if model.integer_rule is None else _integer_rule(c, model.integer_rule)


def _offsets(model: Model) -> list[str]:
    """A metric's threshold."""
    if model.rule is None or not (offsets := model.rule.offsets):
        return []
    if model.score_unit is None:
        return [f"scores[{k}] += {literal(offset)};" for k, offset in enumerate(offsets) if offset]
    return [f"scores[{k}] = 2 * scores[{k}] + {own}L;" for k, own in enumerate(half_units(offsets, model.score_unit))]


def _top(classes: int) -> str:
    return "top = scores[0];\n" + loop("k", classes, "if (scores[k] > top) top = scores[k];", start=1)


def _cheapest(classes: int, kind: str, cost: str, reject: str | None) -> list[str]:
    """`scores` are now probabilities, short of dividing by their total."""
    expected = loop("k", classes, f"expected += ({kind})scores[k] * ROM({cost}[k * {classes} + j]);")
    better = block("if (!j || expected < least)", "least = expected;", "best = (int)j;")
    lines = ["int best = 0;", f"{kind} least = 0;", loop("j", classes, f"{kind} expected = 0;", expected, better)]
    if reject is None:
        return [*lines, "return best;"]
    total = f"{kind} total = 0;", loop("k", classes, f"total += ({kind})scores[k];")
    return [*lines, *total, f"return least > {reject} * total ? -1 : best;"]


def _float_rule(c: Writer, model: Model) -> list[str]:
    assert model.rule
    classes, reject = len(model.classes), model.rule.reject_cost
    offset, cost = c.each("offset", torch.tensor(model.calibration.offsets), "k"), torch.tensor(model.rule.costs)
    return [
        "/* Calibrated probabilities, and then the answer of least expected cost. */",
        "float top;",
        loop("k", classes, f"scores[k] = scores[k] * {literal(model.calibration.gain)} + {offset};"),
        _top(classes),
        loop("k", classes, "scores[k] = expf(scores[k] - top);"),
        *_cheapest(classes, "float", c.table("cost", cost), None if reject is None else literal(reject)),
    ]


def _integer_rule(c: Writer, rule: IntegerRule) -> list[str]:
    classes, offset = len(rule.offsets), c.each("offset", torch.from_numpy(rule.offsets), "k")
    power = f"ROM({c.table('power', torch.from_numpy(POWERS))}[gap & {2**FRACTION - 1}]) >> (gap >> {FRACTION})"
    logarithm = f"{offset} - (((gap < {rule.reach} ? gap : {rule.reach}) * {rule.multiplier}) >> {rule.shift})"
    cost, reject = c.table("cost", torch.from_numpy(rule.costs)), None if rule.reject is None else str(rule.reject)
    return [
        f"/* Base-2 logarithms in {2**FRACTION}ths, then probabilities, then the answer of least expected cost. */",
        "int32_t top;",
        _top(classes),
        loop("k", classes, "int32_t gap = top - scores[k];", f"scores[k] = {logarithm};"),
        _top(classes),
        loop("k", classes, "int32_t gap = top - scores[k];", f"scores[k] = gap < {31 << FRACTION} ? {power} : 0;"),
        *_cheapest(classes, "uint64_t", cost, reject),
    ]
