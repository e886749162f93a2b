"""Users' own modules and estimators, and ours inside scikit-learn."""

import warnings

import numpy as np
import pytest
import torch
from sklearn import (
    decomposition,
    discriminant_analysis,
    ensemble,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from support import STRICT_C, blobs, needs_compiler, report
from torch import nn

import ecc
from ecc.exports import checking, compiler
from ecc.exports.c.source import sources
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import KNN, QDC, SVC, Module, RandomForest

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
    np.testing.assert_array_equal(checking.onnx_labels(to_onnx(model), data.test.x), expected)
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


def test_a_plain_module_becomes_stages(digits, tmp_path):
    run = ecc.run(Module(Plain(), epochs=10), digits, store=tmp_path)
    assert run.flops == run.flops_fvcore == 256 * 19 + 256 + 64 * 3 + 1290 + 10
    assert (ecc.load(run).predict(digits.test.x) != digits.test.y).mean() == run.error_test < 0.08


def test_any_other_module_is_counted_while_it_runs_or_not_at_all(digits, tmp_path):
    counted, unknown = (
        ecc.run(Module(Residual(f), epochs=10), digits, store=tmp_path) for f in (torch.sigmoid, torch.erf)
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
        "_target_: ecc.learners.Module\nepochs: 5\nmodule: {_target_: my_nets.net, width: 8}"
    )
    (tmp_path / "conf/model/theirs.yaml").write_text("_target_: sklearn.svm.LinearSVC\nC: 0.1")
    assert "3 trained" in cli("train", "-m", "model=mine,theirs", "model.module.width=8,16")
    assert sorted(run.flops for run in ecc.stored_runs()) == [1232, 1300, 2444]


@pytest.mark.parametrize("learner", [None, QDC(), KNN(), SVC(), RandomForest(8)], ids=repr)
def test_the_wrapper_passes_check_estimator(learner):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(ecc.Classifier(learner), on_fail=None)
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []
    assert len(results) > 40
