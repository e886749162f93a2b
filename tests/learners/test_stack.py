"""Small networks trained together, against the plain gradient loop and against each trained alone."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import blobs, fit, scores

import ecc
from ecc.learners import LDC, MLP, PCA, Augmented, Integer, Logistic, Pipeline, Quantised
from ecc.learners.networks import learners, together


@given(
    hidden=st.sampled_from([(), (3,), (17,), (20, 5)]),
    dropout=st.sampled_from([0, 0.3]),
    prune=st.sampled_from([0, 0.5]),
    smoothing=st.sampled_from([0, 0.1]),
    seed=st.integers(0, 99),
)
@settings(max_examples=15)
def test_a_stack_takes_the_steps_of_the_plain_loop(hidden, dropout, prune, smoothing, seed):
    x, y = blobs(seed, 90, 6, 3, spread=2)
    learner = MLP(hidden, dropout, prune=prune, smoothing=smoothing, batch=32, max_steps=40)
    found = scores(fit(learner, x, y)[0], x)
    with mock.patch.object(learners, "SMALL_STEP", 0):
        np.testing.assert_allclose(found, scores(fit(learner, x, y)[0], x), atol=2e-3)


@pytest.fixture
def stacks(monkeypatch):
    """The size of each stack that is trained."""
    sizes = []
    train = together.train_stack
    monkeypatch.setattr(together, "train_stack", lambda stack, told: sizes.append(len(stack)) or train(stack, told))
    return sizes


def test_each_network_of_a_sweep_is_the_run_that_it_would_be_alone(tmp_path, stacks):
    data = ecc.data.digits(per_class=30)
    quick = {"max_steps": 30}
    swept = [MLP(7, **quick), LDC(), MLP(20, 0.2, lr=0.03, weight_decay=0.3, **quick), MLP(9, prune=0.5, **quick)]
    swept += [Quantised(MLP(24, **quick)), Integer(MLP(8, **quick), 4), Pipeline(PCA(9), Logistic(**quick))]
    swept += [Augmented(MLP(8, **quick), 2, LDC())]
    runs = ecc.sweep(swept, data, seeds=[0, 1], store=tmp_path / "together", device="cpu")
    assert sorted(stacks) == [2, 2, 2, 8]
    for run, learner in zip(runs[1::2], swept, strict=True):
        alone = ecc.run(learner, data, seed=1, store=tmp_path / "alone", device="cpu")
        assert (run.folder.name, run.flops, run.result["facts"]) == (
            alone.folder.name,
            alone.flops,
            alone.result["facts"],
        )
        np.testing.assert_allclose(run.scored("test").scores, alone.scored("test").scores, atol=1e-3)


def test_the_fits_of_folds_are_stacked_too(tmp_path, stacks):
    data = ecc.data.arrays(*blobs(0, 200, 4, 2), folds=3)
    assert len(ecc.sweep([MLP(4, max_steps=20)], data, seeds=range(3), store=tmp_path, device="cpu")) == 3
    assert (sum(stacks), min(stacks) >= 3) == (12, True)


def test_one_that_diverges_fails_alone(tmp_path, digits, stacks):
    with pytest.warns(UserWarning, match="Training diverged"):
        [run] = ecc.sweep([MLP(lr=1e30, max_steps=200), MLP(max_steps=200)], digits, store=tmp_path, device="cpu")
    assert (stacks, run.error_test < 0.1) == ([2], True)


def test_a_network_too_large_for_a_stack_is_trained_once(tmp_path, digits, monkeypatch):
    monkeypatch.setattr(learners, "SMALL_STEP", 0)
    with mock.patch.object(MLP, "descend", autospec=True, side_effect=MLP.descend) as descend:
        ecc.sweep([MLP(4, max_steps=5)], digits, seeds=range(2), store=tmp_path, device="cpu")
    assert descend.call_count == 2


def test_networks_whose_stack_fails_are_trained_alone_with_a_warning(tmp_path, digits, monkeypatch):
    monkeypatch.setattr(together, "_stacks", mock.Mock(side_effect=MemoryError))
    with pytest.warns(UserWarning, match="trained one by one.*out of memory"):
        assert len(ecc.sweep([MLP(4, max_steps=5)], digits, seeds=range(2), store=tmp_path, device="cpu")) == 2


def test_a_job_whose_features_fail_leaves_the_others_their_stack(tmp_path, digits, stacks):
    swept = [Pipeline(PCA(999), MLP(4, max_steps=5)), MLP(4, max_steps=5), MLP(5, max_steps=5)]
    with pytest.warns(UserWarning, match="Failed: pca"):
        assert len(ecc.sweep(swept, digits, store=tmp_path, device="cpu")) == 2
    assert stacks == [2]


def test_a_search_tries_the_rates_of_a_tiny_network_together_and_stores_one(tmp_path, stacks):
    data = ecc.data.arrays(*blobs(0, 400, 4, 2))
    within = {"limit": {"flops": 100}, "folds": False}
    decision = ecc.search(data, trials=1, models=["mlp"], store=tmp_path, device="cpu", **within)
    assert (stacks.count(4), len(ecc.stored_runs(tmp_path)), decision.run.flops <= 100) == (1, 1, True)
