"""The files around a model's C: its self-test, and what CMake or Arduino needs to build it."""

import numpy as np
import torch

from ecc.exports.c import avr, building
from ecc.exports.c.source import TEST_ROWS, fetching_source, sources
from ecc.exports.c.text import indent, loop, snippet
from ecc.exports.c.writer import Layout, Writer
from ecc.runs.classifier import Model
from ecc.targets.target import Target

LONGEST_LIBRARY_NAME = 63  # that Arduino allows
PERIOD_STEPS = 2**16  # to a microsecond, in which Stream.ino keeps the time between readings


def c_folder(model: Model, prefix: str, layout: Layout, x: np.ndarray, target: Target | None = None) -> dict[str, str]:
    """Returns the files of a C library by name. Its self-test has rows of `x`, and its build the target's flags."""
    files = sources(model, prefix, layout, target=target)
    if model.priced:
        files["fetch.c"] = fetching_source(model, prefix, layout)
    files["selftest.c"] = self_test(model, prefix, "model", x)
    compiled = [name for name in files if name.endswith(".c")]
    libm = "<math.h>" in files["model.c"]
    files["CMakeLists.txt"] = building.cmake_lists(
        f"{prefix}_model", compiled, libm, target, model.judgement.timed_with
    )
    return files


def arduino_library(
    model: Model, prefix: str, layout: Layout, x: np.ndarray, target: Target | None = None
) -> dict[str, str]:
    """Returns what `c_folder` does, in the form that Arduino's tools take."""
    name = f"{prefix}_model"
    files = sources(model, prefix, layout, name, target)
    if model.priced:
        files[f"{prefix}_fetch.c"] = fetching_source(model, prefix, layout, name)
    files[f"{prefix}_selftest.c"] = self_test(model, prefix, name, x)
    properties = snippet("library.properties", library=_library_name(name), name=name, id=model.id)
    return {f"src/{file}": text for file, text in files.items()} | {
        "library.properties": properties + "\n",
        "examples/Classify/Classify.ino": _sketch(model, prefix, name) + "\n",
    }


def _library_name(name: str) -> str:
    """Returns a name that Arduino allows. Only its own libraries may have names that start with "Arduino"."""
    allowed = f"ecc_{name}" if name.lower().startswith("arduino") else name
    return allowed[:LONGEST_LIBRARY_NAME]


def _sketch(model: Model, prefix: str, name: str) -> str:
    if model.signal is None:
        return snippet("Classify.ino", name=name, **_names(model, prefix))
    if rate := model.signal.rate:
        period = round(PERIOD_STEPS * 1e6 / rate)
        pace = f"The model was trained at {rate:,g} Hz."
    else:
        period = 0
        pace = "Set it as it was in the training data."
    return snippet("Stream.ino", name=name, period=period, pace=pace, **_names(model, prefix))


def _names(model: Model, prefix: str) -> dict[str, str]:
    """Returns the names that sketches and the self-test use. For an integer model, they are those without floats."""
    suffix = "" if model.quantiser is None else "_int"
    return {
        "prefix": prefix,
        "macro": prefix.upper(),
        "kind": "float" if model.quantiser is None else f"{prefix}_input_t",
        "predict": f"{prefix}_predict{suffix}",
        "push": f"{prefix}_push{suffix}",
    }


def self_test(model: Model, prefix: str, name: str, x: np.ndarray) -> str:
    """Returns C that compares the labels of some rows of `x` with Python's, and an integer model's scores too."""
    c = Writer()
    x = _test_rows(model, x)
    inputs = x if model.quantiser is None else model.integer_input(x).astype(np.int64)
    rows = c.table("rows", torch.from_numpy(inputs))
    labels = c.table("labels", torch.from_numpy(model.answers(model.scores(x))))
    scores = "" if model.quantiser is None else _comparing_scores(model, prefix, x, c)
    text = snippet(
        "selftest.c",
        name=name,
        prelude=snippet("prelude.c"),
        tables="\n\n".join(c.tables),
        count=len(x),
        rows=rows,
        labels=labels,
        scores=scores,
        **_names(model, prefix),
    )
    return avr.reading_pieces(text, c.pieced) + "\n"


def _comparing_scores(model: Model, prefix: str, x: np.ndarray, c: Writer) -> str:
    classes = len(model.classes)
    expected = c.table("scores", torch.from_numpy(model.integer_scores(x)).long())
    statements = [
        f"int32_t scores[{classes}];",
        f"{prefix}_scores_int(input, scores);",
        loop("k", classes, f"differs |= scores[k] != ROM({expected}[row * {classes} + k]);"),
    ]
    return "\n" + indent([indent(statements)])


def _test_rows(model: Model, x: np.ndarray) -> np.ndarray:
    """Returns the rows whose top score leads most, so that no rounding turns them. Different answers come first."""
    if len(model.fills):
        x = np.where(np.isnan(x), np.nan_to_num(model.fills), x)
    scores = model.scores(x)
    ascending = np.sort(scores, axis=1)
    leads = ascending[:, -1] - ascending[:, -2]
    surest_first = np.argsort(-leads, kind="stable")
    _, first_of_each_answer = np.unique(model.answers(scores)[surest_first], return_index=True)
    ranks = list(dict.fromkeys([*np.sort(first_of_each_answer), *range(len(x))]))
    return x[surest_first[ranks[:TEST_ROWS]]]
