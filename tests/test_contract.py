"""What every model must do."""

import numpy as np
import pytest
import torch
from contract import MODELS, ONE_CLASS, ONE_CLASS_VARIANTS, VARIANTS, mixed_table, named
from one_sample import tally_one
from pretend_device import pretend_device
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestCentroid
from support import STRICT_C, configured, needs_compiler, needs_gpu

import ecc
from ecc.data.splits import draw_per_class
from ecc.exports import checking
from ecc.exports.c.source import sources
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import descent
from ecc.runs.counting import measure
from ecc.targets import compiler


@pytest.fixture(scope="module")
def data():
    return ecc.data.digits(per_class=60)


@pytest.fixture(scope="module", params=MODELS + VARIANTS, ids=named)
def trained(request, data, tmp_path_factory):
    learner = configured(**request.param)
    return learner, ecc.run(learner, data, store=tmp_path_factory.mktemp("store"), device="cpu")


@pytest.fixture(scope="module")
def nearest_mean_error(data):
    """What the simplest of scikit-learn's classifiers reaches from as many rows."""
    train = draw_per_class(data.train, 60, seed=0)
    return 1 - NearestCentroid().fit(train.x, train.y).score(data.test.x, data.test.y)


@pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")
def test_it_is_about_as_good_as_the_nearest_mean_or_better(trained, nearest_mean_error):
    run = trained[1]
    handicapped = run.model in ("tree", "perceptron") or run.result["settings"].get("features")  # one pass; few inputs
    assert run.error_test <= nearest_mean_error * (2.2 if handicapped else 1)


def test_the_same_seed_gives_the_same_model(trained, data, tmp_path):
    learner, run = trained
    again = ecc.run(learner, data, store=tmp_path, device="cpu")
    assert again.result["files"] == run.result["files"]


def test_scores_survive_saving_and_do_not_depend_on_batching(trained, data):
    model, stored = ecc.load(trained[1]), trained[1].scored("test").scores
    np.testing.assert_array_equal(model.scores(data.test.x), stored)
    pieces = np.concatenate([model.scores(piece) for piece in np.split(data.test.x[:40], [1, 2, 9])])
    np.testing.assert_allclose(pieces, stored[:40], atol=2e-4 * np.abs(stored).max())


def test_its_count_equals_the_trace_or_a_one_sample_tally(trained, data):
    run = trained[1]
    stages, x = ecc.load(run).stages, torch.from_numpy(data.test.x[:12])
    if not stages.branches:
        assert run.flops == run.flops_fvcore == run.flops_worst == run.flops_test
        assert all(row["flops"] == row["flops_fvcore"] for row in run.result["stages"])
        return
    assert run.flops_fvcore is None
    counted = measure(stages, x)
    answers, flops = zip(*(tally_one(stages, row) for row in x))
    np.testing.assert_array_equal(counted.flops, flops)
    np.testing.assert_allclose(counted.scores, np.stack(answers), atol=1e-3)
    assert run.flops_test == pytest.approx(run.scored("test").flops.mean())
    assert run.scored("test").flops.max() <= run.flops_worst


def test_it_trains_on_a_second_device(trained, tmp_path, monkeypatch):
    few = ecc.data.digits(per_class=9)  # every operator on the pretend device goes through Python
    monkeypatch.setattr(descent, "MIN_STEPS", 40)
    here = ecc.run(trained[0], few, store=tmp_path / "here", device="cpu")
    with pretend_device() as device:
        elsewhere = ecc.run(trained[0], few, store=tmp_path / "elsewhere", device=device)
    assert elsewhere.device == "meta"
    assert elsewhere.error_test == pytest.approx(here.error_test, abs=0.06)
    # Gradient descent magnifies the rounding differences between the devices' optimisers.
    agreement = (elsewhere.scored("test").predicted == here.scored("test").predicted).mean()
    assert agreement > (0.8 if "steps" in here.result["facts"] else 0.97)


@needs_gpu
def test_it_trains_on_cuda(trained, data, tmp_path):
    learner, run = trained
    on_gpu = ecc.run(learner, data, store=tmp_path, device="cuda")
    assert on_gpu.error_test == pytest.approx(run.error_test, abs=0.03)
    labels = [ecc.load(on_gpu, device=device).scores(data.test.x).argmax(axis=1) for device in ("cpu", "cuda")]
    assert (labels[0] != labels[1]).sum() <= 1


@pytest.fixture(scope="module")
def table():
    return mixed_table()


