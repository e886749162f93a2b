"""`ecc.sweep`."""

import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ecc.config.configs import Config, preset, set_values
from ecc.config.data_sets import with_per_class
from ecc.data import Data
from ecc.errors import require, warn
from ecc.io.files import as_path
from ecc.io.progress import Progress
from ecc.learners.users.wrapping import as_learner
from ecc.runs.record import Run, Status
from ecc.runs.store import PlannedRun
from ecc.stages.hardware import pick_device
from ecc.sweeps.experiments import run_rounds
from ecc.sweeps.grids import expand, rounds_of
from ecc.sweeps.jobs import Job
from ecc.sweeps.running import Sweep
from ecc.sweeps.workers import Workers

DEFAULT_GROUPS = {"features": "none", "model": "ldc", "teacher": "none"}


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
    running = Sweep(Progress(sys.stderr), None if jobs == 1 else Workers(jobs))
    running.introduce(data)
    if isinstance(learners, str):
        axes = {} if seeds is None else {"seed": [*map(int, seeds)]}
        compose = partial(compose_presets, {"store": store, "device": device, "force": force})
        grids = rounds_of(learners, preset("experiment", learners), axes)
        rounds = [expand(own, axes, compose, learners) for own in grids]
        wanted = run_rounds(running, rounds, lambda settings: with_per_class(data, settings["per_class"]))
    else:
        seeds = [0] if seeds is None else [*map(int, seeds)]
        planned = [PlannedRun.of(as_path(store), as_learner(own), data, seed) for own in learners for seed in seeds]
        wanted = [Job(own, device, force) for own in planned]
        running.run(sorted(wanted, key=lambda job: job.planned.seed))
    running.summarise()
    for line in running.listed(Status.FAILED):
        warn(f"Failed: {line}")
    return [run for job in wanted if (run := job.planned.finished())]


def compose_presets(placement: Config, values: dict[str, Any]) -> tuple[Config, set[str]]:
    """What Hydra composes from our own YAML files, for programs that do without it. A test holds the two equal."""
    config: Config = {"seed": 0, "augment": 0, "arithmetic": "float", "bits": 32}
    config["data"] = dict.fromkeys(["per_class", "val", "range"])
    for group, default in DEFAULT_GROUPS.items():
        config[group] = preset(group, values.get(group, default))
        [(path, name)] = config[group].pop("defaults", [{"": ""}])[0].items()
        if path.startswith("/kernel@"):
            config[group]["kernel"] = config["kernel"] = preset("kernel", values.get("kernel", name))
        elif path.startswith("/model@"):
            config[group] = preset("model", name)
    unused = set_values(config, {key: value for key, value in values.items() if key not in (*DEFAULT_GROUPS, "kernel")})
    return config | placement, unused
