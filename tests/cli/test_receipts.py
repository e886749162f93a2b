"""A finished command is answered from its receipt, but only while nothing that it rests on has changed."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import blobs

import ecc
from ecc.runs.record import last_used
from ecc.sweeps import receipts

SWEEP = "train", "-m", "model=ldc,knnc", "seed=0,1", "data=table", "data.path=rows.csv", "data.label=kind"


def write_rows(seed):
    rows = (f"{a},{b},{kind}\n" for (a, b), kind in zip(*blobs(seed, 80, 2)))
    Path("rows.csv").write_text("a,b,kind\n" + "".join(rows))


@pytest.fixture
def finished(cli):
    write_rows(0)
    assert "4 trained" in cli(*SWEEP)


def test_a_finished_sweep_and_evaluate_never_import_torch(finished):
    before = last_used(ecc.stored_runs())
    program = f"from ecc.cli.main import *; main({SWEEP}); main(['evaluate']); sys.exit('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, "0 trained, 4 reused" in done.stdout, "Report:" in done.stdout) == (0, True, True)
    assert last_used(ecc.stored_runs()) > before


def test_changed_rows_damaged_runs_and_force_are_trained(finished, cli):
    (ecc.stored_runs()[0].folder / "scores.safetensors").write_bytes(b"")
    assert "1 trained, 3 reused" in cli(*SWEEP)
    assert "4 trained" in cli(*SWEEP, "force=true")
    assert "4 trained" in cli(*SWEEP, "force=true")
    write_rows(1)
    assert "4 trained" in cli(*SWEEP)


def test_a_new_release_looks_at_the_learners_again(finished, cli, monkeypatch):
    monkeypatch.setattr(ecc.learners.KNN, "revision", 9, raising=False)
    monkeypatch.setattr(receipts, "_source_digest", lambda: "newer")
    assert "2 trained, 2 reused" in cli(*SWEEP)


def test_a_damaged_receipt_and_a_failed_job_are_no_answer(finished, cli):
    [path] = Path("outputs/runs/.receipts").iterdir()
    path.write_text("[1")
    assert "4 reused" in cli(*SWEEP)
    for _ in range(2):
        assert "2 failed" in cli(*SWEEP, "model.k=999", status=1)
