from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import blobs, fit, scores

import ecc
from ecc.learners import RBF, AdditivePoly, CompletePoly, Mahalanobis, Perceptron, Poly

SCALES = np.array([1, 2, 0.5, 3])
KERNELS = [
    (Poly(1), lambda a, b: a @ b),
    (Poly(3, 0.5), lambda a, b: (0.5 * a @ b) ** 3),
    (CompletePoly(2, offset=2), lambda a, b: (a @ b + 2) ** 2),
    (CompletePoly(3, normalised=True), lambda a, b: ((a @ b + 1) / np.sqrt((a @ a + 1) * (b @ b + 1))) ** 3),
    (AdditivePoly(3), lambda a, b: ((a * b + 1) ** 3).sum()),
    (RBF(2), lambda a, b: np.exp(-((a - b) ** 2).sum() / 8)),
    (Mahalanobis(2, scales=tuple(SCALES)), lambda a, b: np.exp(-(((a - b) / SCALES) ** 2).sum() / 8)),
]


def one_row_loop(x, y, kernel, learner):
    """Support vectors, first-pass mistakes and final scores, a row at a time."""
    x, classes = x.astype(np.float64), y.max() + 1
    gram = np.array([[kernel(a, b) for b in x] for a in x])
    weights, bias, support, mistakes, history = np.zeros((len(x), classes)), np.zeros(classes), [], [], []
    for step in range(learner.epochs * len(x)):
        i = step % len(x)
        score, signs = gram[i] @ weights + bias, np.where(np.arange(classes) == y[i], 1.0, -1.0)
        if step < len(x) and score.argmax() != y[i]:
            mistakes.append(i)
        if learner.update == "all":
            update = signs * (signs * score <= learner.margin)
        else:
            offenders = [k for k in range(classes) if k != y[i] and score[y[i]] - score[k] <= learner.margin]
            offenders = (
                [max(offenders, key=lambda k: score[k])] if offenders and learner.update == "rival" else offenders
            )
            update = np.array(
                [bool(offenders) if k == y[i] else -(k in offenders) / max(len(offenders), 1) for k in range(classes)]
            )
        if update.any() and len(support) == learner.budget:
            weights[support] += np.outer(
                np.linalg.pinv(gram[np.ix_(support, support)], 1e-10) @ gram[support, i], update
            )
        elif update.any():
            if i not in support:
                support.append(i)
            weights[i] += update
        bias = bias + update * learner.bias
        history.append(gram @ weights + bias)
    return support, mistakes, np.mean(history, axis=0) if learner.average else history[-1]


@given(seed=st.integers(0, 9999), rows=st.integers(4, 110), block=st.integers(1, 64), pair=st.sampled_from(KERNELS))
@settings(max_examples=60)
def test_any_block_size_gives_the_one_row_loops_model(seed, rows, block, pair):
    (x, y), learner = blobs(seed, rows, 4, spread=2.5), Perceptron(pair[0], shuffle=False, block=block)
    support, mistakes, expected = one_row_loop(x, y, pair[1], learner)
    stage, facts = fit(learner, x, y)
    assert learner.online(range(3), "cpu").partial_fit(x, y).support == support
    assert (facts["support_vectors"], facts["mistakes_at"]) == (len(support), mistakes)
    np.testing.assert_allclose(scores(stage, x), expected, atol=1e-4 * np.abs(expected).max())


@given(seed=st.integers(0, 9999), offset=st.sampled_from([30, 300, 3000]), block=st.integers(1, 32))
@settings(max_examples=15)
def test_scores_that_float32_cannot_resolve_are_decided_as_in_the_one_row_loop(seed, offset, block):
    random, learner = np.random.RandomState(seed), Perceptron(Poly(1), shuffle=False, block=block)
    x, y = random.randint(3, size=(100, 4)) + offset, np.arange(100) % 3  # whole numbers, so float64 is exact
    online = learner.online(range(3), "cpu").partial_fit(x, y)
    assert (online.support, online.mistakes) == one_row_loop(x, y, KERNELS[0][1], learner)[:2]


@given(
    seed=st.integers(0, 9999),
    learner=st.builds(
        Perceptron,
        kernel=st.just(RBF(2)),
        update=st.sampled_from(["all", "rival", "offenders"]),
        margin=st.sampled_from([0, 0.37]),
        bias=st.booleans(),
        epochs=st.integers(1, 3),
        average=st.booleans(),
        budget=st.sampled_from([None, 9]),
        shuffle=st.just(False),
        block=st.integers(1, 64),
    ),
)
@settings(max_examples=60)
def test_every_variation_equals_the_one_row_loop(seed, learner):
    x, y = blobs(seed, 50, 4, spread=2)
    support, _, expected = one_row_loop(x, y, KERNELS[5][1], learner)
    stage, facts = fit(learner, x, y)
    assert facts["support_vectors"] == len(support) <= (learner.budget or 50)
    np.testing.assert_allclose(scores(stage, x), expected, atol=2e-3)


@given(cuts=st.lists(st.integers(0, 1200), max_size=5), subclasses=st.integers(1, 2))
@settings(max_examples=8)
def test_a_stream_in_chunks_gives_the_model_of_one_pass(cuts, subclasses):
    (x, y), learner = blobs(1, 1200, 4, spread=2), Perceptron(CompletePoly(2), subclasses=subclasses, shuffle=False)
    online, names = learner.online(["a", "b", "c"], "cpu"), np.array(["a", "b", "c"])
    for rows in np.split(np.arange(1200), sorted(cuts)):
        online.partial_fit(x[rows], names[y[rows]])
    whole = scores(fit(learner, x, y)[0], x)
    np.testing.assert_array_equal(online.decision_function(x), whole)
    np.testing.assert_array_equal(online.predict(x), names[whole.argmax(axis=1)])


def test_subclasses_let_a_linear_perceptron_learn_xor():
    random = np.random.RandomState(0)
    corners = random.choice([-1, 1], (3000, 2))
    x, y, plain = (
        corners + 0.2 * random.randn(3000, 2),
        (corners[:, 0] == corners[:, 1]).astype(int),
        Perceptron(Poly(1)),
    )
    errors = [
        (scores(fit(learner, x, y)[0], x).argmax(axis=1) != y).mean()
        for learner in (plain, replace(plain, subclasses=2))
    ]
    assert errors[0] > 0.2 > 0.02 > errors[1]


def test_a_stream_refuses_what_it_cannot_do():
    with pytest.raises(ecc.EccError, match="all the training rows"):
        Perceptron(RBF("auto")).online([0, 1])
    with pytest.raises(ecc.EccError, match="not among the classes"):
        Perceptron().online([0, 1]).partial_fit([[1.0]], [2])


def test_degree_12_on_bytes_stays_finite_and_degree_80_is_a_clear_error(tmp_path):
    data = ecc.data.digits(range=(0, 255))
    for learner in (Perceptron(Poly(12)), ecc.learners.SVC(Poly(12))):
        run = ecc.run(learner, data, store=tmp_path)
        assert np.isfinite(run.scored("test").scores).all()
        assert run.error_test < 0.3
    with pytest.raises(ecc.EccError, match="overflows"):
        ecc.run(Perceptron(Poly(80)), data, store=tmp_path)
