"""The export's check, against planted faults and honest near-ties."""

import re
import stat
from itertools import product

import numpy as np
import onnx
import pandas as pd
import pytest
from support import blobs, needs_compiler

import ecc
from ecc.exports import exporting, onnx_graph
from ecc.learners import KNN, LDC, SVC, Poly, Tree


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A table with Unix times, and with blanks only among its training rows."""
    x, y = blobs(0, 400, 2, spread=1.5)
    frame = pd.DataFrame(
        {"time": 1.7e9 + 3e6 * x[:, 0], "mass": x[:, 1], "site": np.array([*"abc"])[y * y % 3], "y": y}
    )
    frame.loc[:20, "mass"] = np.nan
    data = ecc.data.frame(frame[:300], "y", test=frame[300:])
    return {run.model: run for run in ecc.sweep([LDC(), Tree(), KNN(3)], data, store=tmp_path_factory.mktemp("runs"))}


FAULTS = {
    "a constant label": (r"return best;", "return 0 * best;"),
    "constant scores": (r"(void ecc_scores[^{]*\{)", r"\1 for (int k = 0; k < 3; k++) scores[k] = k == 0; return;"),
    "scores 1% too large": (
        r"(\w+_\d+\(features, scores.*;)\n\}",
        r"\1 for (int k = 0; k < 3; k++) scores[k] *= 1.01f; }",
    ),
    "another fill value": (r"= value != value \? (?=-?\d)", r"\g<0>3 + "),
    "NaN scores": (r"(\w+_\d+\(features, scores.*;)\n\}", r"\1 scores[2] = 0.0f / 0.0f; }"),
}


@needs_compiler
@pytest.mark.parametrize(
    ("model", "fault"),
    sorted(set(product(["ldc", "tree", "knnc"], FAULTS)) - {("tree", "another fill value")}),  # a tree fills nothing
)
def test_a_wrong_export_is_refused_and_leaves_nothing(runs, model, fault, tmp_path, monkeypatch):
    files = exporting.sources(ecc.load(runs[model]))
    source, planted = re.subn(*FAULTS[fault], files["model.c"])
    assert planted == 1
    monkeypatch.setattr(exporting, "sources", lambda *_: files | {"model.c": source})
    with pytest.raises(ecc.EccError, match="differs from Python"):
        ecc.export(runs[model], out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_wrong_weight_in_the_onnx_file_is_refused(runs, tmp_path, monkeypatch):
    proto = onnx.load_from_string(onnx_graph.to_onnx(ecc.load(runs["ldc"])))
    matrix = next(constant for constant in proto.graph.initializer if len(constant.dims) == 2)
    matrix.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(matrix) * np.float32(1.02), matrix.name))
    monkeypatch.setattr(onnx_graph, "to_onnx", lambda model: proto.SerializeToString())
    with pytest.raises(ecc.EccError, match="onnxruntime differs from Python"):
        ecc.export(runs["ldc"], "onnx", tmp_path)


@needs_compiler
@pytest.mark.parametrize("format", ["c", "onnx"])
def test_a_right_export_passes_even_among_equally_near_neighbours_and_cancelling_sums(runs, format, tmp_path):
    random = np.random.RandomState(0)
    grid = ecc.data.arrays(random.randint(3, size=(400, 5)), random.randint(3, size=400))
    overlapping = ecc.data.arrays(*blobs(0, 500, 2, 2, spread=3))
    hard = ecc.run(KNN(5), grid, store=tmp_path), ecc.run(SVC(Poly(3), C=1000), overlapping, store=tmp_path)
    for run in (*runs.values(), *hard):
        assert "agrees with Python" in ecc.export(run, format, tmp_path).notes[-1]


def test_a_second_prefix_does_not_overwrite_the_first(runs, tmp_path):
    first = ecc.export(runs["ldc"], out=tmp_path, prefix="one", check=False).files[0].read_text()
    with pytest.raises(ecc.EccError, match="holds a model with prefix=one"):
        ecc.export(runs["tree"], out=tmp_path, prefix="two", check=False)
    assert (tmp_path / "model.c").read_text() == first
    assert ecc.export(runs["tree"], out=tmp_path, prefix="one", check=False).files[0].read_text() != first


@pytest.mark.parametrize("script", ["exit 1", 'for last; do :; done; echo "for ARM" > "$last"; chmod +x "$last"'])
def test_with_a_cross_compiler_the_files_are_written_and_not_run(runs, tmp_path, monkeypatch, script):
    compiler = tmp_path / "arm\\gcc"
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(stat.S_IRWXU)
    monkeypatch.setenv("CC", f"{compiler} -mthumb")
    exported = ecc.export(runs["ldc"], out=tmp_path)
    assert [file.exists() for file in exported.files] == [True] * 4
    assert "arm\\gcc does not build programs for this machine, so the files were not run" in exported.notes[-1]
