"""Metrics for rare classes, against scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from support import needs_compiler, read_csv, report

import ecc
from ecc.learners import LDC, Boosted, Integer
from ecc.scores.metrics import Metric


def noisy_scores(seed, classes, rows=150):
    random = np.random.RandomState(seed)
    y = np.append(
        np.arange(classes), random.choice(classes, rows, p=np.arange(classes, 0, -1) / sum(range(classes + 1)))
    )
    return (np.eye(classes)[y] + random.randn(len(y), classes)).round(1).astype(np.float32), y


@given(seed=st.integers(0, 999), classes=st.integers(2, 4))
def test_the_mean_loss_is_scikit_learns_figure(seed, classes):
    scores, y = noisy_scores(seed, classes)
    answers, lead = scores.argmax(axis=1), scores[:, 1].astype(float) - np.delete(scores, 1, axis=1).max(axis=1)
    expected = {
        Metric("balanced_error"): 1 - metrics.balanced_accuracy_score(y, answers),
        Metric("f1"): metrics.f1_score(y, answers, average="macro"),
        Metric("f1", 1): metrics.f1_score(y == 1, answers == 1),
        Metric("recall", 1): metrics.recall_score(y == 1, answers == 1),
        Metric("auc", 1): metrics.roc_auc_score(y == 1, lead),
    }
    for metric, figure in expected.items():
        assert metric.figure(metric.losses(y, answers, scores).mean()) == pytest.approx(figure)


@given(seed=st.integers(0, 999), limit=st.sampled_from([0, 0.05, 0.3]))
def test_the_threshold_is_the_best_of_all_that_vouch_for_the_limit(seed, limit):
    scores, y = noisy_scores(seed, 2)
    scores = np.stack([0 * y, scores[:, 1]], axis=1).astype(np.float32)
    options = [scores[:, 1] > cut for cut in [-99, *np.unique(scores[:, 1])]]
    others = int((y == 0).sum())
    most = max([0, *(k for k in range(others) if stats.binom.cdf(k, others, limit) <= 0.05)])
    options = [called for called in options if called[y == 0].sum() <= most]
    for name, score in {
        "f1": metrics.f1_score,
        "recall": metrics.recall_score,
        "error": metrics.accuracy_score,
    }.items():
        answers = (scores + Metric(name, 1, limit).offsets(scores, y)).argmax(axis=1)
        assert answers[y == 0].mean() <= limit
        assert score(y, answers) == pytest.approx(max(_quick(name, y, called) for called in options))


def _quick(name, y, called):
    found = (called & (y == 1)).sum()
    return {"f1": 2 * found / (called.sum() + y.sum()), "recall": found / y.sum(), "error": (called == y).mean()}[name]


def test_a_cross_fitted_threshold_gains_nothing_on_noise():
    fitted, crossed, metric = [], [], Metric("balanced_error", 1)
    for seed in range(40):
        scores, y = np.random.RandomState(seed).randn(100, 2), np.arange(100) % 4 // 3
        fitted.append(metric.losses(y, (scores + metric.offsets(scores, y)).argmax(axis=1), scores).mean())
        crossed.append(metric.losses(y, metric.cross_fitted(scores, y), scores).mean())
    assert np.mean(fitted) < 0.45 < 0.47 < np.mean(crossed)


@pytest.fixture(scope="module")
def rare(tmp_path_factory):
    random, store = np.random.RandomState(0), tmp_path_factory.mktemp("rare")
    y = random.rand(4000) < 0.06
    data = ecc.data.arrays(random.randn(4000, 3) + y[:, None], np.where(y, "ill", "well"), val=0.3)
    return data, store, ecc.sweep([LDC(), Boosted(rounds=8), Integer(Boosted(rounds=8))], data, store=store)


@needs_compiler
@pytest.mark.parametrize("which", [0, 2])
def test_the_reported_recall_is_that_of_the_shipped_model(rare, which, tmp_path):
    data, _, runs = rare
    question = {"metric": "recall", "limit": {"false_alarms": 0.1}}
    folder = ecc.report(runs[which : which + 1], tmp_path, **question).parent
    choice, ill = report("decision.json", tmp_path)["choice"], data.test.y == 0
    called = ecc.load(runs[which], rule=folder / "rule.json").predict(data.test.x) == "ill"
    assert (choice["metric_test"], choice["false_alarms_test"]) == pytest.approx(
        (called[ill].mean(), called[~ill].mean())
    )
    assert choice["metric_test"] > 0.5 > (runs[which].scored("test").predicted == 0)[ill].mean()
    assert 0.07 < choice["false_alarms_val"] < 0.11
    for format in ("c", "onnx")[: 2 - which // 2]:
        assert "on 800 of 800" in ecc.export(runs[which], format, tmp_path / "c", rule=folder).notes[-1]
    with pytest.raises(ecc.EccError, match="fitted to another model"):
        ecc.load(runs[1], rule=folder)


@pytest.mark.parametrize("metric", ["error", "balanced_error", "f1", "auc"])
def test_evaluate_chooses_by_the_metric_and_names_it(rare, cli, metric):
    printed = cli("evaluate", f"store={rare[1]}", f"metric={metric}", "positive=ill")
    figures = [float(row["metric_val"]) for row in read_csv(report("report.html").with_name("runs.csv"))]
    best = max(figures) if metric in ("f1", "auc") else min(figures)
    assert report("decision.json")["choice"]["metric_val"] == pytest.approx(best)
    assert f"its test {metric.replace('_', ' ')}" in printed.lower()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["metric=recall"], "limit.false_alarms"),
        (["metric=f2"], "not known"),
        (["metric=f1", "positive=il"], "Did you mean ill"),
        (["metric=recall", "limit.false_alarms=5"], "0.05 is 5%"),
        (["metric=f1", "economics.costs={ill:9}"], "set the threshold themselves"),
        (["limit.input_cost=3"], "data.costs"),
    ],
)
def test_a_question_that_makes_no_sense_is_explained(rare, cli, words, message):
    assert message in cli("evaluate", f"store={rare[1]}", *words, status=1)
