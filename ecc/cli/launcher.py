"""A Hydra launcher as a sweep's workers."""

import os
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks  # a launcher's context needs one, and it has no public name
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext

from ecc.cli.config import Composer
from ecc.cli.overrides import quoted
from ecc.config.configs import CONF
from ecc.errors import require
from ecc.execution import slurm
from ecc.io.text import safe_name
from ecc.sweeps.grids import GridPoint
from ecc.sweeps.workers import Work, Workers, gpus_for

CLUSTER_BATCH = 16  # jobs a Slurm task


def workers_for(point: GridPoint, composer: Composer) -> Workers | None:
    """Those that `hydra/launcher` asks for. Without one, a worker for each of several GPUs."""
    size, experiment = point.config["pack"], point.values.get("experiment", point.experiment)
    require(size is None or (isinstance(size, int) and size > 0), f"pack={size} must be a number of jobs.")
    choices = {"experiment": experiment} if experiment else {}
    if launcher := launcher_for(composer, choices, size):
        return launcher
    gpus, typed = gpus_for(point.config["device"]), composer.choose(choices)["hydra"]["overrides"]["hydra"]
    return Workers(gpus) if gpus > 1 and "hydra/launcher=basic" not in typed else None


def launcher_for(composer: Composer, choices: dict[str, str], size: int | None = None) -> "Launcher | None":
    settings = composer.choose(choices)["hydra"]
    if (name := settings["runtime"]["choices"]["hydra/launcher"]) == "basic":
        return None
    launcher = Launcher(settings["launcher"].get("n_jobs", -1), size, name, composer=composer, choices=choices)
    if name == "submitit_slurm":
        return replace(launcher, remote=True, batch_size=size or CLUSTER_BATCH)
    return replace(launcher, batches_a_worker=1) if name == "submitit_local" else launcher  # it starts all at once


@dataclass(kw_only=True)
class Launcher(Workers):
    composer: Composer
    choices: dict[str, str]  # an experiment may set the launcher too
    arrays: dict[Path, str] = field(default_factory=dict)  # the names of those that were given to Slurm

    def start(self, batches: Work, workers: int) -> None:
        chosen = (f"{group}={option}" for group, option in self.choices.items())
        config = self.composer.load([*chosen, f"hydra.sweep.dir={quoted(batches.folder)}"])
        if self.name == "joblib":
            config.hydra.launcher.n_jobs = workers
        if self.remote:
            name = config.hydra.launcher.name = f"{safe_name(str(config.hydra.launcher.name))}-{batches.folder.name}"
            self.arrays[batches.folder] = name
            slurm.follow(partial(_launch, config, batches), name)
        else:
            _launch(config, batches)

    def cancel(self, batches: Work) -> None:
        if batches.folder in self.arrays:
            slurm.cancel(self.arrays[batches.folder])


def _launch(config: Any, batches: Work) -> None:
    # Workers inherit the environment but not sys.path, which is how `python train.py` finds a bare checkout.
    root, paths = CONF.parent, os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if str(root) not in paths and (root / "train.py").exists():
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(root), *paths]))
    context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
    launcher = Plugins.instance().instantiate_launcher(context, lambda task: batches(task.batch), config)
    for returned in launcher.launch([[f"+batch={index}"] for index in range(len(batches.numbers))], 0):
        returned.return_value  # noqa: B018 (raises what the task raised)
