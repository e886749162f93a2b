"""An integer model's ONNX gives Python's scores and labels exactly. These are the cases that the contracts lack."""

import warnings
from dataclasses import replace

import onnxruntime
import pytest
import torch
from exact_onnx import assert_exact, hard_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, blobs
from torch import nn

import ecc
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import KNN, LDC, Integer, Module, descent
from ecc.scores.calibration import Calibration
from ecc.scores.rule import Rule


@pytest.fixture(scope="module")
def few_digits():
    return ecc.data.digits(per_class=6)


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """Trains briefly, since a model need not be good to be exact."""
    store = tmp_path_factory.mktemp("runs")

    def trained(learner, data):
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
            patch.setattr(descent, "MIN_STEPS", 5)
            return ecc.load(ecc.run(learner, data, store=store, device="cpu"))

    return trained


def test_neighbours_of_two_bits_give_pythons_scores_exactly(few_digits, train):
    model = train(Integer(KNN(), 2), few_digits)
    assert_exact(model, hard_rows(model, few_digits.test.x))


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


def test_a_module_with_a_skip_connection_gives_pythons_scores_exactly(few_digits, train):
    torch.manual_seed(0)
    model = train(Integer(Module(Skipping(), epochs=1)), few_digits)
    assert_exact(model, hard_rows(model, few_digits.test.x))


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
