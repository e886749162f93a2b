"""The papers' other classifiers and features, against scikit-learn."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn import decomposition, discriminant_analysis, linear_model
from support import blobs, fit, scores

from ecc.errors import NotApplicable
from ecc.learners import KAESA, KNN, LDC, PCA, QDC, Fisher, Prototypes, Selection
from ecc.scores.calibration import softmax
from ecc.stages.search import Index, distance_products

GAUSSIANS = [LDC(), QDC(), QDC(one_vs_rest=True), LDC(0), QDC(0)]
seeds = st.integers(0, 9999)


@given(seed=seeds, shrinkage=st.sampled_from([0, 0.3]))
def test_ldc_gives_scikit_learns_probabilities(seed, shrinkage):
    x, y = blobs(seed, 100)
    peer = discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage).fit(x.astype(float), y)
    np.testing.assert_allclose(softmax(scores(fit(LDC(shrinkage), x, y)[0], x)), peer.predict_proba(x), atol=1e-4)


@given(seed=seeds)
def test_fisherc_is_least_squares_on_one_hot_targets(seed):
    x, y = blobs(seed, 100)
    expected = linear_model.LinearRegression().fit(x.astype(float), np.eye(3)[y]).predict(x)
    np.testing.assert_allclose(scores(fit(Fisher(), x, y)[0], x), expected, atol=1e-4)


@given(seed=seeds)
def test_qdc_gives_gaussian_log_odds_in_both_forms(seed):
    x, y = blobs(seed, 100)

    def log_joint(rows):
        return multivariate_normal(x[rows].mean(axis=0), np.cov(x[rows].T, bias=True)).logpdf(x) + np.log(rows.mean())

    each_class, rest = (np.stack([log_joint((y == k) == side) for k in range(3)], axis=1) for side in (True, False))
    np.testing.assert_allclose(softmax(scores(fit(QDC(0), x, y)[0], x)), softmax(each_class), atol=1e-3)
    np.testing.assert_allclose(
        scores(fit(QDC(0, one_vs_rest=True), x, y)[0], x), each_class - rest, atol=1e-2, rtol=1e-3
    )


@pytest.mark.parametrize("learner", GAUSSIANS, ids=repr)
@pytest.mark.parametrize("fault", ["constant", "repeated", "lone row", "wide"])
def test_singular_covariances_give_finite_scores_that_tell_the_classes_apart(learner, fault):
    x, y = blobs(0, 12 if fault == "wide" else 60, 40 if fault == "wide" else 5)
    x[:, 0] = {"constant": 7, "repeated": x[:, 1]}.get(fault, x[:, 0])
    y[0] = 3 if fault == "lone row" else y[0]
    stage, facts = fit(learner, x, y)
    assert np.isfinite(scores(stage, x)).all()
    assert 0 <= facts["shrinkage"] <= 1
    assert (scores(stage, x).argmax(axis=1) == y).mean() > 0.8


@pytest.mark.parametrize("learner", GAUSSIANS, ids=repr)
def test_rows_that_are_all_the_same_get_the_commonest_class(learner):
    x = np.zeros((60, 5))
    stage, _ = fit(learner, x, np.repeat([0, 1, 2], [15, 30, 15]))
    assert np.isfinite(scores(stage, x)).all()
    assert (scores(stage, x).argmax(axis=1) == 1).all()


@given(seed=seeds, k=st.integers(1, 7), rows=st.integers(7, 700), offset=st.sampled_from([0, 1000]))
def test_both_neighbour_searches_equal_a_stable_sort_even_among_ties(seed, k, rows, offset):
    random = np.random.RandomState(seed)
    x, queries, y = (
        random.randint(4, size=(rows, 5)) + offset,
        random.randint(4, size=(30, 5)) + offset,
        np.arange(rows) % 3,
    )
    nearest = ((queries[:, None] - x) ** 2).sum(axis=2).argsort(axis=1, kind="stable")[:, :k]
    for learner in (KNN(k), KAESA(k)):
        np.testing.assert_array_equal(scores(fit(learner, x, y)[0], queries), np.eye(3)[y[nearest]].sum(axis=1))


@pytest.mark.parametrize("dimensions", [5, 130])
@pytest.mark.parametrize("k", [1, 4])
def test_the_large_search_is_exact_whether_or_not_its_sketch_helps(dimensions, k):
    random = np.random.RandomState(0)
    rows = random.randint(-3, 4, (2400, dimensions)) @ random.randint(-1, 2, (dimensions, 130))
    x, queries, y = rows[:2300], rows[2300:], np.arange(2300) % 7
    nearest = cdist(queries, x, "sqeuclidean").argsort(axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(scores(fit(KNN(k), x, y)[0], queries), np.eye(7)[y[nearest]].sum(axis=1))


@given(seed=seeds, k=st.integers(1, 5), rest=st.sampled_from([0, 1e-3, 1e-2]), scale=st.sampled_from([1e-6, 1, 1e6]))
def test_the_sketch_loses_no_neighbour_that_differs_only_outside_it(seed, k, rest, scale):
    random = np.random.RandomState(seed)
    centres = random.randn(300, 8) @ random.randn(8, 128)
    rows = (scale * (centres[random.randint(300, size=2200)] + rest * random.randn(2200, 128))).astype(np.float32)
    x, queries, index = rows[:2100], rows[2100:], Index(distance_products(torch.from_numpy(rows[:2100])))
    found, squares = index.nearest(torch.from_numpy(queries), k).numpy(), cdist(queries, x, "sqeuclidean")
    assert index.sketchable
    np.testing.assert_allclose(np.take_along_axis(squares, found, 1), np.sort(squares)[:, :k], rtol=1e-5)


def test_a_search_that_needs_no_padding_leaves_the_models_weights_alone():
    products = distance_products(torch.eye(64))
    assert Index(products).nearest(torch.eye(64), 1).flatten().tolist() == list(range(64))
    assert torch.equal(products.weight, -2 * torch.eye(64))


def test_kaesa_refuses_beforehand_when_its_table_will_not_fit():
    with pytest.raises(NotApplicable, match="table for 2,000,000 rows"):
        fit(KAESA(), np.zeros((2_000_000, 1)), np.arange(2_000_000) % 2)


@pytest.mark.parametrize("rows", [6, 80])
def test_pca_is_scikit_learns_up_to_sign(rows):
    x, y = blobs(0, rows, 9)
    expected = decomposition.PCA(3).fit_transform(x.astype(float))
    np.testing.assert_allclose(np.abs(scores(fit(PCA(3), x, y)[0], x)), np.abs(expected), atol=1e-4)


def test_random_prototypes_are_distances_to_rows_of_each_class():
    x, y = blobs()
    features = scores(fit(Prototypes(per_class=2), x, y)[0], x)
    chosen = features.argmin(axis=0)
    assert y[chosen].tolist() == [0, 0, 1, 1, 2, 2]
    np.testing.assert_allclose(features, np.linalg.norm(x[:, None] - x[chosen], axis=2), atol=1e-3)


def test_forward_selection_takes_the_useful_features_and_not_their_copies():
    random = np.random.RandomState(0)
    x = random.randn(400, 8)
    x[:, 3] = x[:, 2]
    [select] = fit(Selection(2), x, (x[:, 2] + x[:, 6] > 0).astype(int))[0].stages
    assert select.columns.tolist() == [2, 6]
