import os
import shlex
import subprocess
import sys

import pytest
from support import Started, results, write_table

import ecc
from ecc.cli.config import composing
from ecc.cli.overrides import Request
from ecc.cli.plan import plan


def planned(*words):
    with composing("train", request := Request.parse(words)) as composer:
        return [job for jobs in plan(request, composer) for job in jobs]


def test_a_run_prints_the_three_counts_and_is_then_reused(cli):
    assert [line.split()[:5] for line in cli("train").splitlines() if line.startswith("Total")] == [
        ["Total", "1,300", "1,300", "1,300", "640"]
    ]
    assert "reused" in cli("train", "model=ldc")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model=lenett", "Did you mean model=lenet?"),
        ("model.shrinkge=1", "Did you mean model.shrinkage?"),
        ("model=lenet kernel=rbf", "this model has no kernel"),
        ("experiment=quick model.nothing=1", "no setting model.nothing"),
        ("model=knnc model.k=two", "model.k=two must be a whole number"),
        ("model=knnc model.k=0", "must be at least 1"),
        ("model=svc kernel.sigma=-0.5", "kernel.sigma=-0.5 must be a positive number"),
        ("features=pca features.m=500", "more components"),
        ("data.val=15", "must be a share"),
        ("data.range=[1,0]", "a low and a high number"),
        ("seed=-1", "seed=-1 must be"),
        ("bits=4", "needs arithmetic=int"),
        ("bits=3", "Choose 32, 8, 4 or 2"),
        ("device=cuda:99", "GPUs here"),
        ("data=table", "needs a file"),
        ("data=table data.path=nowhere.csv", "does not exist"),
        ("lenet", "Write key=value"),
        ("model.shrinkage=[", "cannot be read"),
    ],
)
def test_a_mistake_gets_a_short_message(cli, words, message):
    assert message in cli("train", *words.split(), status=1)


def test_an_experiment_is_a_union_of_grids_and_the_command_line_wins():
    assert len(planned("experiment=kernels")) == 6 * (12 + 12 + 19)
    assert len(planned("-m", "experiment=kernels,quick")) == 258 + len(planned("experiment=quick"))
    jobs = planned("experiment=economics", "model=svc", "data.per_class=7", "model.C=2")
    assert {(job.config["model"]["C"], job.config["data"]["per_class"]) for job in jobs} == {(2, 7)}
    assert len(jobs) == 8 * 4


@pytest.mark.parametrize("name", ["quick", "chip", "frontier", "perceptrons", "economics"])
@pytest.mark.parametrize("data", ["data=digits", "data=table data.path=t.csv data.label=defect"])
def test_every_experiment_runs_in_short(cli, name, data):
    write_table("t.csv")
    short = {
        "quick": "model.max_steps=20",
        "frontier": "model.max_steps=20 augment=1 model.trees=5",
        "chip": "model.max_steps=20 augment=1",
        "perceptrons": "seed=0",
        "economics": "model.max_steps=20 kernel.degree=2 features.m=16 features.per_class=2",
    }[name]
    printed = cli("train", f"experiment={name}", "data.per_class=12", *data.split(), *short.split())
    assert " 0 failed" in printed
    assert len(ecc.stored_runs()) >= 10
    assert ("cascade" in {run.model for run in ecc.stored_runs()}) == (name in ("quick", "chip", "frontier"))


def test_failures_are_listed_and_stop_nothing(cli):
    printed = cli("train", "-m", "model=knnc", "model.k=1,0,3,99999,5", status=1)
    assert "3 trained, 0 reused, 0 skipped, 2 failed" in printed
    for listing in (printed.partition("2 failed")[2], cli("evaluate")):
        assert "at least 1" in listing
        assert "more than the 1,222 training rows" in listing


def test_what_cannot_apply_is_skipped_in_an_experiment_and_an_error_when_asked_for(cli):
    table = "data=table", f"data.path={write_table('t.csv')}", "data.label=defect"
    assert "skipped: lenet max_steps=3000, seed 0: lenet needs images" in cli(
        "train", "experiment=quick", "model=ldc,lenet", *table
    )
    assert "lenet needs images" in cli("evaluate")
    assert "Error: lenet needs images" in cli("train", "model=lenet", *table, status=1)


@pytest.mark.parametrize("name", ["my parts [v2], é=1.csv", "~/2026_12_25", "${x}'s.csv"])
def test_awkward_paths_work_and_the_stored_command_gives_the_same_run(cli, tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_table(os.path.expanduser(name))
    cli("train", "-m", "data=table", f"data.path={name}", "data.label=defect", "data.drop=[plant]", "store=~/é [runs]")
    [run] = ecc.stored_runs(tmp_path / "é [runs]")
    assert "reused" in cli(*shlex.split(run.result["command"])[1:], "store=~/é [runs]")


@pytest.mark.parametrize("launcher", ["joblib", pytest.param("submitit_slurm", marks=pytest.mark.slurm)])
def test_a_launcher_gives_a_serial_sweeps_results(cli, tmp_path, launcher):
    sweep = "-m", "experiment=quick", "data=table", f"data.path={write_table('é parts.csv')}", "data.label=defect"
    sweep += "model.max_steps=20", "model.trees=8"
    cli("train", *sweep, "store=serial")
    process = Started(*sweep, "store=shared store", f"hydra/launcher={launcher}", cwd=tmp_path)
    status, printed = process.finish()
    assert status == 0, printed
    assert printed.count(f"to {launcher} in") == 2
    assert not (tmp_path / "multirun").exists()
    assert results("shared store") == results("serial")
    assert any(name.startswith("cascade") for name in results("serial"))


def test_a_damaged_run_is_trained_again_and_evaluate_never_imports_torch(cli):
    sweep = "train", "-m", "model=ldc,knnc"
    cli(*sweep)
    (ecc.stored_runs()[0].folder / "scores.safetensors").write_bytes(b"")
    assert "1 trained, 1 reused" in cli(*sweep)
    program = "from ecc.cli.main import *; main(['evaluate']); sys.exit('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, "Report:" in done.stdout) == (0, True)
