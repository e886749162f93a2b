"""What can be known of the GPU path without a GPU: waits and launches on a pretend device, and choosing a device."""

import subprocess
import sys

import pytest
import torch
from pretend_device import LAUNCHES, WAITS, pretend_device
from support import blobs
from torch import nn

import ecc
from ecc.learners import KNN, MLP, QDC, SVC, Boosted, LeNet, Module, Perceptron, RandomForest
from ecc.learners.shared import SharedWork
from ecc.runs.fitting import Trainer
from ecc.stages import hardware


@pytest.fixture
def counted(monkeypatch):
    """Waits and launches for a fit and one pass over the training rows, with a GPU's block sizes."""
    monkeypatch.setattr(hardware, "_CPU_BLOCK", 2**29)

    def count(learner, data):
        with pretend_device() as device:
            trainer = Trainer(data, 0, device, SharedWork())
            WAITS.clear(), LAUNCHES.clear()
            trainer.fit(learner).model.map(trainer.train.x)
        return WAITS.total(), LAUNCHES.total()

    return count


@pytest.mark.parametrize(
    ("learner", "waits", "launches"),
    [
        (KNN(), 10, 100),
        (QDC(), 30, 600),
        (Perceptron(), 60, 900),
        (SVC(), 200, 12_000),
        (RandomForest(trees=16), 30, 500),
        (Boosted(rounds=16), 30, 40),
    ],
    ids=lambda value: str(value)[:4],
)
def test_two_thousand_rows_take_few_waits_and_launches(counted, learner, waits, launches):
    found = counted(learner, ecc.data.arrays(*blobs(0, 2500, 20, spread=4), val=0))
    assert 0 < found[0] <= waits
    assert found[1] <= launches


@pytest.mark.parametrize(("kind", "launches"), [(MLP, 21), (LeNet, 43)])
def test_gradient_steps_wait_only_once_an_epoch(counted, digits, kind, launches):
    few, many = (counted(kind(batch=50, max_steps=steps), digits) for steps in (2, 26))  # an epoch is 24 steps
    assert many[0] == few[0] + 1
    assert many[1] - few[1] <= 24 * launches


def test_a_step_of_eight_networks_launches_as_much_as_a_step_of_one(tmp_path, digits):
    def launches(networks, steps):
        with pretend_device() as device:
            LAUNCHES.clear()
            ecc.sweep([MLP(max_steps=steps)], digits, seeds=range(networks), store=tmp_path, device=device, force=True)
        return LAUNCHES.total()

    assert launches(8, 6) - launches(8, 2) <= launches(1, 6) - launches(1, 2) + 8


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine whose GPU does not work")
def test_a_gpu_that_is_counted_but_cannot_run_a_kernel_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.warns(UserWarning, match="The GPU cannot be used, so the CPU is. torch says"):
        assert hardware.pick_device("auto").type == "cpu"
    with pytest.raises(ecc.EccError, match="device=cuda cannot be used"):
        hardware.pick_device("cuda")


PRECISION = """
import torch
from ecc.stages.hardware import full_precision
b = torch.backends

def flags():
    found = [operator.fp32_precision for operator in (b.cuda.matmul, b.cudnn.conv, b.cudnn.rnn, b.mkldnn.matmul)]
    for old in (b.cuda.matmul, b.cudnn):
        try:
            found.append(old.allow_tf32)
        except RuntimeError:
            found.append("mixed")
    return found

for setting in ["pass", "b.cuda.matmul.fp32_precision = 'tf32'", "torch.set_float32_matmul_precision('high')",
                "b.cudnn.allow_tf32 = False", "b.fp32_precision = 'tf32'"]:
    exec(setting)
    before = flags()
    with full_precision():
        assert flags() == ["ieee"] * 4 + [False] * 2, (setting, flags())
    assert all(was in (now, "mixed") for was, now in zip(before, flags())), (setting, before, flags())
"""


def test_tf32_is_off_while_we_work_whichever_flags_were_set_and_is_put_back_after():
    done = subprocess.run([sys.executable, "-c", PRECISION], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs a build of torch with oneDNN")
@pytest.mark.parametrize("biased", [False, True])
def test_large_products_go_through_torchs_private_onednn_operator(biased, monkeypatch):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(300, 256, generator=generator)
    weight = torch.randn(256, 256, generator=generator).T  # strided, as a transposed matrix is
    bias = torch.randn(256, generator=generator) if biased else None
    monkeypatch.setattr(torch.nn.functional, "linear", lambda *_: pytest.fail("It fell back to torch's default."))
    exact = x.double() @ weight.double().T + (bias if biased else 0)
    assert (hardware.linear(x, weight, bias) - exact).abs().max() < 1e-3


class Wide(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide = nn.Linear(64, 20_000)

    def forward(self, x):
        return self.wide(x.flatten(1)).sort(dim=1).values[:, :10]


def test_a_users_module_is_scored_in_blocks_that_suit_its_width(digits):
    model = Trainer(digits, 0, torch.device("cpu"), SharedWork()).fit(Module(Wide(), trained=True)).model
    assert model.width >= 20_000
