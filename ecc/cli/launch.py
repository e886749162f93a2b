"""Handing jobs to a Hydra launcher in packs, so that a worker's start-up is paid once for many."""

import json
import logging
import math
import os
import re
import shutil
import threading
import uuid
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from joblib import cpu_count

from ecc.cli.config import Composer
from ecc.cli.main import explain
from ecc.cli.plan import Job
from ecc.cli.terminal import say
from ecc.cli.worker import DIED, Outcome, run_pack
from ecc.errors import require
from ecc.files import to_json, write_text
from ecc.text import plural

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


class Launcher:
    def __init__(self, composer: Composer, overrides: list[str], device: str) -> None:
        self.composer = composer
        self.gpus = torch.cuda.device_count() if device in ("auto", "cuda") else 0
        if self.gpus > 1 and not any(word.startswith("hydra/launcher=") for word in overrides):
            overrides = ["hydra/launcher=joblib", *overrides]
        self.overrides = overrides
        self.kind = composer.load(overrides).hydra.runtime.choices["hydra/launcher"] if overrides else "basic"

    def launch(self, jobs: list[Job], report: Callable[[int, Outcome], None]) -> None:
        """Calls `report` with each job's number and outcome, as they come."""
        folder = Path(jobs[0].config["store"]) / ".sweeps" / uuid.uuid4().hex[:12]
        config = self.composer.load(self.overrides, RunMode.MULTIRUN)
        config.hydra.sweep.dir = str(folder).replace("${", r"\${")
        packs, threads = self._packs(jobs, config.hydra.launcher)
        files = [folder / f"pack-{i}.json" for i in range(len(packs))]
        for file, numbers in zip(files, packs):
            listed = [(number, asdict(jobs[number])) for number in numbers]
            write_text(file, to_json({"jobs": listed, "threads": threads, "import_paths": self.composer.import_paths}))
        say(f"Handing {plural(len(jobs), 'job')} to {self.kind} in {plural(len(packs), 'pack')}.")

        heard: set[int] = set()
        stop, lost = threading.Event(), DIED

        def listen() -> None:
            for done in folder.glob("*.done"):
                for line in done.read_text(encoding="utf-8").split("\n")[:-1]:
                    number, outcome = json.loads(line)
                    if number not in heard:
                        heard.add(number)
                        report(number, Outcome(**outcome))

        def keep_listening() -> None:
            while not stop.wait(0.5):
                listen()

        listener = threading.Thread(target=keep_listening, daemon=True)
        listener.start()
        context = HydraContext(self.composer.loader, Callbacks(config))
        logging.getLogger("submitit").setLevel(logging.ERROR)
        try:
            _make_importable()
            launcher = Plugins.instance().instantiate_launcher(
                hydra_context=context, task_function=run_pack, config=config
            )
            # In hexadecimal, since a path need not fit Hydra's grammar.
            for returned in launcher.launch([[f"+pack_file='{str(file).encode().hex()}'"] for file in files], 0):
                returned.return_value  # noqa: B018 (raises what the task raised)
        except Exception as error:
            lost = f"Its worker was lost, and its logs are in {folder}. {_cause(error)}"
        finally:
            stop.set()
            listener.join()
        listen()
        for number in sorted(set(range(len(jobs))) - heard):
            report(number, Outcome("failed", lost))
        if len(heard) == len(jobs):
            shutil.rmtree(folder, ignore_errors=True)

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
            settings.n_jobs, threads = workers, max(1, cores // workers)
            size = size or math.ceil(len(jobs) / (workers * PACKS_A_WORKER))
        else:  # submitit_local starts every pack at once
            size = size or math.ceil(len(jobs) / cores)
            threads = max(1, cores // math.ceil(len(jobs) / size))
        return [list(range(start, min(start + size, len(jobs)))) for start in range(0, len(jobs), size)], threads
