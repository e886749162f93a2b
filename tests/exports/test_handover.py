"""predict, export, latency and calibrate, from the command line."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
import yaml
from sklearn.datasets import dump_svmlight_file
from support import AWKWARD, STRICT_C, blobs, needs_compiler, read_csv, report, write_table

import ecc
from ecc.exports import checking
from ecc.exports.c import trees
from ecc.exports.c.source import sources
from ecc.exports.c.stages import emit
from ecc.exports.c.writer import CType, Row, Writer
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import LDC, Boosted, ExtraTrees, Tree
from ecc.stages import Activation
from ecc.targets import compiler


@pytest.fixture
def parts(cli):
    return ecc.run(LDC(), ecc.data.table(write_table("parts.csv", AWKWARD, rows=300), "defect"))


def predictions(cli, run, source, *more):
    cli("predict", f"run={run.folder}", f"input={source}", "output=out.csv", *more)
    return [row["prediction"] for row in read_csv("out.csv")]


def test_predict_gives_the_users_labels_as_text(cli, parts):
    test = parts.scored("test")
    classes = np.array(parts.result["data"]["classes"])
    raw = predictions(cli, parts, "parts.csv", "escape=false")
    assert [raw[i] for i in test.index] == classes[test.predicted].tolist()
    assert predictions(cli, parts, "parts.csv", "probabilities=true", "keep=plant") == [
        label.replace("=", "'=") for label in raw
    ]
    table = pd.read_csv("out.csv")
    assert list(table)[:2] == ["plant", "prediction"]
    np.testing.assert_allclose(table.iloc[:, 2:].sum(axis=1), 1, atol=1e-5)


def test_predict_reads_any_format_any_column_order_and_any_chunk_size(cli, parts, monkeypatch):
    expected = predictions(cli, parts, "parts.csv")
    frame = pd.read_csv("parts.csv")[["plant", "mass", "width"]]
    monkeypatch.setattr("ecc.data.readers.sheet.CHUNK_CELLS", 1)
    frame.to_excel("new.xlsx", index=False)
    frame.to_parquet("new.parquet")
    frame.to_csv("new.csv.gz", sep=";", decimal=",", index=False)
    frame[["width", "mass", "plant"]].to_csv("bare.csv", header=False, index=False)
    for name in ("new.xlsx", "new.parquet", "new.csv.gz", "bare.csv"):
        assert predictions(cli, parts, name) == expected, name


def test_predict_reads_libsvm_and_npz(cli):
    x, y = blobs()
    dump_svmlight_file(x, y - 1, "train.svm", zero_based=False)
    np.savez("new.npz", x=x)
    run = ecc.run(LDC(), ecc.data.table("train.svm"))
    labels = predictions(cli, run, "train.svm")
    assert labels == predictions(cli, run, "new.npz")
    assert (np.array(labels) == (y - 1).astype(str)).mean() > 0.9


def test_predict_takes_pixels_in_the_sources_range_or_the_models(cli, digits):
    run = ecc.run(LDC(), digits)
    np.savetxt("raw.txt", np.column_stack([digits.test.y, digits.test.x * 16]), fmt="%g")
    np.savez("unit.npz", x=digits.test.x.reshape(-1, 8, 8))
    assert (
        predictions(cli, run, "raw.txt")
        == predictions(cli, run, "unit.npz")
        == run.scored("test").predicted.astype(str).tolist()
    )


def test_predict_warns_of_surprises_and_loses_nothing_on_errors(cli, parts):
    Path("new.csv").write_text("width,mass,plant\n,1000,Oslo\n")
    said = cli("predict", f"run={parts.folder}", "input=new.csv", "output=out.csv")
    assert '"Oslo", not seen in training' in said
    assert '"width" has blanks' in said
    before = Path("out.csv").read_text()
    for text, message in (
        ("width,plant\n1,Köln\n", 'lacks "mass"'),
        ("width,mass,plant\n1,heavy,Köln\n", 'line 2: "heavy" is not a number'),
    ):
        Path("new.csv").write_text(text)
        assert message in cli("predict", f"run={parts.folder}", "input=new.csv", "output=out.csv", status=1)
    assert Path("out.csv").read_text() == before
    assert "overwrite the input" in cli("predict", f"run={parts.folder}", "input=new.csv", "output=./new.csv", status=1)


@needs_compiler
def test_a_rule_goes_with_the_model_into_predict_c_and_onnx(cli, parts):
    cli("evaluate", "economics.error_cost=1", "economics.reject_cost=0.15", "economics.priors={'*/':0.6}")
    rule = report("decision.json")["rule"]
    Path("rule.json").write_text(json.dumps(rule))
    labels = predictions(cli, parts, "parts.csv", "rule=rule.json")
    rejected = np.mean([labels[i] == "" for i in parts.scored("test").index])
    assert 0 < rejected < 1
    for form in ("c", "onnx"):
        assert "on 60 of 60 held-out rows" in cli("export", f"run={parts.folder}", f"format={form}", "rule=rule.json")
    model = ecc.load(parts, rule="rule.json")
    x = checking.rows_to_check(model)[0]
    with compiler.compiled(sources(model), flags=STRICT_C) as program:
        assert (program.labels(x) == -1).mean() == rejected


@needs_compiler
def test_the_header_documents_the_input_and_awkward_names_stay_text(cli, parts):
    cli("export", f"run={parts.folder}", "out=firm ware", "prefix=sorter")
    header = Path("firm ware/model.h").read_text()
    for part in (
        '[1] "mass": a number; a blank counts as',
        '= "São Paulo"',
        "int sorter_predict(const float *features);",
    ):
        assert part in header
    Path("main.c").write_text(
        '#include <stdio.h>\n#include "firm ware/model.h"\nint main(void) { for (int k = 0; k < 5; '
        "k++) puts(sorter_class_names[k]); }"
    )
    subprocess.run(["cc", "-std=c99", *STRICT_C, "main.c", "firm ware/model.c", "-lm"], check=True)
    assert subprocess.check_output("./a.out", text=True).splitlines() == sorted(AWKWARD)
    session = onnxruntime.InferenceSession(to_onnx(ecc.load(parts)))
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == sorted(AWKWARD)


@needs_compiler
@pytest.mark.parametrize("layout", ["branches", "tables", "walked together"])
@pytest.mark.parametrize(
    "learner", [Tree(), ExtraTrees(9), ExtraTrees(140, lead=70, leaves=5), Boosted(rounds=30, lead=5)], ids=repr
)
def test_trees_agree_exactly_even_on_their_thresholds(learner, layout, tmp_path, monkeypatch):
    if layout == "walked together":
        layout = "auto"
        monkeypatch.setattr(trees, "FEW_NODES", 0)
    data = ecc.data.arrays(*blobs(0, 300, spread=3))
    model = ecc.load(ecc.run(learner, data, store=tmp_path))
    nodes = model.stages.stages[0].nodes
    random = np.random.RandomState(0)
    x = np.stack([random.choice(nodes.threshold[nodes.feature == j].numpy(), 300) for j in range(5)], axis=1)
    x = np.concatenate([x, np.nextafter(x, np.float32(9)), np.nextafter(x, np.float32(-9))])
    expected = model.scores(x).argmax(axis=1)
    with compiler.compiled(sources(model, layout=layout)) as program:
        np.testing.assert_array_equal(program.labels(x), expected)
    np.testing.assert_array_equal(checking.onnx_answers(to_onnx(model), x)[0], expected)


@needs_compiler
def test_our_tanh_is_as_exact_as_float32():
    writer = Writer()
    x = torch.linspace(-30, 30, 20_001)[:, None]
    name = emit(Activation("tanh", 1), writer, Row(1, CType.FLOAT)).name
    source = (
        f"{writer.functions[0]}\nint ecc_predict(const float *x) {{ float y = *x; {name}(&y, 1); return y * 1e9; }}"
    )
    with compiler.compiled({"model.c": source}) as program:
        np.testing.assert_allclose(program.labels(x.numpy()) / 1e9, x.double().tanh()[:, 0], atol=4e-7)


def test_export_works_without_a_compiler_and_from_a_lone_folder(cli, parts, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    lone = shutil.copytree(parts.folder, "copy")
    assert "Not checked: no C compiler" in cli("export", f"run={lone}")
    assert "random rows" in cli("export", f"run={lone}", "format=onnx")
    assert "needs a C compiler" in cli("evaluate", "cost=latency_us", status=1)
    with pytest.raises(ecc.EccError, match="needs a C compiler"):
        ecc.front([parts], cost="latency_us")


@needs_compiler
@pytest.mark.draws
def test_latency_is_measured_once_labelled_and_used(cli):
    cli("train", "-m", "model=tree,knnc")
    assert "Timing 2 models" in cli("evaluate", "cost=latency_us")
    rows = {row["model"]: row for row in report("runs.csv")}
    assert all(float(row["latency_us"]) > 0 and row["latency_machine"] == compiler.machine() for row in rows.values())
    quickest = min(rows.values(), key=lambda row: float(row["latency_us"]))
    assert "Timing" not in cli("evaluate", f"limit.latency_us={quickest['latency_us']}")
    assert report("decision.json")["choice"]["model"] == quickest["model"]
    assert quickest["model"] == ecc.front(ecc.stored_runs(), cost="latency_us")[0].model
    assert "Time against FLOPs" in report("report.html").read_text()


@needs_compiler
def test_calibrate_writes_a_preset_that_changes_money_but_not_flops(cli):
    cli("train", "model=lenet", "model.max_steps=50")
    cli("calibrate", "machine_cost=900")
    preset = yaml.safe_load(Path("outputs/economics/local.yaml").read_text())
    cli("evaluate", "economics=outputs/economics/local.yaml")
    choice = report("decision.json")["choice"]
    billed = choice["flops"] + (preset["function_cost"] - 2.5) * (192 + 48 + 30 + 10)
    assert choice["flops"] == 33_270
    expected = 900 * billed / (3.15e7 * preset["speed"] * 0.5)
    assert choice["compute_cost"] == pytest.approx(expected, rel=1e-9, abs=0)
