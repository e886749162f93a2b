"""`ecc.sweep`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from ecc.config.data_sets import with_per_class
from ecc.config.presets import experiment_rounds
from ecc.data import Data
from ecc.errors import require, warn
from ecc.io.files import as_path
from ecc.io.progress import Progress
from ecc.learners.users.wrapping import as_learner
from ecc.runs.record import Run, Status
from ecc.runs.store import PlannedRun
from ecc.stages.hardware import pick_device
from ecc.sweeps.dispatching import Dispatcher
from ecc.sweeps.experiments import run_rounds
from ecc.sweeps.jobs import Job
from ecc.sweeps.running import Sweep


def sweep(
    learners: Iterable[Any] | str,
    data: Data,
    *,
    seeds: Iterable[int] | None = None,
    store: str | Path = "outputs/runs",
    jobs: int = 1,
    device: str | torch.device = "auto",
    force: bool = False,
) -> list[Run]:
    """Trains each learner, or a named experiment such as "quick", with each seed, in `jobs` processes.

    Finished runs are reused. A job that fails is left out of the list, with a warning.
    """
    require(isinstance(learners, Iterable), 'Give a list of learners, or an experiment\'s name such as "quick".')
    require(seeds is None or isinstance(seeds, Iterable), f"seeds={seeds} must be a list, such as range({seeds}).")
    require(isinstance(jobs, int) and jobs, f"jobs={jobs} must be a number of processes, or -1 for one a core.")
    pick_device(device)
    running = Sweep(Progress(sys.stderr), None if jobs == 1 else Dispatcher(jobs))
    running.introduce(data)
    if isinstance(learners, str):
        axes = {} if seeds is None else {"seed": [*map(int, seeds)]}
        rounds = experiment_rounds(learners, axes, {"store": store, "device": device, "force": force})
        wanted = run_rounds(running, rounds, lambda settings: with_per_class(data, settings["per_class"]))
    else:
        seeds = [0] if seeds is None else [*map(int, seeds)]
        wanted = [
            Job(PlannedRun.of(as_path(store), as_learner(learner), data, seed), device, force)
            for learner in learners
            for seed in seeds
        ]
        running.run(sorted(wanted, key=lambda job: job.planned.seed))
    running.summarise()
    for line in running.listed(Status.FAILED):
        warn(f"Failed: {line}")
    return [run for job in wanted if (run := job.planned.finished())]
