"""What every model in conf/model must do, and some settings that bring in other stages."""

import numpy as np
import pytest
import torch
from one_sample import tally_one
from pretend_device import pretend_device
from support import ROOT, STRICT_C, configured, needs_compiler, needs_gpu

import ecc
from ecc.exports import checking, compiler
from ecc.exports.c.source import sources
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import descent
from ecc.runs.counting import measure

# The ensemble's own members take a minute here. They run in the frontier experiment's test.
MEMBERS = [("SVC", {}), ("ExtraTrees", {"trees": 16}), ("Boosted", {"rounds": 4, "lead": 6}), ("MLP", {"dropout": 0.1})]
SMALLER = {"ensemble": {"model__members": [{"_target_": f"ecc.learners.{kind}", **own} for kind, own in MEMBERS]}}
MODELS = [{"model": path.stem, **SMALLER.get(path.stem, {})} for path in sorted((ROOT / "conf/model").glob("*.yaml"))]
VARIANTS = [
    {"model": "qdc", "model__one_vs_rest": True, "features": "pca"},
    {"model": "ldc", "features": "prototypes", "features__selection": "forward"},
    {"model": "qdc", "features": "prototypes", "features__selection": "kmeans"},
    {"model": "knnc", "model__k": 3, "features": "select", "features__m": 30},
    {"model": "kaesa", "model__k": 3, "features": "pca", "features__m": 8},
    {"model": "svc", "kernel": "additive_poly", "kernel__degree": 2, "kernel__normalised": True},
    {"model": "svc", "kernel": "complete_poly", "kernel__degree": 2, "model__virtual": True},
    {"model": "svc", "kernel": "poly", "kernel__degree": 1, "model__C": 1000},
    {"model": "perceptron", "kernel": "mahalanobis", "model__subclasses": 2, "model__update": "offenders"},
    {
        "model": "perceptron",
        "kernel__degree": 5,
        "kernel__normalised": True,
        "model__budget": 80,
        "model__epochs": 2,
        "model__average": True,
    },
    {"model": "reduced", "kernel": "poly", "kernel__scale": "auto"},
    {"model": "boosted", "model__lead": 3, "model__rounds": 10},
    {"model": "extra_trees", "model__lead": 3, "augment": 2},
    {"model": "mlp", "model__prune": 0.7, "model__hidden": [32, 16], "features": "pool", "bits": 8},
    {"model": "lenet", "bits": 8},
    {"model": "svc", "bits": 8},
]


@pytest.fixture(scope="module")
def data():
    return ecc.data.digits(per_class=60)


def named(values):
    return "-".join(str(value) for value in values.values() if not isinstance(value, list))


@pytest.fixture(scope="module", params=MODELS + VARIANTS, ids=named)
def trained(request, data, tmp_path_factory):
    learner = configured(**request.param)
    return learner, ecc.run(learner, data, store=tmp_path_factory.mktemp("store"), device="cpu")


def test_it_clearly_beats_chance(trained):
    assert trained[1].error_test < 0.3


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


@needs_compiler
def test_its_c_is_clean_and_agrees(trained, data):
    model = ecc.load(trained[1])
    files = sources(model)
    assert "malloc" not in files["model.c"]
    with compiler.compiled(files, flags=STRICT_C) as program:
        np.testing.assert_array_equal(program.labels(data.test.x), trained[1].scored("test").predicted)


def test_its_onnx_agrees_or_is_refused(trained, data):
    run = trained[1]
    if run.model == "kaesa":
        with pytest.raises(ecc.EccError, match="ONNX cannot express"):
            to_onnx(ecc.load(run))
    else:
        labels = checking.onnx_labels(to_onnx(ecc.load(run)), data.test.x)
        np.testing.assert_array_equal(labels, run.scored("test").predicted)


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
