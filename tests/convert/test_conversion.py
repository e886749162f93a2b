"""Users' estimators as stages."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import (
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from support import STRICT_C, blobs, fit, needs_compiler, report, scores

import ecc
from ecc.convert.checking import Unconvertible, checked
from ecc.convert.from_sklearn import step_stages
from ecc.convert.parts import steps_of
from ecc.exports import checking
from ecc.exports.c.source import sources
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import QDC, Estimator, Rows
from ecc.stages.foreign import foreign_part
from ecc.targets import compiler

CONVERTIBLE = [
    linear_model.LogisticRegression(),
    linear_model.RidgeClassifier(),
    make_pipeline(preprocessing.StandardScaler(), decomposition.PCA(3, whiten=True), svm.LinearSVC(random_state=0)),
    make_pipeline(preprocessing.MinMaxScaler(), svm.SVC()),
    svm.SVC(kernel="poly", coef0=1),
    svm.SVC(kernel="linear"),
    discriminant_analysis.QuadraticDiscriminantAnalysis(),
    naive_bayes.GaussianNB(),
    neighbors.KNeighborsClassifier(),
    neural_network.MLPClassifier([9], solver="lbfgs", random_state=0),
    tree.DecisionTreeClassifier(random_state=0),
    ensemble.RandomForestClassifier(15, random_state=0),
    ensemble.ExtraTreesClassifier(15, max_depth=4, random_state=0),
    ensemble.GradientBoostingClassifier(n_estimators=10, random_state=0),
    ensemble.HistGradientBoostingClassifier(max_iter=10),
]


@needs_compiler
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("estimator", CONVERTIBLE, ids=lambda e: "".join(repr(e).split())[:40])
def test_a_converted_estimator_predicts_the_same_in_every_form(estimator, classes, tmp_path):
    data = ecc.data.arrays(*blobs(0, 400, 5, classes, spread=2), scale=False)
    model = ecc.load(ecc.run(estimator, data, store=tmp_path))
    expected = clone(estimator).fit(data.train.x.astype(float), data.train.y).predict(data.test.x.astype(float))
    assert model.run.flops > 0
    assert model.run.flops_fvcore in (None, model.run.flops)
    np.testing.assert_array_equal(model.run.scored("test").predicted, expected)
    np.testing.assert_array_equal(checking.onnx_answers(to_onnx(model), data.test.x)[0], expected)
    with compiler.compiled(sources(model), flags=STRICT_C) as program:
        np.testing.assert_array_equal(program.labels(data.test.x), expected)


def test_another_estimator_is_stored_as_scores_with_missing_flops(cli, digits):
    run = ecc.run(naive_bayes.MultinomialNB(), digits)
    ecc.run(QDC(), digits)
    assert (run.flops, run.bytes) == (None, None)
    assert run.error_test < 0.2
    assert "Left off the front, for lack of a cost: MultinomialNB" in cli("evaluate")
    assert [row["flops"] for row in report("runs.csv") if row["model"] == "MultinomialNB"] == [""]
    assert "only its scores are stored" in cli("export", f"run={run.folder}", status=1)
    assert "only its scores are stored" in cli("predict", f"run={run.folder}", "input=a.csv", "output=b.csv", status=1)


def even_and_odd(seed=0, rows=200):
    """Trees that are trained on the first have their thresholds on the values of the second."""
    random = np.random.RandomState(seed)
    even = 2.0 * random.randint(-10, 30, (rows, 3))
    return even, ((even // 6).sum(axis=1) % 3).astype(int), 2.0 * random.randint(-10, 30, (3000, 3)) + 1


SCALERS = [
    preprocessing.StandardScaler(),
    preprocessing.StandardScaler(with_mean=False),
    preprocessing.MinMaxScaler(),
    preprocessing.RobustScaler(),
    preprocessing.MaxAbsScaler(),
    feature_selection.SelectKBest(k=2),
]
TREES = [
    tree.DecisionTreeClassifier(random_state=0),
    ensemble.RandomForestClassifier(3, random_state=0),
    ensemble.GradientBoostingClassifier(n_estimators=2, random_state=0),
    ensemble.HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=3),
]


@settings(max_examples=15)
@given(st.lists(st.sampled_from(SCALERS), min_size=1, max_size=2), st.sampled_from(TREES), st.integers(0, 99))
def test_trees_after_scalers_convert_exactly_on_their_thresholds(steps, trees, seed):
    x, y, odd = even_and_odd(seed)
    pipeline = make_pipeline(*map(clone, steps), clone(trees))
    stage, _ = fit(Estimator(pipeline), x, y)
    assert foreign_part(stage) is None
    np.testing.assert_array_equal(scores(stage, odd).argmax(axis=1), pipeline.fit(x, y).predict(odd))


@pytest.mark.parametrize("steps", [[], SCALERS[:1]], ids=["alone", "scaled"])
def test_our_own_scaler_moves_no_value_across_a_trees_threshold(steps, tmp_path):
    x, y, odd = even_and_odd()
    data, pipeline = ecc.data.arrays(x, y), clone(make_pipeline(*steps, TREES[0]))
    model = ecc.load(ecc.run(pipeline, data, store=tmp_path))
    expected = pipeline.fit(data.train.x.astype(float), data.train.y).predict(odd)
    np.testing.assert_array_equal(model.predict(odd), expected)


def test_the_check_catches_thresholds_that_are_off_by_one_float():
    x, y, _ = even_and_odd()
    right = step_stages(steps_of(clone(TREES[0]).fit(x, y))).stages[0]
    rows = Rows(torch.tensor(x).float(), torch.tensor(y), 3)
    assert checked(right, right, rows.x).stages[0] is right
    for towards in (-1e9, 1e9):
        wrong = right.replace(
            nodes=right.nodes.replace(threshold=right.nodes.threshold.nextafter(torch.tensor(towards)))
        )
        with pytest.raises(Unconvertible, match="agrees with its conversion to stages on only"):
            checked(wrong, right, rows.x)


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (ensemble.GradientBoostingClassifier(n_estimators=3), 3),
        (ensemble.GradientBoostingClassifier(n_estimators=3), 2),
        (ensemble.GradientBoostingClassifier(n_estimators=3, loss="exponential"), 2),
        (ensemble.GradientBoostingClassifier(n_estimators=3, init="zero"), 3),
        (ensemble.HistGradientBoostingClassifier(max_iter=3), 3),
        (svm.SVC(gamma="scale"), 2),
    ],
)
def test_scores_built_from_private_attributes_and_priors_are_scikit_learns(estimator, classes):
    x, y = blobs(0, 120, 3, 5)
    x, y = x.astype(float), y.clip(max=classes - 1)  # classes of unequal size
    ours = scores(step_stages([estimator.fit(x, y)]), x)
    ours = ours[:, 1] - ours[:, 0] if classes == 2 else ours
    np.testing.assert_allclose(ours, estimator.decision_function(x), atol=1e-4)


@needs_compiler
@pytest.mark.parametrize("classifier", [linear_model.LogisticRegression(), TREES[0]], ids=["linear", "tree"])
def test_a_frozen_imputer_fills_blanks_with_its_own_values(classifier, tmp_path):
    x, y = blobs(0, 300, 4, 3)
    x[::4, 1] = np.nan
    frame, columns = pd.DataFrame(x, columns=list("abcd")), ["d", "b", "a"]
    imputer = impute.SimpleImputer(strategy="constant", fill_value=9)
    theirs = make_pipeline(imputer, clone(classifier)).fit(frame[columns][:60], y[:60])
    data = ecc.data.arrays(frame, y)
    model, rows = ecc.load(ecc.run(FrozenEstimator(theirs), data, store=tmp_path)), frame.iloc[data.test.index]
    expected = theirs.predict(rows[columns])
    np.testing.assert_array_equal(model.predict(rows), expected)
    np.testing.assert_array_equal(checking.onnx_answers(to_onnx(model), data.test.x)[0], expected)
    with compiler.compiled(sources(model), flags=STRICT_C) as program:
        np.testing.assert_array_equal(program.labels(data.test.x), expected)
