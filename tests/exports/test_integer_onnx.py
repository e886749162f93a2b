"""Every integer model has an ONNX, which gives Python's scores and labels exactly."""

import warnings
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from contract import MODELS, VARIANTS, mixed_table, named
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import machine_log, write_whistles
from signals.test_signal_contract import CASES as ON_SIGNALS
from support import ROOT, blobs, configured
from torch import nn

import ecc
from ecc.exports import checking
from ecc.exports.onnx.model import to_onnx
from ecc.learners import KNN, LDC, Integer, Module, descent
from ecc.scores.calibration import Calibration
from ecc.scores.rule import Rule

NARROW = [{"model": model, "bits": bits} for model in ("mlp", "convnet", "knnc") for bits in (4, 2)]
ON_DIGITS = [values for values in MODELS + VARIANTS + NARROW if values["model"] != "kaesa"]
ON_TABLES = [values | {"data": "table"} for values in MODELS if values["model"] not in ("kaesa", "lenet", "convnet")]


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signals")
    machine_log().to_csv(folder / "log.csv", index=False)
    return {
        "digits": ecc.data.digits(per_class=6),
        "table": mixed_table(),
        "log": ecc.data.signal(folder / "log.csv", "state", window=64, hop=24, group="machine"),
        "sound": ecc.data.audio(write_whistles(folder / "whistles")),
    }


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """Trains briefly, since a model need not be good to be exact."""
    store = tmp_path_factory.mktemp("runs")

    def trained(learner, data):
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
            patch.setattr(descent, "MIN_STEPS", 5)
            return ecc.load(ecc.run(learner, data, store=store, device="cpu"))

    return trained


def hard_rows(model, x):
    """Adds mixtures, blanks, unknown categories, constant rows and rows far out of range."""
    made_up = checking.made_up_rows(model, x)
    return np.concatenate([x[:24], made_up[:8], made_up[-8:], 0 * x[:1], 0 * x[:1] + 3, 1e3 * x[:2], -1e3 * x[:2]])


def assert_exact(model, x):
    labels, scores = checking.onnx_answers(to_onnx(model), x)
    expected = model.scores(x)
    np.testing.assert_array_equal(scores, expected)
    np.testing.assert_array_equal(labels, model.answers(expected))


@pytest.mark.parametrize("values", ON_DIGITS + ON_TABLES + ON_SIGNALS, ids=named)
def test_every_integer_model_gives_pythons_scores_exactly(values, sets, train):
    overrides = {key: value for key, value in values.items() if key != "data"}
    if values["model"] in ("lenet", "convnet", "protonn", "reduced", "mlp"):
        overrides["model__epochs"] = 2
    if values["model"] == "boosted":
        overrides.setdefault("model__rounds", 4)
    data = sets[values.get("data", "digits")]
    model = train(configured(**overrides, arithmetic="int"), data)
    assert_exact(model, hard_rows(model, data.test.x))


class Skipping(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(1, 3, 3, padding=1)
        self.second = nn.Conv2d(3, 3, 3, padding=1)
        self.last = nn.Linear(12, 10)

    def forward(self, x):
        x = self.first(x).relu()
        x = x + self.second(x).tanh()
        return self.last(nn.functional.avg_pool2d(x, 3).flatten(1))


def test_a_module_with_a_skip_connection_gives_pythons_scores_exactly(sets, train):
    torch.manual_seed(0)
    model = train(Integer(Module(Skipping(), epochs=1)), sets["digits"])
    assert_exact(model, hard_rows(model, sets["digits"].test.x))


@pytest.mark.parametrize("folder", sorted((ROOT / "tests/runs/format1/integers").glob("*/[!.]*")), ids=lambda f: f.name)
def test_integer_runs_of_the_first_release_have_an_onnx(folder, tmp_path):
    assert "scores match exactly" in ecc.export(folder, "onnx", tmp_path).notes[-1]


@pytest.fixture(scope="module")
def overlapping(train):
    """A model with fine scores, one whose votes often tie, and rows that both are unsure of."""
    data = ecc.data.arrays(*blobs(0, 600, 3, classes=4, spread=2))
    return [train(Integer(learner), data) for learner in (LDC(), KNN(4))], data.test.x


def fours(values):
    return st.tuples(values, values, values, values)


PRICES = st.sampled_from([0.0, 1.0, 1e-3, 1e6]) | st.floats(0, 10)


@settings(max_examples=15)
@given(
    costs=fours(fours(PRICES)),
    reject_cost=st.none() | PRICES,
    gain=st.sampled_from([1e-4, 0.3, 1.0, 50.0]),
    offsets=fours(st.floats(-30, 30)),
)
def test_the_integer_rule_of_least_cost_gives_pythons_answers(overlapping, costs, reject_cost, gain, offsets):
    models, x = overlapping
    for model in models:
        rule = Rule(model.classes, costs, reject_cost=reject_cost)
        assert_exact(replace(model, rule=rule, calibration=Calibration(gain, offsets)), x)


@settings(max_examples=8)
@given(offsets=fours(st.sampled_from([0.0, 0.5, -1.0, 1e12]) | st.floats(-5, 5)))
def test_a_threshold_gives_pythons_answers(overlapping, offsets):
    models, x = overlapping
    for model in models:
        rule = replace(Rule.of(model.classes, None, None, None, None), offsets=offsets)
        assert_exact(replace(model, rule=rule), x)


def test_the_metadata_names_the_run_and_its_promise(overlapping):
    model = overlapping[0][0]
    metadata = onnxruntime.InferenceSession(to_onnx(model)).get_modelmeta().custom_metadata_map
    assert metadata["ECC_MODEL_ID"] == model.id
    assert metadata["promise"] == model.promise
