"""Sweeps from Python."""

import io
import threading
import time
from dataclasses import dataclass
from types import SimpleNamespace

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import blobs

import ecc
from ecc.cli.config import composing
from ecc.cli.overrides import Request
from ecc.cli.plan import plan
from ecc.config.building import learner_of
from ecc.config.configs import CONF
from ecc.config.grids import EARLIER
from ecc.config.presets import experiment_rounds
from ecc.errors import EccWarning
from ecc.execution.pool import local_devices
from ecc.io import progress
from ecc.learners import KNN, LDC, PCA, QDC, Augmented, Pipeline, features
from ecc.stages.hardware import cgroup_room
from ecc.sweeps.dispatching import Dispatcher


@pytest.fixture(scope="module")
def data():
    return ecc.data.arrays(*blobs(0, 600))


def test_it_gives_each_learners_runs_in_order_and_warns_of_a_failure(data, tmp_path):
    with pytest.warns(EccWarning, match="more than the 408 training rows"):
        runs = ecc.sweep([QDC(), KNN(999), LDC()], data, seeds=range(2), store=tmp_path)
    assert [(run.model, run.seed) for run in runs] == [("qdc", 0), ("qdc", 1), ("ldc", 0), ("ldc", 1)]
    assert runs[2].folder == ecc.run(LDC(), data, store=tmp_path).folder
    assert "more than the 408" in ecc.report(runs, tmp_path / "report").read_text()


def test_workers_train_a_learner_that_was_defined_on_the_spot(data, tmp_path):
    @dataclass(frozen=True)
    class Mine:
        shrinkage: float

        def fit(self, train, context):
            return LDC(self.shrinkage).fit(train, context)

    apart, here = (ecc.sweep([Mine(0.1), Mine(0.9)], data, store=tmp_path / str(n), jobs=n) for n in (2, 1))
    assert len(apart) == 2
    assert [(run.folder.name, run.result["files"]) for run in apart] == [
        (run.folder.name, run.result["files"]) for run in here
    ]


def test_work_is_shared_within_a_sweep_and_not_beyond_it(data, tmp_path, monkeypatch):
    calls = []
    real = features.principal_axes
    monkeypatch.setattr(features, "principal_axes", lambda x: calls.append(1) or real(x))
    for sweeps in (1, 2):
        ecc.sweep([Pipeline(PCA(m), LDC()) for m in (2, 3, 4)], data, store=tmp_path, force=True)
        assert len(calls) == sweeps


@pytest.mark.parametrize("name", [path.stem for path in sorted((CONF / "experiment").iterdir())])
def test_a_named_experiment_has_the_learners_that_hydra_composes(name):
    def described(rounds):
        return [
            (point.config["seed"], point.config["data"]["per_class"], point.only, point.most_rows, point.values)
            + (() if point.config["model"].get("members") == EARLIER else (learner_of(point.config),))
            for points in rounds
            for point in points
        ]

    ours = experiment_rounds(name, {}, {})
    with composing("train", request := Request.parse([f"experiment={name}"])) as composer:
        assert described(ours) == described(plan(request, composer))


def test_a_mistyped_experiment_gets_a_suggestion(data):
    with pytest.raises(ecc.EccError, match="Did you mean experiment=quick"):
        ecc.sweep("quik", data)


def test_each_of_several_gpus_gets_a_worker(monkeypatch):
    monkeypatch.setattr("ecc.execution.pool.usable_gpus", lambda: 2)
    _, workers = Dispatcher(-1).deal([*range(5)], "auto")
    assert local_devices("auto", workers) == ["cuda:0", "cuda:1"]


@pytest.mark.parametrize(("asked", "device", "workers"), [(-1, "auto", 1), (-1, "cuda:0", 1), (3, "auto", 3)])
def test_one_gpu_gets_one_worker_unless_more_are_asked_for(monkeypatch, asked, device, workers):
    monkeypatch.setattr("ecc.execution.pool.usable_gpus", lambda: 1)
    assert Dispatcher(asked).deal([*range(5)], device)[1] == workers


@given(jobs=st.integers(1, 99), count=st.integers(1, 9), pack=st.none() | st.integers(1, 20), remote=st.booleans())
def test_every_job_is_dealt_once_and_no_worker_is_left_without_a_batch(jobs, count, pack, remote):
    launcher = SimpleNamespace(remote=True) if remote else None
    batches, workers = Dispatcher(count, pack, launcher).deal([*range(jobs)], "cpu")
    assert sum(batches, []) == [*range(jobs)]
    assert workers == len(batches) if remote else 1 <= workers <= min(count, len(batches))


def test_a_learner_that_cannot_be_sent_to_a_worker_fails_with_the_reason(data, tmp_path):
    lock = threading.Lock()

    @dataclass(frozen=True)
    class Locked:
        def fit(self, train, context):
            with lock:
                return LDC().fit(train, context)

    with pytest.warns(EccWarning, match="did not start.*pickle"):
        assert ecc.sweep([Locked()], data, store=tmp_path, jobs=2) == []


@dataclass(frozen=True)
class Slow:
    def fit(self, train, context):
        context.progress(0.4)
        time.sleep(0.6)
        return LDC().fit(train, context)


@pytest.mark.parametrize("train", [ecc.run, lambda learner, data, store: ecc.sweep([learner], data, store=store)])
def test_a_long_job_shows_how_far_its_teacher_is(data, tmp_path, monkeypatch, capsys, train):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.1)
    train(Augmented(LDC(), 1, teacher=Slow()), data, store=tmp_path)
    assert ": slow: 40%" in capsys.readouterr().err


def test_a_quick_job_says_nothing_until_it_ends():
    shown = progress.Progress(file := io.StringIO())
    with shown.counting(2):
        shown.update("[b]x[/b]", "10%")
        shown.finish("[b]x[/b]", "done")
    assert file.getvalue() == "[1/2] [b]x[/b]: done\n"


@pytest.mark.skipif(not psutil.LINUX or torch.cuda.is_available(), reason="needs Linux without a GPU")
def test_the_memory_limit_holds_only_while_a_job_trains(cli, monkeypatch):
    def limit():
        return psutil.Process().rlimit(psutil.RLIMIT_DATA)[0]

    before = limit()
    during = []
    real = LDC.fit
    monkeypatch.setattr(LDC, "fit", lambda *arguments: during.append(limit()) or real(*arguments))
    cli("train")
    assert limit() == before
    assert during[0] > 0


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "used"),
    [("0::", "", "memory.max", "anon"), ("4:memory:", "memory", "memory.limit_in_bytes", "total_rss")],
)
def test_a_slurm_jobs_memory_limit_is_seen_from_inside_its_step(tmp_path, membership, folder, limit, used):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"3:cpu:/\n{membership}/slurm/job_7/step_0\n")
    for group, most in (("slurm/job_7/step_0", "max"), ("slurm/job_7", "4000")):
        (files := tmp_path / "sys/fs/cgroup" / folder / group).mkdir(parents=True, exist_ok=True)
        (files / limit).write_text(f"{most}\n")
        (files / "memory.stat").write_text(f"file 50\n{used} 1000\n")
    assert list(cgroup_room(tmp_path)) == [3000]
