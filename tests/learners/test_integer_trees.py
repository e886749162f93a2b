"""An integer tree keeps its thresholds, however its columns are spread."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from contract import FLOAT_ROUTINE, strictly
from hypothesis import given
from hypothesis import strategies as st
from one_sample import tally_one
from support import STRICT_C, needs_arm, needs_compiler

import ecc
from ecc.exports import checking
from ecc.exports.c.source import sources
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import KNN, LDC, Boosted, Cascade, Ensemble, Integer, RandomForest, Tree
from ecc.runs.counting import measure
from ecc.stages.integer import Expand, Quantise
from ecc.targets import compiler
from ecc.targets.emulator import Chip
from ecc.targets.firmware import build

# Each rises with a standard normal value.
SPREADS = {
    "log-normal": lambda z: np.exp(4 * z),
    "negative": lambda z: -np.exp(-4 * z),
    "both signs": lambda z: np.sinh(9 * z),
    "tiny": lambda z: 1e-20 * np.exp(4 * z),
    "huge": lambda z: 1e20 * np.exp(4 * z),
    "thirty decades": lambda z: np.exp(20 * np.clip(z, -1.9, 1.9)),
    "above a floor": lambda z: 10 + np.exp(5 * z),
    "outliers": lambda z: np.where(z > 1.3, 1e9 * z, z),
}
TREES = {"tree": Tree(), "forest": RandomForest(4, split_features=1), "boosted": Boosted(rounds=6, split_features=1)}


def table(spread, classes, rows=1500):
    """The classes are equal shares of one column. Beside it are noise with blanks, and a category."""
    random = np.random.RandomState(0)
    z = random.randn(rows)
    y = np.digitize(z, np.quantile(z, np.arange(1, classes) / classes))
    noise = np.where(random.rand(rows) < 0.1, np.nan, random.randn(rows))
    frame = pd.DataFrame({"noise": noise, "amount": SPREADS[spread](z), "site": random.choice([*"abc"], rows), "y": y})
    return ecc.data.frame(frame, "y")


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    store = tmp_path_factory.mktemp("runs")

    def trained(learner, data):
        with warnings.catch_warnings(action="ignore"):
            return ecc.load(ecc.run(learner, data, store=store, device="cpu"))

    return trained


def changed_share(first, second):
    return (first.run.scored("test").predicted != second.run.scored("test").predicted).mean()


def assert_exports_are_exact(model, x):
    sizes = np.float32(10) ** np.linspace(-38, 38, 150, dtype=np.float32)[:, None]
    x = np.concatenate([x, checking.made_up_rows(model, x)[:20]])
    far = np.repeat(x[:1], 300, axis=0)
    far[:, 1:2] = np.concatenate([sizes, -sizes])
    x = np.concatenate([x, far])
    with compiler.compiled(sources(model), flags=STRICT_C) as program:
        for labels, scores in (program.answers(x), checking.onnx_answers(to_onnx(model), x)):
            np.testing.assert_array_equal(scores, model.scores(x))
            np.testing.assert_array_equal(labels, model.scores(x).argmax(axis=1))


@pytest.mark.parametrize("classes", [2, 12])
@pytest.mark.parametrize("spread", SPREADS)
def test_a_tree_finds_the_classes_in_floats_and_in_integers(spread, classes, train):
    data = table(spread, classes)
    exact, whole = train(Tree(), data), train(Integer(Tree()), data)
    assert exact.run.error_test <= 0.02
    assert changed_share(exact, whole) <= 0.004


@needs_compiler
@pytest.mark.parametrize(("name", "spread"), [*zip(TREES, ["thirty decades", "both signs", "log-normal"])])
def test_forests_and_boosted_trees_keep_their_labels_in_python_c_and_onnx(name, spread, train):
    data = table(spread, 12)
    whole = train(Integer(TREES[name]), data)
    assert changed_share(train(TREES[name], data), whole) <= 0.007
    assert_exports_are_exact(whole, data.test.x)


def test_a_rare_class_far_out_in_a_column_is_still_found(train):
    random = np.random.RandomState(0)
    x = random.randn(20_000)
    x[:400] = random.uniform(1e4, 2e4, 400)
    x[:30] = random.uniform(3e4, 4e4, 30)
    data = ecc.data.arrays(x[:, None], np.digitize(x, [0, 2.5e4]))
    assert train(Integer(Tree()), data).predict(np.array([[-0.1], [0.1], [1.5e4], [3.5e4]])).tolist() == [0, 1, 1, 2]


WHOLES = {
    "trees alone": Ensemble([Tree(leaves=6), TREES["boosted"]]),
    "beside others": Ensemble([Tree(), LDC(), KNN(3)]),
    "a cascade": Cascade([LDC(), Tree(leaves=4), TREES["forest"]]),
    "nested": Ensemble([Ensemble([Tree(), LDC()]), TREES["boosted"]]),
}


@needs_compiler
@pytest.mark.parametrize("name", WHOLES)
def test_a_cascade_or_an_ensemble_keeps_its_trees_thresholds_and_counts_what_that_costs(name, train):
    data = table("log-normal", 12)
    whole = train(Integer(WHOLES[name]), data)
    assert whole.run.error_test <= train(WHOLES[name], data).run.error_test + 0.01
    assert_exports_are_exact(whole, data.test.x)
    rows = torch.from_numpy(data.test.x[:4])
    assert measure(whole.stages, rows).flops.tolist() == [tally_one(whole.stages, row)[1] for row in rows]


@needs_compiler
def test_an_integer_tree_in_a_float_ensemble_exports(train, tmp_path):
    run = train(Ensemble([Integer(Tree()), LDC(), Integer(LDC())]), table("log-normal", 12)).run
    for form in ("c", "onnx"):
        assert "on 300 of 300" in ecc.export(run, form, tmp_path).notes[-1]


@needs_arm
def test_on_the_chip_growing_steps_need_no_float_routine(train):
    data = table("log-normal", 12)
    model = train(Integer(WHOLES["beside others"]), data)
    assert model.quantiser.bits is not None
    firmware = build(sources(model), strictly("cortex-m0plus"), ["ecc_predict_int"])
    assert not [name for name in firmware.functions if FLOAT_ROUTINE.match(name)]
    chip, x = Chip(firmware), data.test.x[:10]
    labels = [chip.call("ecc_predict_int", row).result for row in model.integer_input(x)]
    assert labels == model.scores(x).argmax(axis=1).tolist()


def macro(header, name):
    listed = re.search(rf"#define ECC_INPUT_{name} {{(.*?)}}", header, re.S)[1]
    return [float(word.strip("\\\n fL")) for word in listed.split(",")]


def test_the_headers_recipe_gives_the_integer_input(train):
    data = table("both signs", 12)
    model = train(Integer(Tree()), data)
    header = sources(model)["model.h"]
    assert "ECC_INPUT_SCALES" not in header
    step, origin, octave = (macro(header, name)[1] for name in ("STEPS", "ORIGINS", "OCTAVES"))
    assert f"until it is below {2 * octave:.0f}, add {octave:.0f} for each halving" in header
    for value, level in zip(data.test.x[:, 1].tolist(), model.integer_input(data.test.x)[:, 1].tolist()):
        size, added = abs(value - origin) / step, 0
        while size >= 2 * octave:
            size /= 2
            added += octave
        assert level == pytest.approx(np.sign(value - origin) * min(size + added, 32767), abs=0.51)


def test_steps_stay_even_where_that_keeps_the_thresholds(train):
    data = table("log-normal", 2)
    model = train(Integer(Tree()), data)
    header = sources(model)["model.h"]
    levels = (data.test.x[:, 1] - macro(header, "OFFSETS")[1]) / macro(header, "SCALES")[1]
    np.testing.assert_allclose(model.integer_input(data.test.x)[:, 1], levels.clip(-32767, 32767), atol=0.51)


@given(bits=st.integers(8, 13), shift=st.integers(-4, 60), offset=st.integers(-32767, 32767))
def test_every_growing_level_stands_for_its_value_and_expands_to_it(bits, shift, offset):
    inputs = Quantise(torch.tensor([2.0**-shift]), torch.zeros(1), -32767, 32767, torch.tensor([bits]))
    levels = torch.arange(-29_000, 29_001)[:, None]
    values = inputs.values(levels)
    assert torch.equal(inputs(values), levels)
    expanded = Expand(*(torch.tensor([setting]) for setting in (bits, shift, offset)))(levels)
    assert (expanded - (values.double() + offset).clamp(-32767, 32767)).abs().max() <= 0.5
