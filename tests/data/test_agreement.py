"""Python, `predict`, the C and the ONNX all give the labels that a run was scored on."""

import csv
import datetime
import gzip
import io
import json
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pretend_device import pretend_device
from support import STRICT_C, blobs, read_csv

import ecc
from ecc.exports.c.source import sources
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import KNN, LDC, QDC, Boosted, Ensemble, Tree
from ecc.learners.preprocessing import revision
from ecc.targets import compiler

pytestmark = pytest.mark.filterwarnings("ignore::ecc.errors.EccWarning")
START = datetime.datetime(2024, 1, 13)
NUMBERS = ("mass", "reading", "share")
PLANTS = ["Köln", "North", "São Paulo"]


def onnx_outputs(model, x):
    session = onnxruntime.InferenceSession(to_onnx(model))
    return dict(zip((port.name for port in session.get_outputs()), session.run(None, {"features": x})))


def assert_exports_give(model, x, expected):
    np.testing.assert_array_equal(model.answers(model.scores(x)), expected)
    np.testing.assert_array_equal(onnx_outputs(model, x)["label"], expected)
    if shutil.which("cc"):
        with compiler.compiled(sources(model), flags=STRICT_C) as program:
            np.testing.assert_array_equal(program.labels(x), expected)


def generated(seed, offset, blanks):
    """Each column says something of the class. The values are typed, with None for a blank."""
    random = np.random.RandomState(seed)
    y = random.permutation(np.arange(90) % 3)

    def noisy():
        return random.permutation(3)[y] + random.randn(90)

    columns = {
        "mass": (1000 + 300 * noisy()).round(1).tolist(),
        "reading": (offset + 20 * noisy()).round(2).tolist(),
        "share": ((50 + 9 * noisy()).round() / 100).tolist(),
        "made": [START + datetime.timedelta(minutes=round(9000 * value)) for value in noisy()],
        "plant": [PLANTS[k % 3] for k in noisy().round().astype(int)],
        "grade": [(2, 0, 1)[k % 3] for k in noisy().round().astype(int)],
        "sealed": (noisy() > 1).tolist(),
    }
    for name in ("mass", "made", "plant"):
        chance = {"none": 0, "anywhere": 0.2, "by class": 0.6 * (y == 0)}[blanks]
        columns[name] = [None if gone else value for value, gone in zip(columns[name], random.rand(90) < chance)]
    return pd.DataFrame(columns | {"y": np.array(["ok", "NA", "<=50K"])[y]})


SPELLINGS = st.fixed_dictionaries(
    {
        "format": st.sampled_from(["csv", "csv", "csv", "gz", "xlsx", "parquet"]),
        "sep": st.sampled_from(",;\t"),
        "decimal": st.sampled_from(".,"),
        "encoding": st.sampled_from(["utf-8", "cp1252", "utf-16"]),
        "date": st.sampled_from(["%Y-%m-%dT%H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M:%S"]),
        "blank": st.sampled_from(["", "NA"]),
        "percent": st.booleans(),
        "capitals": st.booleans(),
    }
)


def saved(frame, path, spelling):
    if spelling["format"] == "parquet":
        frame.to_parquet(path)
        return path
    if spelling["format"] == "xlsx":
        frame.to_excel(path := path.with_suffix(".xlsx"), index=False)
        return path

    def spelled(name, value):
        if pd.isna(value):
            return "" if name == "plant" else spelling["blank"]
        if name == "share" and spelling["percent"]:
            return f"{100 * value:.0f}%"
        if name in ("plant", "sealed") and spelling["capitals"]:
            return str(value).upper()
        if name == "made":
            return value.strftime(spelling["date"])
        return (
            f"{value:,}".translate({44: ".", 46: ","} if spelling["decimal"] == "," else {})
            if name in NUMBERS
            else value
        )

    text = io.StringIO()
    rows = ([spelled(*cell) for cell in row.items()] for row in frame.to_dict("records"))
    csv.writer(text, delimiter=spelling["sep"]).writerows([frame.columns, *rows])
    content = text.getvalue().encode(spelling["encoding"])
    path.write_bytes(gzip.compress(content) if spelling["format"] == "gz" else content)
    return path


@given(
    seed=st.integers(0, 999),
    offset=st.sampled_from([0, 1e6, 2_460_000, 1.7e9]),
    blanks=st.sampled_from(["none", "anywhere", "by class"]),
    per_class=st.none() | st.integers(4, 20),
    learner=st.sampled_from([LDC(), QDC(), Tree(), Boosted(rounds=4), Ensemble([LDC(), Tree()])]),
    training=SPELLINGS,
    later=SPELLINGS,
)
@settings(max_examples=25)
def test_every_way_to_predict_gives_the_labels_that_the_run_was_scored_on(
    seed, offset, blanks, per_class, learner, training, later
):
    frame = generated(seed, offset, blanks)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        path = saved(frame, folder / "train", training)
        data = ecc.data.table(path, "y", categorical=["grade"], per_class=per_class, test=0.3)
        run = ecc.run(learner, data, store=folder / "runs")
        model, scored = ecc.load(run), run.scored("test")
        labels, rows = [data.classes[k] for k in scored.predicted], frame.iloc[scored.index, ::-1]

        assert model.predict(rows).tolist() == labels
        assert model.predict(data.test.x).tolist() == labels
        ecc.predict(run, saved(rows, folder / "later", later), folder / "out.csv", escape=False)
        assert [row["prediction"] for row in read_csv(folder / "out.csv")] == labels
        assert_exports_give(model, data.test.x, scored.predicted)


