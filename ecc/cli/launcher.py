"""Starting a pool's workers through a Hydra launcher."""

import os
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from hydra._internal.callbacks import Callbacks  # a launcher's context needs one, and it has no public name
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext

from ecc.cli.config import Composer
from ecc.cli.overrides import quoted
from ecc.config.configs import CONF
from ecc.config.grids import GridPoint
from ecc.errors import require
from ecc.execution.folder import PoolFolder
from ecc.execution.pool import gpus_for
from ecc.execution.slurm import SlurmArray
from ecc.execution.supervisor import Supervisors
from ecc.io.text import safe_name
from ecc.sweeps.dispatching import Dispatcher


def dispatcher_for(point: GridPoint, composer: Composer) -> Dispatcher | None:
    """Returns the workers that `hydra/launcher` asks for. Without one, each of several GPUs gets a worker."""
    size = point.config["pack"]
    require(size is None or (isinstance(size, int) and size > 0), f"pack={size} must be a number of jobs.")
    experiment = point.values.get("experiment", point.experiment)
    choices = {"experiment": experiment} if experiment else {}
    if launcher := launcher_for(composer, choices):
        # joblib stands for processes on this machine, which the pool starts itself.
        return Dispatcher(launcher.count, size, None if launcher.name == "joblib" else launcher)
    gpus = gpus_for(point.config["device"])
    asked_for_none = "hydra/launcher=basic" in composer.choose(choices)["hydra"]["overrides"]["hydra"]
    return Dispatcher(gpus) if gpus > 1 and not asked_for_none else None


def launcher_for(composer: Composer, choices: dict[str, str]) -> "HydraLauncher | None":
    settings = composer.choose(choices)["hydra"]
    name = settings["runtime"]["choices"]["hydra/launcher"]
    if name == "basic":
        return None
    count = settings["launcher"].get("n_jobs", -1)
    return HydraLauncher(name, count, composer, choices, remote=name == "submitit_slurm")


@dataclass
class HydraLauncher:
    """Runs each of a pool's supervisors as a task of the launcher called `name`."""

    name: str
    count: int  # its `n_jobs`
    composer: Composer
    choices: dict[str, str]  # an experiment may set the launcher too
    remote: bool
    _arrays: dict[PoolFolder, SlurmArray] = field(default_factory=dict)

    def start(self, supervisors: Supervisors) -> None:
        folder = supervisors.folder
        chosen = [f"{group}={option}" for group, option in self.choices.items()]
        config = self.composer.load([*chosen, f"hydra.sweep.dir={quoted(folder.path)}"])
        launch = partial(_launch, config, supervisors)
        if self.remote:
            config.hydra.launcher.name = f"{safe_name(str(config.hydra.launcher.name))}-{folder.path.name}"
            self._arrays[folder] = SlurmArray(config.hydra.launcher.name, launch)
            self._arrays[folder].run()
        else:
            launch()

    def cancel(self, supervisors: Supervisors) -> None:
        if array := self._arrays.get(supervisors.folder):
            array.cancel()


def _launch(config: Any, supervisors: Supervisors) -> None:
    _export_checkout()
    context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
    launcher = Plugins.instance().instantiate_launcher(context, lambda task: supervisors(task.worker), config)
    for returned in launcher.launch([[f"+worker={index}"] for index in range(supervisors.count)], 0):
        returned.return_value  # noqa: B018 (raises what the task raised)


def _export_checkout() -> None:
    """Puts a bare checkout on PYTHONPATH. `python train.py` finds it by sys.path, which tasks do not inherit."""
    root = CONF.parent
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if str(root) not in paths and (root / "train.py").exists():
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(root), *paths]))
