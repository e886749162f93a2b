"""model.c and model.h."""

import re

import torch

from ecc.errors import require
from ecc.exports.c.stages import emit
from ecc.exports.c.writer import Writer, block, comment, indent, literal, loop, string
from ecc.exports.inputs import describe_input
from ecc.io.text import count, percent, size
from ecc.runs.classifier import Model

MOST_NUMBERS = 30_000_000  # a compiler needs minutes and gigabytes for more


def sources(model: Model, prefix: str = "ecc") -> dict[str, str]:
    prefix = prefix.removesuffix("_")
    require(
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix),
        f"prefix={prefix} must be letters, digits and underscores, starting with a letter.",
    )
    numbers = sum(tensor.numel() for tensor in model.stages.state_dict().values())
    require(
        numbers <= MOST_NUMBERS,
        f"{model.run.label} holds {numbers:,} numbers, "
        f"too many for C source (the limit is {MOST_NUMBERS:,}). Try format=onnx.",
    )
    c, macro, features = Writer(), prefix.upper(), model.run.result["data"]["features"]
    entry = emit(model.stages, c, features)
    scores = [f"{entry}(features, scores);"]
    if guard := _blank_guard(c, model, features):
        scores = [f"#ifndef {macro}_NO_BLANK_GUARD", guard, "#endif", *scores]
    names = ",\n".join(map(string, model.classes))
    decision = _plain(model) if model.rule is None else _ruled(c, model)
    parts = [
        f"/* {comment(model.run.label)}, written by ecc. See model.h. "
        '*/\n#include "model.h"\n\n#include <math.h>\n#include <stdint.h>',
        f"const char *const {prefix}_class_names[{macro}_N_CLASSES] = {{\n{indent([names])}\n}};",
        *c.tables,
        *c.functions,
        f"void {prefix}_scores(const float *features, float *scores)\n{{\n{indent(scores)}\n}}".replace("    #", "#"),
        f"int {prefix}_predict(const float *features)\n{{\n"
        + indent(
            [f"float scores[{macro}_N_CLASSES];", "int best = 0;", f"{prefix}_scores(features, scores);", *decision]
        )
        + "\n}",
    ]
    return {"model.c": "\n\n".join(parts) + "\n", "model.h": _header(model, prefix, c.uses_static, bool(guard))}


def _blank_guard(c: Writer, model: Model, features: int) -> str:
    """Fills blanks where training had none, as `ecc predict` does. It is no part of the model, so not of its count."""
    columns = model.schema.columns
    if all(column.blanks or column.categories is not None for column in columns):
        return ""
    typical = c.table("typical", torch.from_numpy(model.guard))
    table = c.tables.pop()  # inside the #ifndef, so that it is never unused
    fill = loop(
        "i",
        features,
        f"float value = features[i], median = {typical}[i];",
        "filled[i] = isnan(value) ? median : value;",
    )
    return "\n".join([table, c.buffer("filled", features), fill, "features = filled;"])


def _plain(model: Model) -> list[str]:
    each = "best = scores[k] > top ? (int)k : best;", "top = scores[k] > top ? scores[k] : top;"
    return ["float top = scores[0];", loop("k", len(model.classes), *each, start=1), "return best;"]


def _ruled(c: Writer, model: Model) -> list[str]:
    assert model.rule
    classes, reject = len(model.classes), model.rule.reject_cost
    offset, cost = (
        c.table("offset", torch.tensor(model.calibration.offsets)),
        c.table("cost", torch.tensor(model.rule.costs)),
    )
    return [
        "/* Calibrated probabilities, short of dividing by their total; then the answer of least expected cost. */",
        "float top = -INFINITY, least = INFINITY" + (";" if reject is None else ", total = 0;"),
        loop(
            "k",
            classes,
            f"scores[k] = scores[k] * {literal(model.calibration.gain)} + {offset}[k];",
            "if (scores[k] > top) top = scores[k];",
        ),
        loop("k", classes, f"{'' if reject is None else 'total += '}scores[k] = expf(scores[k] - top);"),
        loop(
            "j",
            classes,
            "float expected = 0;",
            loop("k", classes, f"expected += scores[k] * {cost}[k * {classes} + j];"),
            block("if (expected < least)", "least = expected;", "best = (int)j;"),
        ),
        "return best;" if reject is None else f"return least > {literal(reject)} * total ? -1 : best;",
    ]


def _header(model: Model, prefix: str, uses_static: bool, guarded: bool) -> str:
    run, macro = model.run, prefix.upper()
    lines = [
        f"{run.label}, seed {run.seed}, trained on {run.result['data']['name']}.",
        f"Test error {percent(run.error_test)}, {count(run.flops)} FLOPs a sample, {size(run.bytes)} of weights.",
        "C99 with no heap. Link with -lm, and do not use -ffast-math, which hides NAN.",
        "It keeps large buffers in static memory, so call it from one thread at a time."
        if uses_static
        else "It keeps no state, so any thread may call it.",
        "",
        "Input",
        *describe_input(model),
        *(
            [f"If only the columns that had blanks in training ever do, define {macro}_NO_BLANK_GUARD to save a pass."]
            * guarded
        ),
        "",
        "Classes",
        *(f'  {k} = "{name}"' for k, name in enumerate(model.classes)),
    ]
    answer = "The class with the highest score."
    if model.rule:
        answer = "The class of least expected cost" + (
            "." if model.rule.reject_cost is None else f", or {macro}_REJECT where declining costs less."
        )
    about = "\n".join(f" * {comment(line)}".rstrip() for line in lines)
    return f"""/*
{about}
 */
#ifndef {macro}_MODEL_H
#define {macro}_MODEL_H

#define {macro}_N_FEATURES {run.result["data"]["features"]}
#define {macro}_N_CLASSES {len(model.classes)}
#define {macro}_REJECT (-1)

#ifdef __cplusplus
extern "C" {{
#endif

/* In UTF-8. */
extern const char *const {prefix}_class_names[{macro}_N_CLASSES];

/* {answer} */
int {prefix}_predict(const float *features);

/* Writes {macro}_N_CLASSES scores, which are not probabilities. */
void {prefix}_scores(const float *features, float *scores);

#ifdef __cplusplus
}}
#endif

#endif
"""
