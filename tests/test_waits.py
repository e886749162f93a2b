"""On a second device, with a GPU's block sizes, the host waits for blocks and rounds but never for each row or step."""

import pytest
from pretend_device import WAITS, pretend_device
from support import blobs

import ecc
from ecc.learners import KNN, MLP, QDC, SVC, LeNet, Perceptron
from ecc.learners.shared import SharedWork
from ecc.runs.fitting import Trainer
from ecc.stages import hardware


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(hardware, "_CPU_BLOCK", 2**29)

    def count(learner, data):
        with pretend_device() as device:
            trainer = Trainer(data, 0, device, SharedWork())
            WAITS.clear()
            trainer.fit(learner).model.map(trainer.train.x)
        return WAITS.total()

    return count


@pytest.mark.parametrize(
    ("learner", "most"), [(KNN(), 10), (QDC(), 30), (Perceptron(), 60), (SVC(), 200)], ids=lambda own: str(own)[:3]
)
def test_two_thousand_rows_take_few_waits(waits, learner, most):
    assert 0 < waits(learner, ecc.data.arrays(*blobs(0, 2500, 20, spread=4), val=0)) <= most


@pytest.mark.parametrize("kind", [MLP, LeNet])
def test_gradient_steps_wait_only_once_an_epoch(waits, digits, kind):
    few, many = (waits(kind(batch=50, max_steps=steps), digits) for steps in (2, 26))  # an epoch is 24 steps
    assert many == few + 1
