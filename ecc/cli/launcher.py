"""A Hydra launcher as a sweep's workers."""

import math
import os
from dataclasses import dataclass
from functools import partial
from typing import Any

import joblib
from hydra._internal.callbacks import Callbacks  # a launcher's context needs one, and it has no public name
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext

from ecc.cli.config import Composer
from ecc.cli.overrides import quoted
from ecc.errors import require
from ecc.io.text import safe_name
from ecc.sweeps import slurm
from ecc.sweeps.batches import Batches
from ecc.sweeps.configs import CONF
from ecc.sweeps.grids import GridPoint
from ecc.sweeps.jobs import Job
from ecc.sweeps.workers import Workers, gpus_for

CLUSTER_BATCH = 16  # jobs a Slurm task


def workers_for(point: GridPoint, composer: Composer) -> Workers | None:
    """Those that `hydra/launcher` asks for. Without one, a worker for each of several GPUs."""
    size, experiment = point.config["pack"], point.values.get("experiment", point.experiment)
    require(size is None or (isinstance(size, int) and size > 0), f"pack={size} must be a number of jobs.")
    choices = {"experiment": experiment} if experiment else {}
    settings = composer.choose(choices)["hydra"]
    name, gpus = settings["runtime"]["choices"]["hydra/launcher"], gpus_for(point.config["device"])
    if name == "basic":
        return Workers(gpus) if gpus > 1 and "hydra/launcher=basic" not in settings["overrides"]["hydra"] else None
    remote, overrides = name == "submitit_slurm", [f"experiment={experiment}"] if experiment else []
    size = size or (CLUSTER_BATCH if remote else None)
    return Launcher(settings["launcher"].get("n_jobs", -1), size, name, remote, composer=composer, overrides=overrides)


@dataclass(kw_only=True)
class Launcher(Workers):
    composer: Composer
    overrides: list[str]

    def deal(self, jobs: dict[int, Job]) -> tuple[dict[int, Job], list[list[int]], int]:
        if self.name != "submitit_local":
            return super().deal(jobs)
        size = self.batch_size or math.ceil(len(jobs) / joblib.cpu_count())  # it starts every batch at once
        return Workers(math.ceil(len(jobs) / size), size).deal(jobs)

    def start(self, batches: Batches, workers: int) -> None:
        config = self.composer.load([*self.overrides, f"hydra.sweep.dir={quoted(batches.folder)}"])
        if self.name == "joblib":
            config.hydra.launcher.n_jobs = workers
        if self.remote:
            name = config.hydra.launcher.name = f"{safe_name(str(config.hydra.launcher.name))}-{batches.folder.name}"
            slurm.follow(partial(_launch, config, batches), name)
        else:
            _launch(config, batches)


def _launch(config: Any, batches: Batches) -> None:
    # Workers inherit the environment but not sys.path, which is how `python train.py` finds a bare checkout.
    root, paths = CONF.parent, os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if str(root) not in paths and (root / "train.py").exists():
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(root), *paths]))
    context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=context, task_function=lambda task: batches(task.batch), config=config
    )
    for returned in launcher.launch([[f"+batch={index}"] for index in range(len(batches.numbers))], 0):
        returned.return_value  # noqa: B018 (raises what the task raised)
