"""Handing jobs to a Hydra launcher in packs, so that a worker's start-up is paid once for many."""

import math
import os
import re
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from joblib import cpu_count

from ecc.cli import slurm
from ecc.cli.config import Composer
from ecc.cli.main import explain
from ecc.cli.packs import Packs, run_pack
from ecc.cli.plan import Job
from ecc.cli.terminal import say
from ecc.cli.worker import Outcome
from ecc.errors import require
from ecc.io.text import plural, safe_name

CLUSTER_PACK = 16  # jobs a Slurm task
PACKS_A_WORKER = 4  # so that one slow pack leaves no local worker idle for long


def spread(jobs: list[Job], gpus: int) -> list[list[int]]:
    """One pack a GPU, each pinned to its own."""
    for number, job in enumerate(jobs):
        job.config["device"] = f"cuda:{number % gpus}"
    return [list(range(gpu, len(jobs), gpus)) for gpu in range(min(gpus, len(jobs)))]


def _make_importable() -> None:
    """Workers inherit the environment but not sys.path, which is how `python train.py` finds a bare checkout."""
    root, paths = str(Path(__file__).resolve().parents[2]), os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if root not in paths and Path(root, "train.py").exists():
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [root, *paths]))


def _cause(error: Exception) -> str:
    """Launchers wrap a worker's traceback in many lines."""
    lines = explain(error).splitlines()
    return next((line for line in reversed(lines) if re.match(r"[\w.]+Error: ", line)), lines[0])


@contextmanager
def _listening(packs: Packs) -> Iterator[None]:
    stop = threading.Event()

    def keep_listening() -> None:
        while not stop.wait(0.5):
            packs.listen()

    listener = threading.Thread(target=keep_listening, daemon=True)
    listener.start()
    try:
        yield
    finally:
        stop.set()
        listener.join()
        packs.listen()


class Launcher:
    def __init__(self, composer: Composer, overrides: list[str], device: str) -> None:
        self.composer = composer
        self.gpus = torch.cuda.device_count() if device in ("auto", "cuda") else 0
        if self.gpus > 1 and not any(word.startswith("hydra/launcher=") for word in overrides):
            overrides = ["hydra/launcher=joblib", *overrides]
        self.overrides = overrides
        self.kind = composer.load(overrides).hydra.runtime.choices["hydra/launcher"] if overrides else "basic"

    def launch(self, jobs: list[Job], report: Callable[[int, Outcome], None]) -> None:
        """Calls `report` with each job's number and outcome, as they come.

        A worker that dies may take others with it. So a job that was under way is tried again by itself, and fails only
        if it dies then too. The jobs that had not begun are handed out again.
        """
        batches = [list(range(len(jobs)))]
        while batches:
            numbers = batches.pop()
            packs = Packs(Path(jobs[0].config["store"]) / ".sweeps" / uuid.uuid4().hex[:12], report)
            try:
                with _listening(packs):
                    cause = self._hand_over({number: jobs[number] for number in numbers}, packs)
            except KeyboardInterrupt:
                for number in packs.begun - packs.ended:
                    report(number, Outcome("stopped"))
                shutil.rmtree(packs.folder, ignore_errors=True)
                raise
            left = [number for number in numbers if number not in packs.ended]
            if left and (len(numbers) == 1 or not packs.begun):
                fate = "died, perhaps for lack of memory or time" if packs.begun else "did not start"
                for number in left:
                    report(number, Outcome("failed", f"Its worker {fate}. {cause}The logs are in {packs.folder}."))
                continue
            batches += [[number] for number in left if number in packs.begun]
            if waiting := [number for number in left if number not in packs.begun]:
                batches.append(waiting)
            if left:
                say(f"A worker was lost, so {plural(len(left), 'job')} will be tried again.")
            shutil.rmtree(packs.folder, ignore_errors=True)

    def _hand_over(self, jobs: dict[int, Job], packs: Packs) -> str:
        """Waits for the workers. Gives the launcher's complaint, if it has one."""
        config, numbers = self.composer.load(self.overrides, RunMode.MULTIRUN), list(jobs)
        config.hydra.sweep.dir = str(packs.folder).replace("${", r"\${")
        places, threads = self._packs(list(jobs.values()), config.hydra.launcher)
        parent = os.getpid() if self.kind == "joblib" else None
        tasks = [
            [packs.write({numbers[i]: jobs[numbers[i]] for i in own}, threads, self.composer.import_paths, parent)]
            for own in places
        ]
        say(f"Handing {plural(len(jobs), 'job')} to {self.kind} in {plural(len(tasks), 'pack')}.")
        try:
            if self.kind == "submitit_slurm":
                name = config.hydra.launcher.name = f"{safe_name(str(config.hydra.launcher.name))}-{packs.folder.name}"
                slurm.follow(partial(self._run, config, tasks), name)
            else:
                self._run(config, tasks)
        except Exception as error:
            return f"{_cause(error).rstrip('.')}. "
        return ""

    def _run(self, config: Any, tasks: list[list[str]]) -> None:
        _make_importable()
        context = HydraContext(self.composer.loader, Callbacks(config))
        launcher = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=run_pack, config=config)
        for returned in launcher.launch(tasks, 0):
            returned.return_value  # noqa: B018 (raises what the task raised)

    def _packs(self, jobs: list[Job], settings: Any) -> tuple[list[list[int]], int | None]:
        """The jobs of each pack, and each worker's threads where the launcher does not decide that."""
        size, cores, threads = jobs[0].config["pack"], cpu_count(), None
        require(size is None or (isinstance(size, int) and size > 0), f"pack={size} must be a number of jobs.")
        if self.kind == "submitit_slurm":
            size = size or CLUSTER_PACK
        elif self.gpus > 1 and self.kind == "joblib":
            settings.n_jobs = self.gpus
            return spread(jobs, self.gpus), max(1, cores // self.gpus)
        elif self.kind == "joblib":
            workers = min(len(jobs), settings.n_jobs if settings.n_jobs > 0 else max(1, cores + 1 + settings.n_jobs))
            # Given one worker, joblib would train in this process, and a job that died would end the sweep.
            settings.n_jobs, threads = max(workers, 2), max(1, cores // workers)
            size = len(jobs) if workers == 1 else size or math.ceil(len(jobs) / (workers * PACKS_A_WORKER))
        else:  # submitit_local starts every pack at once
            size = size or math.ceil(len(jobs) / cores)
            threads = max(1, cores // math.ceil(len(jobs) / size))
        return [list(range(start, min(start + size, len(jobs)))) for start in range(0, len(jobs), size)], threads
