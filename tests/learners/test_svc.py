"""The support vector classifier against scikit-learn's, and the parts of its solver."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pretend_device import pretend_device
from sklearn import svm
from support import blobs, fit, scores

from ecc.learners import RBF, SVC, CompletePoly, Poly
from ecc.learners.svm import machines, working_sets
from ecc.learners.svm.cache import KernelCache
from ecc.learners.svm.interior_point import Dense, interior_point
from ecc.learners.svm.learner import VOTE_GAIN
from ecc.learners.svm.solver import solve
from ecc.stages import Chain
from ecc.stages.kernels import FittedKernel

seeds = st.integers(0, 9999)


@pytest.fixture
def by_working_sets(monkeypatch):
    """Treats every problem as too large for steps of two rows."""
    monkeypatch.setattr(machines, "MOST_SHORT_ROWS", 0)
    monkeypatch.setattr(machines, "MOST_LONG_ROWS", 0)


@given(
    seed=seeds,
    rows=st.sampled_from([20, 300]),
    classes=st.integers(3, 5),
    most_rows=st.sampled_from([0, 150, 999]),
    long_row=st.sampled_from([0, 48]),
)
@settings(max_examples=20)
def test_by_pairs_it_gives_scikit_learns_decision_values_with_either_solver(seed, rows, classes, most_rows, long_row):
    x, y = blobs(seed, rows, 4, classes, spread=1.5)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(machines, "MOST_SHORT_ROWS", most_rows)
        patch.setattr(machines, "MOST_LONG_ROWS", most_rows)
        patch.setattr(machines, "LONG_ROW", long_row)
        stage, _ = fit(SVC(RBF(2), pairs=True, tolerance=1e-4), x, y)
    peer = svm.SVC(C=10, gamma=1 / 8, tol=1e-5, decision_function_shape="ovo").fit(x, y)
    theirs = peer.decision_function(x)
    np.testing.assert_allclose(scores(Chain(list(stage.stages[:-2])), x) / VOTE_GAIN, theirs, atol=0.02)
    clear = np.abs(theirs).min(axis=1) > 0.3
    assert (scores(stage, x).argmax(axis=1) == peer.predict(x))[clear].all()


def test_steps_give_the_same_machine_when_only_two_kernel_rows_can_be_held():
    x, y = blobs(0, 200, 3, 2, spread=2)
    targets = torch.tensor(2.0 * y[None] - 1)
    roomy, tight = (
        machines.Solver(FittedKernel(Chain([]), gamma=0.5), 10, 1e-3, 300, size, print)._by_steps(
            torch.tensor(x), targets
        )
        for size in (2**20, 0)
    )
    assert roomy.coefficients.equal(tight.coefficients)


def test_a_small_gaussian_problem_needs_no_working_sets_and_a_hard_one_still_gets_them(monkeypatch):
    calls = []
    monkeypatch.setattr(machines, "solve", lambda *arguments: calls.append(1) or solve(*arguments))
    x, y = blobs(0, 400, 2, 2, spread=3)
    fit(SVC(), x, y)
    assert not calls
    assert "warning" not in fit(SVC(C=1e4), x, y)[1]
    assert calls


@given(
    seed=seeds,
    rows=st.sampled_from([12, 60, 700]),
    classes=st.integers(2, 4),
    C=st.sampled_from([0.3, 10]),
    pair=st.sampled_from(
        [
            (RBF(2), {"gamma": 1 / 8}),
            (Poly(1), {"kernel": "linear"}),
            (CompletePoly(3, 0.1), {"kernel": "poly", "gamma": 0.1, "coef0": 1}),
        ]
    ),
)
@settings(max_examples=25)
def test_svc_gives_scikit_learns_decision_values(seed, rows, classes, C, pair):
    x, y = blobs(seed, rows, 4, classes, spread=1.5)
    stage, facts = fit(SVC(pair[0], C, tolerance=1e-4), x, y)
    assert "warning" not in facts
    for k, ours in enumerate(scores(stage, x).T):
        peer = svm.SVC(C=C, tol=1e-5, **pair[1]).fit(x, y == k)
        gap, free = ours - peer.decision_function(x), (np.abs(peer.dual_coef_) < 0.999 * C).any()
        # Without a free support vector the bias is not unique.
        np.testing.assert_allclose(gap if free else gap - gap.mean(), 0, atol=0.02 * max(1, np.abs(ours).max() / 5))


@pytest.mark.parametrize("kernel", [Poly(1), Poly(3), RBF(1)], ids=repr)
def test_an_svm_on_two_unscaled_rows_ends(kernel):
    x = np.array([[1e5, 1e5 + 1], [1e5 + 2, 1e5]])
    stage, facts = fit(SVC(kernel), x, [0, 1])
    assert "warning" in facts or scores(stage, x).argmax(axis=1).tolist() == [0, 1]


def test_the_solver_reports_its_iteration_limit():
    assert "iteration limit" in fit(SVC(max_rounds=1), *blobs(0, 900, spread=3))[1]["warning"]


def test_a_small_kernel_cache_stays_small_and_right():
    torch.manual_seed(0)
    x, space = torch.randn(50, 3), FittedKernel(Chain([]), gamma=0.5)
    cache, gram = KernelCache(space, x, size=7 * 96 * 4), torch.exp(-0.5 * torch.cdist(x, x) ** 2).double()
    for _ in range(20):
        change = torch.randn(2, 50).double() * (torch.rand(50) < 0.25)
        torch.testing.assert_close(cache.product(change), change @ gram, atol=1e-4, rtol=0)
    assert cache.rows.shape == (1, 7, 96)


def test_free_vectors_by_the_thousand_take_few_rounds(by_working_sets):
    x, y = blobs(0, 2500, 30, 2, spread=9)
    stage, facts = fit(SVC(RBF(30)), x, y)
    peer = svm.SVC(C=10, gamma=1 / 1800).fit(x, y == 0)
    assert (np.abs(peer.dual_coef_) < 9.99).sum() > 1000
    assert facts["rounds"] <= 15
    np.testing.assert_allclose(scores(stage, x)[:, 0], peer.decision_function(x), atol=0.01)


@pytest.mark.parametrize(
    ("kernel", "C", "same"),
    [
        (Poly(1), 300, {"kernel": "linear"}),
        (CompletePoly(4, 0.5), 10, {"kernel": "poly", "degree": 4, "gamma": 0.5, "coef0": 1}),
        (RBF(1), 3000, {"gamma": 0.5}),
    ],
    ids=repr,
)
def test_overlapping_classes_in_two_dimensions_take_few_rounds(kernel, C, same, by_working_sets):
    x, y = blobs(0, 800, 2, 2, spread=2.5)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    stage, facts = fit(SVC(kernel, C), x, y)
    assert ("warning" not in facts, facts["rounds"] <= 12) == (True, True), facts
    expected = svm.SVC(C=C, **same).fit(x, y == 0).decision_function(x)
    np.testing.assert_allclose(scores(stage, x)[:, 0], expected, atol=0.1, rtol=0.1)


def test_repeated_rows_become_one_vector_and_act_as_a_larger_c():
    x, y = blobs(0, 60, 4, spread=2)
    (once, few), (thrice, facts) = fit(SVC(RBF(2), 3), x, y), fit(SVC(RBF(2), 1), x.repeat(3, axis=0), y.repeat(3))
    assert facts["support_vectors"] == pytest.approx(few["support_vectors"], abs=1)
    np.testing.assert_allclose(scores(thrice, x), scores(once, x), atol=0.01)


@given(seed=seeds, degree=st.integers(1, 3))
@settings(max_examples=6)
def test_a_low_rank_kernel_is_found_and_solved_like_the_dense_one_on_any_device(seed, degree):
    x, y = (torch.tensor(part, dtype=torch.float64) for part in blobs(seed, 40, 2, 2, spread=2))
    gram, space = (x @ x.T / 9 + 1) ** degree, FittedKernel(Chain([]), degree, 1 / 9, 1)
    problem = [part[None] for part in (2 * y - 1, 0 * y, y - 1, y)]
    expected = interior_point(Dense(gram[None]), *problem) @ gram
    with pretend_device() as device:
        whole = KernelCache(space, x.to(device), 2**20).low_rank(1e-8)
        root, found = whole.root.cpu(), interior_point(whole, *(part.to(device) for part in problem)).cpu()
    assert len(root) <= (degree + 1) * (degree + 2) / 2
    torch.testing.assert_close(root.T @ root, gram)
    torch.testing.assert_close(found @ gram, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("classes", [2, 4])
def test_it_converges_when_free_vectors_outnumber_the_largest_working_set(classes, monkeypatch, by_working_sets):
    monkeypatch.setattr(working_sets, "LARGEST", 512)
    x, y = blobs(0, 1800, 8, classes, spread=3)
    stage, facts = fit(SVC(RBF(2)), x, y)
    peer = svm.SVC(C=10, gamma=1 / 8).fit(x, y == 0)
    assert (np.abs(peer.dual_coef_) < 9.99).sum() > 2 * 512
    assert ("warning" not in facts, facts["rounds"] <= 40) == (True, True), facts
    np.testing.assert_allclose(scores(stage, x)[:, 0], peer.decision_function(x), atol=0.01)


@given(seed=seeds, features=st.sampled_from([5, 140, 700]), share=st.sampled_from([0.1, 1]), gaussian=st.booleans())
@settings(max_examples=12)
def test_tiles_of_sparse_and_dense_rows_give_the_plain_kernel(seed, features, share, gaussian):
    torch.manual_seed(seed)
    x = torch.randn(1200, features) * (torch.rand(1200, features) < share) / (features * share) ** 0.5
    space = FittedKernel(Chain([]), gamma=0.5) if gaussian else FittedKernel(Chain([]), 2, 0.1, 1)
    gram = torch.exp(-0.5 * torch.cdist(x.double(), x.double()) ** 2) if gaussian else (x @ x.T / 10 + 1).double() ** 2
    cache, members = KernelCache(space, x, 2**20), torch.randperm(1200)[:601]
    for _ in range(3):
        change = torch.randn(3, 1200).double() * (torch.rand(3, 1200) < 0.1)
        torch.testing.assert_close(cache.product(change), change @ gram, atol=1e-3, rtol=0)
    torch.testing.assert_close(cache.among(members[None])[0].double(), gram[members][:, members], atol=1e-4, rtol=1e-4)
    cosines = gram / gram.diag().sqrt() / gram.diag().sqrt()[:, None]
    found = cache.closeness(members[:9], weights := torch.rand(9))
    torch.testing.assert_close(found.double(), (cosines[members[:9]] * weights[:, None]).amax(dim=0), atol=1e-4, rtol=0)
