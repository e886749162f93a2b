"""Sweeps from Python."""

import io
import time
from dataclasses import dataclass
from functools import partial

import psutil
import pytest
import torch
from support import blobs

import ecc
from ecc.cli.config import composing
from ecc.cli.overrides import Request
from ecc.cli.plan import plan
from ecc.config.building import learner_of
from ecc.config.configs import CONF, preset
from ecc.errors import EccWarning
from ecc.io import progress
from ecc.learners import KNN, LDC, PCA, QDC, Augmented, Pipeline, features
from ecc.runs.store import PlannedRun
from ecc.stages.hardware import cgroup_room
from ecc.sweeps.grids import EARLIER, expand, rounds_of
from ecc.sweeps.interface import compose_presets
from ecc.sweeps.jobs import Job
from ecc.sweeps.workers import Workers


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
    calls, real = [], features.principal_axes
    monkeypatch.setattr(features, "principal_axes", lambda x: calls.append(1) or real(x))
    for sweeps in (1, 2):
        ecc.sweep([Pipeline(PCA(m), LDC()) for m in (2, 3, 4)], data, store=tmp_path, force=True)
        assert len(calls) == sweeps


@pytest.mark.parametrize("name", [path.stem for path in sorted((CONF / "experiment").iterdir())])
def test_a_named_experiment_has_the_learners_that_hydra_composes(name):
    def described(rounds):
        return [
            (own.config["seed"], own.config["data"]["per_class"], own.only, own.most_rows, own.values)
            + (() if own.config["model"].get("members") == EARLIER else (learner_of(own.config),))
            for points in rounds
            for own in points
        ]

    ours = [
        expand(grids, {}, partial(compose_presets, {}), name)
        for grids in rounds_of(name, preset("experiment", name), {})
    ]
    with composing("train", request := Request.parse([f"experiment={name}"])) as composer:
        assert described(ours) == described(plan(request, composer))


def test_a_mistyped_experiment_gets_a_suggestion(data):
    with pytest.raises(ecc.EccError, match="Did you mean experiment=quick"):
        ecc.sweep("quik", data)


def test_jobs_are_dealt_over_the_gpus(data, tmp_path, monkeypatch):
    monkeypatch.setattr("ecc.sweeps.workers.usable_gpus", lambda: 2)
    jobs, batches, _ = Workers(-1).deal({seed: Job(PlannedRun.of(tmp_path, LDC(), data, seed)) for seed in range(5)})
    assert [[jobs[number].device for number in batch] for batch in batches] == [["cuda:0"] * 3, ["cuda:1"] * 2]


@pytest.mark.parametrize(("asked", "device", "workers"), [(-1, "auto", 1), (-1, "cuda:0", 1), (3, "auto", 3)])
def test_one_gpu_gets_one_worker_unless_more_are_asked_for(data, tmp_path, monkeypatch, asked, device, workers):
    monkeypatch.setattr("ecc.sweeps.workers.usable_gpus", lambda: 1)
    jobs = {seed: Job(PlannedRun.of(tmp_path, LDC(), data, seed), device) for seed in range(5)}
    assert Workers(asked).deal(jobs)[2] == workers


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

    before, during, real = limit(), [], LDC.fit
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
        (own := tmp_path / "sys/fs/cgroup" / folder / group).mkdir(parents=True, exist_ok=True)
        (own / limit).write_text(f"{most}\n")
        (own / "memory.stat").write_text(f"file 50\n{used} 1000\n")
    assert list(cgroup_room(tmp_path)) == [3000]
