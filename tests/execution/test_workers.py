"""The search with workers: trials that hang or die, Ctrl-C, and launchers."""

import os
import signal

import psutil
import pytest
from support import Started, eventually, report, write_table

import ecc

TROUBLE = """
import os, time
from dataclasses import dataclass

@dataclass(frozen=True)
class Trouble:
    dies: bool

    def fit(self, train, context):
        open(f"pid-{self.dies}", "w").write(str(os.getpid()))
        os._exit(9) if self.dies else time.sleep(1e6)
"""


def table(folder):
    return "data=table", f"data.path={write_table(folder / 'é parts.csv', rows=400)}", "data.label=defect"


def test_a_trial_that_hangs_or_dies_stops_nothing_and_ctrl_c_gives_the_best_so_far(tmp_path):
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "trouble.py").write_text(TROUBLE)
    (tmp_path / "ecc.py").write_text("# a user's script, which the workers must not take for us")
    for name in ("hangs", "dies"):
        (tmp_path / f"conf/model/{name}.yaml").write_text(f"_target_: trouble.Trouble\ndies: {name == 'dies'}")
    process = Started("search", *table(tmp_path), "models=[hangs,dies,boosted]", "time=3000", "jobs=2", cwd=tmp_path)
    process.wait_for("A trial of dies failed: Its process died")
    process.wait_for("boosted rounds=")
    hanging = int(eventually(lambda: (tmp_path / "pid-False").exists() and (tmp_path / "pid-False").read_text()))
    os.killpg(process.pid, signal.SIGINT)
    status, printed = process.finish()
    decision = report("decision.json", tmp_path / "outputs/report")
    assert status == 130 and "Traceback" not in printed, printed
    assert decision["search"]["interrupted"] and decision["choice"]["model"] == "boosted"
    assert not psutil.pid_exists(hanging) and not list(tmp_path.glob("outputs/runs/.sweeps/*"))


@pytest.mark.parametrize("launcher", ["submitit_local", pytest.param("submitit_slurm", marks=pytest.mark.slurm)])
def test_a_launchers_worker_finds_what_this_process_does(cli, tmp_path, launcher):
    search = "search", *table(tmp_path), "models=[tree,ldc]", "trials=5", "jobs=1", "limit.flops=40"
    cli(*search, "store=here")
    status, printed = Started(*search, "store=there", f"hydra/launcher={launcher}", cwd=tmp_path).finish()
    assert status == 0 and "Traceback" not in printed, printed
    here, there = ({run.folder.name for run in ecc.stored_runs(tmp_path / store)} for store in ("here", "there"))
    assert here == there and len(here) == 5