def exported(run, format, x):
    """The labels and the scores that an export gives."""
    model = ecc.load(run)
    if format == "onnx":
        return checking.onnx_answers(to_onnx(model), x)
    files = sources(model)
    assert "malloc" not in files["model.c"]
    with compiler.compiled(files, flags=STRICT_C) as program:
        return program.answers(x)


def assert_export_agrees(run, format, x):
    (labels, scores), stored = exported(run, format, x), run.scored("test")
    np.testing.assert_array_equal(labels, stored.predicted)
    close = np.abs(scores - stored.scores) <= 1e-3 * np.ptp(stored.scores, axis=1, keepdims=True)
    assert close.all(axis=1).mean() >= (0.99 if run.model in ("knnc", "kaesa") else 1)  # neighbours may be equally near


FORMATS = [pytest.param("c", marks=needs_compiler), "onnx"]


@pytest.mark.parametrize("format", FORMATS)
def test_its_exports_are_clean_and_give_its_scores(trained, data, format):
    assert_export_agrees(trained[1], format, data.test.x)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("values", [model for model in MODELS if model["model"] not in ("lenet", "convnet")], ids=named)
def test_it_learns_and_exports_a_table_with_blanks_and_categories(values, format, table, tmp_path_factory):
    run = ecc.run(configured(**values), table, store=tmp_path_factory.getbasetemp() / "tables", device="cpu")
    assert run.error_test <= 0.1
    assert_export_agrees(run, format, table.test.x)


@pytest.fixture(scope="module")
def normal_rows():
    return mixed_table(normal=0)


@pytest.fixture(scope="module", params=ONE_CLASS + ONE_CLASS_VARIANTS, ids=named)
def one_class(request, normal_rows, tmp_path_factory):
    learner = configured(**request.param)
    return learner, ecc.run(learner, normal_rows, store=tmp_path_factory.mktemp("store"), device="cpu")


def test_a_one_class_model_finds_the_classes_that_it_never_saw(one_class):
    scored = one_class[1].scored("test")
    assert roc_auc_score(scored.y, scored.scores[:, 1]) > 0.9
    assert len(np.unique(scored.scores[:, 0])) == 1


def test_a_one_class_model_is_repeatable_saved_and_counted_like_any_other(one_class, normal_rows, tmp_path):
    test_the_same_seed_gives_the_same_model(one_class, normal_rows, tmp_path)
    test_scores_survive_saving_and_do_not_depend_on_batching(one_class, normal_rows)
    test_its_count_equals_the_trace_or_a_one_sample_tally(one_class, normal_rows)


def test_a_one_class_model_trains_on_a_second_device(one_class, normal_rows, tmp_path):
    learner, here = one_class
    with pretend_device() as device:
        elsewhere = ecc.run(learner, normal_rows, store=tmp_path, device=device)
    assert elsewhere.device == "meta"
    np.testing.assert_allclose(elsewhere.scored("test").scores, here.scored("test").scores, rtol=1e-2)


@pytest.mark.parametrize("format", FORMATS)
def test_a_one_class_models_exports_give_its_scores_even_where_floats_overflow(one_class, normal_rows, format):
    run = one_class[1]
    wild = np.concatenate([normal_rows.train.x[:1] * [size, size, size, 1] for size in (1e9, -1e25, 1e35)])
    x = np.concatenate([normal_rows.test.x, wild], dtype=np.float32)
    labels, scores = exported(run, format, x)
    expected = ecc.load(run).scores(x)
    np.testing.assert_allclose(scores, expected, rtol=1e-3, atol=1e-3)
    np.testing.assert_array_equal(labels, expected.argmax(axis=1))
    assert labels[-len(wild) :].all()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.zeros(3),
        lambda x: x.numpy(),
        lambda x: torch.rand(3, generator=torch.Generator(), device=x.device),
        lambda x: torch.zeros(3)[x.long()],
    ],
)
def test_the_pretend_device_catches_device_bugs(mistake):
    with pretend_device() as device, pytest.raises((RuntimeError, TypeError)):
        mistake(torch.ones(3, device=device))


def test_the_pretend_device_keeps_the_values_of_a_list():
    with pretend_device() as device:
        x = torch.arange(10).view(2, 5).to(device)
        x[1, [0, 4]] = x.new_tensor([-1, -2])
        assert x[:, [4, 1, 0]].tolist() == [[4, 1, 0], [-2, 6, -1]]
