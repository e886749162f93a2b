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


def c_folder(model: Model, prefix: str, layout: Layout, x: np.ndarray, target: Target | None = None) -> dict[str, str]:
    """`x` are rows, from which the self-test takes its own. The build has the flags of the `target`."""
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
    """As `c_folder`, in the form that Arduino's tools take."""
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
    """Only Arduino's own libraries may have names that start with that word."""
    allowed = f"ecc_{name}" if name.lower().startswith("arduino") else name
    return allowed[:LONGEST_LIBRARY_NAME]


def _sketch(model: Model, prefix: str, name: str) -> str:
    if model.signal is None:
        return snippet("Classify.ino", name=name, **_names(model, prefix))
    if rate := model.signal.rate:
        period = round(2**16 * 1e6 / rate)
        pace = f"The model was trained at {rate:,g} Hz."
    else:
        period = 0
        pace = "Set it as it was in the training data."
    return snippet("Stream.ino", name=name, period=period, pace=pace, **_names(model, prefix))


def _names(model: Model, prefix: str) -> dict[str, str]:
    """An integer model is called through the functions that were measured, which need no floats."""
    suffix = "" if model.quantiser is None else "_int"
    return {
        "prefix": prefix,
        "macro": prefix.upper(),
        "kind": "float" if model.quantiser is None else f"{prefix}_input_t",
        "predict": f"{prefix}_predict{suffix}",
        "push": f"{prefix}_push{suffix}",
    }


def self_test(model: Model, prefix: str, name: str, x: np.ndarray) -> str:
    """An integer model's scores are compared too."""
    c, x, classes, scores = Writer(), _test_rows(model, x), len(model.classes), ""
    rows = x if model.quantiser is None else model.integer_input(x).astype(np.int64)
    tables = {"rows": rows, "labels": model.answers(model.scores(x))}
    names = {stem: c.table(stem, torch.from_numpy(values)) for stem, values in tables.items()}
    if model.quantiser is not None:
        expected = c.table("scores", torch.from_numpy(model.integer_scores(x)).long())
        compared = loop("k", classes, f"differs |= scores[k] != ROM({expected}[row * {classes} + k]);")
        scores = "\n" + indent(
            [indent([f"int32_t scores[{classes}];", f"{prefix}_scores_int(input, scores);", compared])]
        )
    holes = {"name": name, "prelude": snippet("prelude.c"), "tables": "\n\n".join(c.tables), "scores": scores}
    text = snippet("selftest.c", count=len(x), **holes, **names, **_names(model, prefix))
    return avr.reading_pieces(text, c.pieced) + "\n"


def _test_rows(model: Model, x: np.ndarray) -> np.ndarray:
    """The rows whose top score leads most, so that no rounding turns them; of different answers where it can be."""
    x = np.where(np.isnan(x), np.nan_to_num(model.fills), x) if len(model.fills) else x
    scores = model.scores(x)
    top = np.sort(scores, axis=1)
    order = np.argsort(top[:, -2] - top[:, -1], kind="stable")
    _, first_of_each = np.unique(model.answers(scores)[order], return_index=True)
    return x[order[list(dict.fromkeys([*np.sort(first_of_each), *range(len(x))]))[:TEST_ROWS]]]