def test_a_table_is_prepared_and_folded_alike_on_a_second_device(tmp_path):
    data = ecc.data.frame(generated(0, 1e6, "by class"), "y")
    here = ecc.run(Tree(), data, store=tmp_path / "here", device="cpu")
    with pretend_device() as device:
        elsewhere = ecc.run(Tree(), data, store=tmp_path / "elsewhere", device=device)
    np.testing.assert_array_equal(elsewhere.scored("test").scores, here.scored("test").scores)


def test_a_blank_counts_as_one_value_everywhere_under_per_class(tmp_path):
    x, y = blobs(rows=200, features=2)
    frame = pd.DataFrame({"a": np.where(np.arange(200) % 9, x[:, 0], np.nan), "b": x[:, 1], "y": y})
    data = ecc.data.frame(frame, "y", per_class=4)
    model = ecc.load(ecc.run(LDC(), data, store=tmp_path))
    stated = [float(text) for text in re.findall(r"a blank counts as ([-.\d]+)", sources(model)["model.h"])]
    assert stated[0] != pytest.approx(np.nanmedian(data.train.x[:, 0]), abs=0.05)
    blank = np.where(np.eye(2, dtype=bool)[np.arange(200) % 2], np.float32("nan"), x)
    filled = np.where(np.isnan(blank), np.float32(stated), blank)
    np.testing.assert_array_equal(model.decision_function(blank), model.scores(filled))
    np.testing.assert_allclose(onnx_outputs(model, blank)["scores"], model.scores(filled), atol=1e-4)
    assert_exports_give(model, blank, model.scores(filled).argmax(axis=1))


@pytest.mark.parametrize("learner", [LDC(), Tree(), KNN(), "scikit-learn"], ids=str)
def test_a_model_learns_from_a_blank_and_the_exports_carry_that(learner, tmp_path):
    from sklearn.linear_model import LogisticRegression

    random, y = np.random.RandomState(0), np.arange(300) % 2
    values = random.randint(3, size=(2, 300)).astype(float)
    frame = pd.DataFrame(
        {"test": np.where(y, np.nan, values[0]), "noise": np.where(np.arange(300) % 3, values[1], np.nan)}
    )
    data = ecc.data.frame(frame.assign(y=y), "y")
    run = ecc.run(LogisticRegression() if learner == "scikit-learn" else learner, data, store=tmp_path)
    assert run.error_test == 0
    assert revision(data) > 0
    assert ecc.load(run).flagged == ({0, 1} if isinstance(learner, Tree) else {0})
    if not isinstance(learner, Tree):
        assert run.flops_fvcore == run.flops
    assert_exports_give(ecc.load(run), data.test.x, data.test.y)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("learner", [LDC(), QDC(), Tree()], ids=str)
def test_an_offset_that_float32_holds_changes_no_answer(learner, scale, tmp_path):
    x, y = blobs(rows=200, features=3)
    x, offset = (8 * x).round() / 8, np.float32([1e6, 0, -2e6])
    near, far = (ecc.run(learner, ecc.data.arrays(rows, y, scale=scale), store=tmp_path) for rows in (x, x + offset))
    model, rows = ecc.load(far), (x + offset)[far.scored("test").index]
    assert (far.scored("test").predicted == near.scored("test").predicted).mean() > 0.94
    if scale and not isinstance(learner, Tree):  # unscaled, a learner's own class means are rounded
        probabilities = ecc.load(near).predict_proba(rows - offset)
        np.testing.assert_allclose(model.predict_proba(rows), probabilities, atol=1e-3)
    np.testing.assert_allclose(onnx_outputs(model, rows)["scores"], model.scores(rows), rtol=1e-4, atol=1e-4)
    assert_exports_give(model, rows, far.scored("test").predicted)


@pytest.mark.parametrize("classes", [[1, 2, 5], ["ok", "é", "1"]])
def test_onnx_says_that_label_is_an_index_and_gives_the_class_too(classes, tmp_path):
    x, y = blobs(spread=0.1)
    labels = np.array(classes)[y]
    model = ecc.load(ecc.run(LDC(), ecc.data.arrays(x, labels), store=tmp_path))
    outputs = onnx_outputs(model, x)
    assert list(outputs) == ["label", "scores", "probabilities", "class"]
    assert outputs["class"].tolist() == labels.tolist()
    assert outputs["label"].tolist() == np.unique(labels, return_inverse=True)[1].tolist()
    assert "label: An index" in onnxruntime.InferenceSession(to_onnx(model)).get_modelmeta().description


def test_the_exports_say_what_each_column_means(tmp_path):
    spelling = {"format": "csv", "sep": ";", "decimal": ",", "encoding": "utf-8", "date": "%d.%m.%Y %H:%M"}
    frame = generated(0, 0, "by class")
    path = saved(frame, tmp_path / "t.csv", spelling | {"blank": "", "percent": True, "capitals": False})
    model = ecc.load(ecc.run(LDC(), ecc.data.table(path, "y"), store=tmp_path))
    header, epoch = sources(model)["model.h"], frame.made.min().date().isoformat()
    for part in ("45% is 0.45", f"days since {epoch}", "decimal comma", "do not fill it yourself"):
        assert part in header
    metadata = onnxruntime.InferenceSession(to_onnx(model)).get_modelmeta().custom_metadata_map
    mass, _, share, made, plant, *_ = json.loads(metadata["columns"])
    assert (mass["decimal"], mass["blank_is_feature"], share["unit"]) == (",", True, "%")
    assert (made["kind"], made["epoch"], made["dayfirst"]) == ("date", epoch, True)
    assert set(plant["categories"]) == {"", *PLANTS}
