"""Users' torch modules."""

import copy
import re

import numpy as np
import pandas as pd
import pytest
import torch
from pretend_device import pretend_device
from sklearn import (
    discriminant_analysis,
)
from support import blobs, fit, scores
from torch import nn

import ecc
from ecc.cost import dispatch
from ecc.data.core import Schema
from ecc.errors import EccWarning
from ecc.learners import Context, Module, Rows, naming

pytestmark = pytest.mark.filterwarnings("error::ecc.errors.EccWarning")


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.out = nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Linear(64, 10)

    def forward(self, x):
        x = nn.functional.max_pool2d(torch.relu(self.norm(self.conv(x))), 2)
        return self.out(x.view(x.size(0), -1))


class Residual(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.inner, self.out, self.function = nn.Linear(64, 64), nn.Linear(64, 10), function

    def forward(self, x):
        return self.out(x + self.function(self.inner(x)))


@pytest.fixture(scope="module")
def few_digits(digits):
    return ecc.data.arrays(digits.train.x[:60].reshape(-1, 8, 8), digits.train.y[:60])


def test_a_plain_module_becomes_stages(digits, tmp_path):
    run = ecc.run(Module(Plain(), max_steps=60), digits, store=tmp_path)
    assert run.flops == run.flops_fvcore == 256 * 19 + 256 + 64 * 3 + 1290 + 10
    assert (ecc.load(run).predict(digits.test.x) != digits.test.y).mean() == run.error_test < 0.08


def test_any_other_module_is_counted_while_it_runs_or_not_at_all(few_digits, tmp_path):
    counted, unknown = (
        ecc.run(Module(Residual(f), max_steps=5), few_digits, store=tmp_path) for f in (torch.sigmoid, torch.erf)
    )
    assert counted.flops == 64 * 129 + 64 * 2.5 + 64 + 1290 + 10
    assert counted.bytes == 4 * (64 * 65 + 650)
    assert unknown.flops is None
    assert "no counting rule for erf" in unknown.result["foreign"]


def test_a_module_with_the_wrong_outputs_is_refused(digits, tmp_path):
    with pytest.raises(ecc.EccError, match="each of 10 classes"):
        ecc.run(nn.Sequential(nn.Flatten(), nn.Linear(64, 3)), digits, store=tmp_path)


def test_a_users_yaml_names_their_own_code(cli, tmp_path):
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "my_nets.py").write_text(
        "from torch import nn\ndef net(width): return nn.Sequential(nn.Linear(64, width), nn.Tanh(), "
        "nn.Linear(width, 10))"
    )
    (tmp_path / "conf/model/mine.yaml").write_text(
        "_target_: ecc.learners.Module\nmax_steps: 5\nmodule: {_target_: my_nets.net, width: 8}"
    )
    (tmp_path / "conf/model/theirs.yaml").write_text("_target_: sklearn.svm.LinearSVC\nC: 0.1")
    assert "3 trained" in cli("train", "-m", "model=mine,theirs", "model.module.width=8,16")
    assert sorted(run.flops for run in ecc.stored_runs()) == [1232, 1300, 2444]


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.out = nn.LSTM(8, 16, batch_first=True), nn.Linear(16, 10)

    def forward(self, x):
        return self.out(self.lstm(x.view(-1, 8, 8))[0][:, -1])


def test_an_lstm_is_counted(few_digits, tmp_path):
    run = ecc.run(Module(Recurrent(), max_steps=2), few_digits, store=tmp_path)
    products, biases, gates = 24_576, 8 * 128, 8 * 16 * 20.5
    assert run.flops == products + biases + gates + 330 + 10
    assert run.bytes == 4 * (64 * (8 + 16 + 2) + 170)


@pytest.mark.parametrize("tie", ["layer", "weight"])
@pytest.mark.parametrize("function", [nn.Tanh, nn.Sigmoid], ids=["a straight chain", "any other"])
def test_a_weight_in_two_places_works_twice_and_is_stored_once(tie, function, few_digits, tmp_path):
    first, second = nn.Linear(8, 8, bias=False), nn.Linear(8, 8, bias=False)
    second.weight = first.weight
    layers = [nn.Linear(64, 8), first, second if tie == "weight" else first]
    net = nn.Sequential(nn.Flatten(), *(part for layer in layers for part in (layer, function())), nn.Linear(8, 10))
    run = ecc.run(Module(net, max_steps=2), few_digits, store=tmp_path)
    assert run.flops == 8 * 129 + 2 * 128 + 3 * 8 * 2.5 + 170 + 10
    assert run.bytes == 4 * (8 * 65 + 64 + 90)
    if function is nn.Tanh:
        source = ecc.export(run, out=tmp_path).files[0].read_text()
        assert sum(map(int, re.findall(r"static const float \w+\[(\d+)\]", source))) * 4 == run.bytes


def test_a_row_that_meets_an_unknown_operator_has_no_count():
    class Rare(nn.Module):
        def forward(self, x):
            return x.erf() if x.max() > 100 else x * 2

    stage, _ = fit(Module(Rare(), trained=True), *blobs(features=3))
    _, tallies = stage.measure(torch.tensor([[1.0, 2, 3], [1, 2, 300]]))
    assert tallies[0].sum() == 3 + 1 + 3 and tallies[1].sum().isnan()


