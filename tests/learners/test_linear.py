"""`ridge` and `loglc` against scikit-learn's, the elimination of features, and training on a sample."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeClassifierCV
from support import blobs, fit, scores

import ecc
from ecc.errors import EccError
from ecc.learners import KNN, LogLC, Ridge, Sampled
from ecc.learners.ridge import PENALTIES, Elimination
from ecc.reports.retraining import learner_settings

seeds = st.integers(0, 9999)


@given(seed=seeds, features=st.sampled_from([3, 29, 30, 200]), penalty=st.sampled_from([0.01, 1]))
@settings(max_examples=15)
def test_ridge_gives_scikit_learns_scores_with_more_or_fewer_features_than_rows(seed, features, penalty):
    x, y = blobs(seed, 30, features, 3)
    peer = RidgeClassifier(alpha=penalty * x.var(axis=0).sum()).fit(x, y)
    np.testing.assert_allclose(scores(fit(Ridge(penalty), x, y)[0], x), peer.decision_function(x), atol=2e-3)


@given(seed=seeds, features=st.sampled_from([10, 100]))
@settings(max_examples=10)
def test_ridge_picks_the_penalty_that_leaving_one_out_does(seed, features):
    x, y = blobs(seed, 45, features, 3, spread=4)
    variance = x.var(axis=0).sum()
    peer = RidgeClassifierCV(alphas=np.array(PENALTIES) * variance).fit(x.astype(float), y)
    assert fit(Ridge(), x, y)[1]["penalty"] == pytest.approx(peer.alpha_ / variance, rel=1e-3)


def test_elimination_keeps_the_features_that_tell_and_a_small_choice_is_part_of_a_large_one():
    random = np.random.RandomState(0)
    y = np.arange(80) % 2
    x = random.randn(80, 400)
    x[:, [7, 100, 333]] += 2 * y[:, None]
    x /= x.std(axis=0)
    few, many = (set(fit(Elimination(m), x, y)[0].stages[0].columns.tolist()) for m in (3, 150))
    assert {7, 100, 333} == few < many


@given(seed=seeds, penalty=st.sampled_from([0.1, 10]))
@settings(max_examples=10)
def test_loglc_gives_scikit_learns_probabilities(seed, penalty):
    x, y = blobs(seed, 120, 5, 3, spread=2)
    peer = LogisticRegression(C=1 / penalty, tol=1e-9, max_iter=5000).fit(x.astype(float), y)
    ours = torch.tensor(scores(fit(LogLC(penalty), x, y)[0], x)).softmax(dim=1)
    np.testing.assert_allclose(ours, peer.predict_proba(x), atol=0.01)


def test_loglc_finds_a_class_in_the_small_difference_of_two_large_features():
    random = np.random.RandomState(0)
    y = np.arange(400) % 2
    x = 1000 * random.randn(400, 1) + np.c_[y, 0 * y] + 0.1 * random.randn(400, 2)
    assert (scores(fit(LogLC(1e-3), x, y)[0], x).argmax(axis=1) == y).all()


def test_a_sample_keeps_the_classes_shares_and_its_run_counts_only_its_rows(tmp_path):
    x = np.random.RandomState(0).randn(3000, 4)
    data = ecc.data.arrays(x, np.digitize(np.arange(3000), [2400, 2980]), val=0)
    small, large = (ecc.run(Sampled(KNN(), rows), data, store=tmp_path) for rows in (200, 400))
    labels = ecc.load(small).stages.stages[-1].labels
    assert labels.bincount().tolist() == [160, 39, 5]
    assert (small.result["n_train"], small.result["error_train"], small.label) == (204, 0, "knnc rows=200")
    assert large.result["n_train"] == 402
    assert learner_settings(small.result["learner"]) == {"model": "Sampled(learner=KNN(), rows=200)"}
    with pytest.raises(EccError, match="rows=0"):
        Sampled(KNN(), 0)
