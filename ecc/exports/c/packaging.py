"""The files around a model's C: its self-test, and what CMake or Arduino needs to build it."""

import numpy as np
import torch

from ecc.exports.c.source import fetching_source, sources
from ecc.exports.c.text import indent, loop, snippet
from ecc.exports.c.writer import Layout, Writer
from ecc.runs.classifier import Model

TEST_ROWS = 5


def c_folder(model: Model, prefix: str, layout: Layout, x: np.ndarray) -> dict[str, str]:
    """`x` are rows, from which the self-test takes its own."""
    files = sources(model, prefix, layout)
    files |= {"fetch.c": fetching_source(model, prefix, layout)} if model.priced else {}
    library = f"{prefix}_model"
    libm = f"\n  target_link_libraries({library} PRIVATE m)" * ("<math.h>" in files["model.c"])
    cmake = snippet("library.cmake", library=library, libm=libm, fetch=" fetch.c" * model.priced) + "\n"
    return files | {"selftest.c": self_test(model, prefix, "model", x), "CMakeLists.txt": cmake}


def arduino_library(model: Model, prefix: str, layout: Layout, x: np.ndarray) -> dict[str, str]:
    name = f"{prefix}_model"
    files = sources(model, prefix, layout, name)
    files |= {f"{prefix}_fetch.c": fetching_source(model, prefix, layout, name)} if model.priced else {}
    return {f"src/{file}": text for file, text in files.items()} | {
        f"src/{prefix}_selftest.c": self_test(model, prefix, name, x),
        "library.properties": snippet("library.properties", name=name) + "\n",
        "examples/Classify/Classify.ino": snippet("Classify.ino", name=name, **_names(model, prefix)) + "\n",
    }


def _names(model: Model, prefix: str) -> dict[str, str]:
    kind, predict = ("float", "predict") if model.quantiser is None else (f"{prefix}_input_t", "predict_int")
    return {"prefix": prefix, "macro": prefix.upper(), "kind": kind, "predict": f"{prefix}_{predict}"}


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
    return snippet("selftest.c", count=len(x), **holes, **names, **_names(model, prefix)) + "\n"


def _test_rows(model: Model, x: np.ndarray) -> np.ndarray:
    """The rows whose top score leads most, so that no rounding turns them; of different answers where it can be."""
    x = np.where(np.isnan(x), np.nan_to_num(model.fills), x) if len(model.fills) else x
    scores = model.scores(x)
    top = np.sort(scores, axis=1)
    order = np.argsort(top[:, -2] - top[:, -1], kind="stable")
    _, first_of_each = np.unique(model.answers(scores)[order], return_index=True)
    return x[order[list(dict.fromkeys([*np.sort(first_of_each), *range(len(x))]))[:TEST_ROWS]]]
