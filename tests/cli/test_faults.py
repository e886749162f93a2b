"""Kills, Ctrl-C, a full disk and too little memory: no finished run is lost, and running again does the rest."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import ROOT, Started, eventually, results, write_table

from ecc.learners import LDC, QDC
from ecc.runs import record

SLURM = pytest.param("submitit_slurm", marks=pytest.mark.slurm)
TROUBLE = """
import os, pathlib, signal, time
from dataclasses import dataclass
from ecc.learners import LDC

@dataclass(frozen=True)
class Trouble:
    kind: str = "none"

    def fit(self, train, context):
        if self.kind == "dies":
            os.kill(os.getpid(), signal.SIGKILL)  # as the system does when memory runs out
        if self.kind == "hangs":
            pathlib.Path(__file__).with_name(f"{os.getpid()}.pid").touch()
            time.sleep(600)
        return LDC().fit(train, context)
"""


@pytest.fixture
def troubled(tmp_path):
    """Starts a sweep of a model that dies or hangs on request."""
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "conf/model/trouble.yaml").write_text("_target_: trouble.Trouble\nkind: none\n")
    (tmp_path / "trouble.py").write_text(TROUBLE)
    return lambda launcher, *words: Started("-m", "model=trouble", f"hydra/launcher={launcher}", *words, cwd=tmp_path)


def gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return not state or state.startswith("Z")


def test_an_interrupted_sweep_goes_on_and_an_edited_file_starts_again(cli, monkeypatch):
    sweep = ["train", "-m", "seed=0,1,2,3,4", "data=table", f"data.path={write_table('t.csv')}", "data.label=defect"]
    real = LDC.fit
    calls = []

    def three_only(*args):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return real(*args)

    monkeypatch.setattr(LDC, "fit", three_only)
    assert "Stopped" in cli(*sweep, status=130)
    assert "2 trained, 3 reused" in cli(*sweep)
    write_table("t.csv", seed=1)
    assert "5 trained, 0 reused" in cli(*sweep)


def test_running_out_of_memory_is_a_recorded_failure_until_it_succeeds(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(QDC, "fit", lambda self, train, context: train.x.new_empty(2**45))
        assert "1 trained, 0 reused, 0 skipped, 1 failed" in cli("train", "-m", "model=qdc,ldc", status=1)
    assert "failed: qdc, seed 0: It ran out of memory" in cli("evaluate")
    cli("train", "model=qdc")
    assert "failed" not in cli("evaluate")


def test_kills_and_a_rival_sweep_damage_nothing(tmp_path):
    sweep = ["-m", "model=ldc,qdc", "seed=range(30)"]
    chance = random.Random(0)
    kept = {}
    for forced in ("false", "true", "false"):
        process = Started(*sweep, f"force={forced}", cwd=tmp_path)
        process.wait_for("[3/")
        time.sleep(chance.uniform(0, 0.2))
        process.kill()
        assert "damaged" not in {failure.kind for failure in record.read_store(tmp_path / "outputs/runs")[1]}
        assert kept.items() <= (kept := results(tmp_path / "outputs/runs")).items()
    for process in [Started(*sweep, cwd=tmp_path) for _ in range(2)]:
        assert " 0 failed" in process.finish()[1]
    runs, failures = record.read_store(tmp_path / "outputs/runs")
    assert (len(runs), failures) == (60, [])


@pytest.mark.parametrize("launcher", ["basic", "joblib", SLURM])
def test_ctrl_c_stops_every_worker_and_records_no_failure(troubled, tmp_path, launcher):
    process = troubled(launcher, "model.kind=none,hangs", "pack=2")
    process.wait_for("[1/2]")
    [worker] = eventually(lambda: list(tmp_path.glob("*.pid")))
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    status, printed = process.finish()
    assert (status, "Traceback" in printed) == (130, False), printed
    eventually(lambda: gone(worker.stem))
    runs, failures = record.read_store(tmp_path / "outputs/runs")
    assert (len(runs), failures) == (1, [])


def test_the_workers_of_a_killed_sweep_end_too(troubled, tmp_path):
    process = troubled("joblib", "model.kind=hangs")
    [worker] = eventually(lambda: list(tmp_path.glob("*.pid")))
    process.kill()
    assert eventually(lambda: gone(worker.stem))


@pytest.mark.parametrize("launcher", ["joblib", SLURM])
def test_a_job_that_kills_its_worker_fails_alone(troubled, tmp_path, launcher):
    process = troubled(launcher, "model.kind=none,dies,before,after", "pack=3")
    status, printed = process.finish()
    assert (status, "3 trained, 0 reused, 0 skipped, 1 failed" in printed) == (1, True), printed
    runs, [failure] = record.read_store(tmp_path / "outputs/runs")
    assert (len(runs), failure.label, failure.kind) == (3, "trouble kind=dies", "failed")
    assert "lack of memory" in failure.reason


@pytest.mark.slurm
def test_a_cluster_that_refuses_the_jobs_says_why(troubled):
    process = troubled("submitit_slurm", "seed=0,1", "hydra.launcher.partition=nowhere")
    status, printed = process.finish()
    assert (status, "2 failed" in printed, "partition" in printed) == (1, True, True), printed


def test_a_sweep_that_fills_a_real_disk_goes_on_once_there_is_room(cli, tmp_path):
    private = ["unshare", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=400k tmpfs disk"
    (tmp_path / "disk").mkdir()
    if not shutil.which("unshare") or subprocess.run([*private, mount], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")
    sweep = "-m", "model=ldc", "seed=range(12)"
    script = f'{mount} && "$@"; status=$?; cp -r disk copy; exit $status'  # the disk goes with its namespace
    command = [*private, script, "sh", sys.executable, ROOT / "train.py", *sweep, "store=disk"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    printed = done.stdout + done.stderr
    assert (done.returncode, "No space left on device" in printed, "Traceback" in printed) == (1, True, False)

    runs, failures = record.read_store(tmp_path / "copy")
    assert 0 < len(runs) == printed.count("FLOPs") < 12
    assert "damaged" not in {failure.kind for failure in failures}
    assert not list(Path("copy").rglob("*.partial"))
    assert f"{12 - len(runs)} trained, {len(runs)} reused" in cli("train", *sweep, "store=copy")
    assert record.read_store(tmp_path / "copy")[1] == []