def test_a_module_on_another_device_is_counted_on_the_cpu(monkeypatch):
    x, y = blobs(rows=6, features=3)
    net, devices, count = nn.Sequential(nn.BatchNorm1d(3), nn.Sigmoid()), set(), dispatch.count

    def spy(module, row):
        devices.update(tensor.device.type for tensor in (row, *module.state_dict().values()))
        return count(module, row)

    monkeypatch.setattr(dispatch, "count", spy)
    learner = Module(net, trained=True)
    with pretend_device() as device, torch.no_grad():
        rows = Rows(torch.tensor(x).to(device), torch.tensor(y).to(device), 3)
        tallies = learner.fit(rows, Context(0, rows, rows.y, Schema(), None)).measure(rows.x)[1].cpu()
    assert devices == {"cpu"}
    assert tallies[0].tolist() == [3, 3, 0, 3, 0]


class Projected(nn.Module):
    """Holds a random matrix that no reset_parameters draws, in the way that `hold` says."""

    def __init__(self, hold):
        super().__init__()
        self.out, matrix = nn.Linear(5, 3), torch.randn(5, 5)
        if "buffer" in hold:
            self.register_buffer("_matrix", matrix, persistent=hold == "buffer")
        else:
            self._matrix = nn.Parameter(matrix) if hold == "parameter" else matrix

    def forward(self, x):
        return self.out(x @ self._matrix)


@pytest.mark.parametrize("trained", [False, True])
@pytest.mark.parametrize("hold", ["parameter", "buffer", "unsaved buffer", "attribute"])
def test_the_identity_covers_what_the_seed_does_not_draw(hold, trained):
    net = Projected(hold)
    same, other = copy.deepcopy(net), copy.deepcopy(net)
    other._matrix.data[2, 2] += 1
    if not trained:
        same.out.reset_parameters()
    first, second, third = (naming.identity(Module(module, trained=trained)) for module in (net, same, other))
    assert first == second != third


def test_the_seed_draws_every_weight_of_a_transformer():
    def net():
        encoder = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        return nn.Sequential(nn.Unflatten(1, (2, 4)), encoder, nn.Flatten(), nn.Linear(8, 3))

    x, y = blobs(rows=3, features=8)
    learners = [Module(net(), max_steps=2) for _ in range(2)]
    assert naming.identity(learners[0]) == naming.identity(learners[1])
    first, second, reseeded = (scores(fit(learner, x, y, seed)[0], x) for learner, seed in zip(learners * 2, (0, 0, 1)))
    np.testing.assert_array_equal(first, second)
    assert not np.allclose(first, reseeded)


def test_ties_hooks_and_fixed_parameters_are_part_of_the_identity():
    plain, tied, hooked, fixed = (nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3)) for _ in range(4))
    tied[1].weight = tied[0].weight
    hooked[0].register_forward_hook(lambda layer, x, out: 2 * out)
    fixed[0].requires_grad_(False)
    assert len({naming.label(Module(net)) for net in (plain, tied, hooked, fixed)}) == 4


def test_a_fixed_layer_is_neither_drawn_again_nor_trained():
    net = nn.Sequential(nn.Linear(5, 4).requires_grad_(False), nn.Tanh(), nn.Linear(4, 3))
    net[0].weight *= 10
    first, _, last = fit(Module(net, max_steps=5), *blobs())[0].stages
    assert first.weight.equal(net[0].weight) and not last.weight.equal(net[2].weight)


@pytest.fixture(scope="module")
def trained_on_raw_values():
    x, y = blobs(0, 200, 4, 3)
    x = 10 * x + 50
    theirs, net = discriminant_analysis.LinearDiscriminantAnalysis().fit(x, y), nn.Linear(4, 3)
    net.load_state_dict({"weight": torch.tensor(100 * theirs.coef_), "bias": torch.tensor(100 * theirs.intercept_)})
    return net, theirs, ecc.data.arrays(x, y)


def test_a_trained_module_is_not_drawn_again_in_silence(trained_on_raw_values):
    with pytest.warns(EccWarning, match="trained=True"):
        Module(trained_on_raw_values[0])


def test_a_trained_module_gets_raw_values_on_request_and_otherwise_a_warning(trained_on_raw_values, tmp_path):
    net, theirs, data = trained_on_raw_values
    run = ecc.run(Module(net, trained=True, raw=True), data, store=tmp_path)
    np.testing.assert_array_equal(run.scored("test").predicted, theirs.predict(data.test.x))
    assert run.flops == 3 * 9 + 3
    with pytest.warns(EccWarning, match="raw=True"):
        scaled = ecc.run(Module(net, trained=True), data, store=tmp_path)
    assert "raw=True" in scaled.result["facts"]["warning"]
    assert ecc.run(Module(net, trained=True, raw=False), data, store=tmp_path).error_test == scaled.error_test


def test_what_a_module_cannot_take_is_refused_with_the_reason(tmp_path):
    x, y = blobs()
    x[3, 1] = np.nan
    with pytest.raises(ecc.EccError, match="categories or blanks in"):
        ecc.run(Module(nn.Linear(5, 3), trained=True, raw=True), ecc.data.arrays(pd.DataFrame(x), y), store=tmp_path)
    with pytest.raises(ecc.EccError, match="lazy layers"):
        Module(nn.LazyLinear(3))
    with pytest.raises(ecc.EccError, match="gives a tuple"):
        fit(Module(nn.GRU(5, 3)), *blobs())
