"""A new stage is its own file and a function for each exporter. The code is that of docs/adding-a-model.md."""

import importlib
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from support import ROOT, STRICT_C, needs_compiler

import ecc
from ecc.cost import Ops
from ecc.exports import checking
from ecc.learners import LDC, Integer, Pipeline
from ecc.stages import Affine, Chain, Select, Stage
from ecc.stages.fold import fold

PRICES = {"a": 1, "b": 10, "c": 100, "d": 1000}
# Reads rows, and prints each one's label and the sum of the prices of the columns that the model asked for.
PAYING = """
#include <stdio.h>
#include "model.h"
static float row[4];
static const int prices[4] = {1, 10, 100, 1000};
static float fetch(int column, void *paid) { *(int *)paid += prices[column]; return row[column]; }
int main(void)
{
    while (fread(row, sizeof row, 1, stdin) == 1) {
        int paid = 0, label = ecc_predict_fetch(fetch, &paid);
        printf("%d %d\\n", label, paid);
    }
    return 0;
}
"""


@pytest.fixture(scope="module")
def interactions(tmp_path_factory):
    """Imports the file that the page's section on stages makes up."""
    section = (ROOT / "docs/adding-a-model.md").read_text().partition("## A new stage")[2]
    folder = tmp_path_factory.mktemp("user")
    (folder / "interactions.py").write_text("\n\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", section)))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("interactions")
    del sys.modules["interactions"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The class is whether `a` and `c` have the same sign, which no linear model of the columns can tell."""
    frame = pd.DataFrame(np.random.RandomState(0).randn(400, 4), columns=list(PRICES))
    frame[["a", "c"]] = np.sign(frame[["a", "c"]]) + 0.1 * frame[["a", "c"]]
    prices = tmp_path_factory.mktemp("prices") / "costs.csv"
    pd.DataFrame(PRICES.items(), columns=["column", "cost"]).to_csv(prices, index=False)
    return ecc.data.frame(frame.assign(y=(frame.a * frame.c > 0).astype(int)), "y", costs=prices)


@pytest.fixture(scope="module")
def run(interactions, data, tmp_path_factory):
    return ecc.run(Pipeline(interactions.Interactions(m=1), LDC()), data, store=tmp_path_factory.mktemp("runs"))


def test_it_is_trained_counted_and_audited(run):
    assert run.error_test == 0
    [row] = [row for row in run.result["stages"] if row["stage"] == "PairProducts"]
    assert (row["flops"], row["flops_fvcore"], row["bytes"]) == (1, 1, 2)
    assert run.flops == run.flops_fvcore


def test_it_is_stored_and_loaded(run, data, interactions):
    model = ecc.load(run.folder)
    [stage] = [stage for stage in model.stages.stages if isinstance(stage, interactions.PairProducts)]
    assert (stage.left.tolist(), stage.right.tolist()) == ([0], [2])
    np.testing.assert_array_equal(model.scores(data.test.x), run.scored("test").scores)


def test_it_pays_only_for_the_columns_that_it_reads(run):
    assert run.input_cost == run.input_cost_test == PRICES["a"] + PRICES["c"]


@needs_compiler
def test_its_c_gives_its_labels_and_fetches_only_those_columns(run, data, tmp_path):
    ecc.export(run, out=tmp_path)  # this also compares the C's scores with Python's
    (tmp_path / "main.c").write_text(PAYING)
    subprocess.run(["cc", *STRICT_C, "main.c", "fetch.c", "model.c", "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.run(tmp_path / "a.out", input=data.test.x.tobytes(), capture_output=True, check=True).stdout
    labels, paid = np.loadtxt(printed.decode().splitlines()).T
    np.testing.assert_array_equal(labels, data.test.y)
    assert set(paid) == {PRICES["a"] + PRICES["c"]}


def test_its_onnx_gives_its_scores(run, data, tmp_path):
    ecc.export(run, format="onnx", out=tmp_path)
    _, scores = checking.onnx_answers((tmp_path / "model.onnx").read_bytes(), data.test.x)
    np.testing.assert_allclose(scores, run.scored("test").scores, rtol=1e-3, atol=1e-3)


def test_without_an_integer_form_it_is_refused_by_name(interactions, data, tmp_path):
    with pytest.raises(ecc.EccError, match="the stage PairProducts has no integer form"):
        ecc.run(Integer(Pipeline(interactions.Interactions(m=1), LDC())), data, store=tmp_path)


class Differences(Stage):
    """States nothing but its cost."""

    def __init__(self, size):
        super().__init__(size=size)

    def forward(self, x):
        return x[:, 1:] - x[:, :-1]

    def ops(self):
        return Ops(add=self.size - 1)


def test_a_stage_that_states_only_its_cost_gets_safe_defaults():
    chain = Chain([Select(torch.tensor([4, 1, 2])), Differences(3), Affine(torch.tensor([[1.0, 0.0]]))])
    assert Differences(3).output_shape([3]) == [2]
    assert chain.output_shape([6]) == [1]
    assert chain.inputs_read(6) == [1, 2, 4]
    assert list(fold(chain).stages) == list(chain.stages)
