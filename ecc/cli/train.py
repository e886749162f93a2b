"""`ecc train`."""

import sys

import torch

from ecc.cli.config import Composer
from ecc.cli.launcher import dispatcher_for
from ecc.cli.summary import show_run
from ecc.config.data_sets import DataSets
from ecc.config.grids import GridPoint
from ecc.errors import EccError, require
from ecc.execution.memory import reuse_freed_memory
from ecc.io.progress import Progress
from ecc.runs.record import Status
from ecc.stages.hardware import pick_device
from ecc.sweeps.experiments import run_rounds
from ecc.sweeps.running import Sweep

MOST_THREADS = 1024


def train(rounds: list[list[GridPoint]], composer: Composer, multirun: bool) -> int:
    """Runs the rounds, and returns the exit status. A lone run is shown in full, and a sweep is summarised."""
    first, *others = (point for points in rounds for point in points)
    alone = not (multirun or first.experiment or others)
    load = DataSets()
    if all(_same_data_set(point, first) for point in others):
        load(first.config["data"])  # with only one data set, failing to read it is one error and not one a job
    dispatcher = dispatcher_for(first, composer)
    if not (dispatcher and dispatcher.remote):
        pick_device(first.config["device"])
    _use_threads(first.config.get("threads"))
    reuse_freed_memory()
    sweep = Sweep(Progress(sys.stdout), dispatcher, quiet=alone)
    jobs = run_rounds(sweep, rounds, load)
    if not alone:
        sweep.summarise()
        return 1 if sweep.listed(Status.FAILED) else 0
    [(_, result)] = sweep.results.values()
    run = jobs[0].planned.finished() if jobs else None
    if run is None:
        raise EccError(result.detail)
    show_run(run, reused=result.status == Status.REUSED)
    return 0


def _same_data_set(point: GridPoint, other: GridPoint) -> bool:
    any_size = {"per_class": None}
    return point.config["data"] | any_size == other.config["data"] | any_size


def _use_threads(threads: int | None) -> None:
    if threads is not None:
        require(type(threads) is int and 0 < threads <= MOST_THREADS, f"threads={threads} must be 1 to {MOST_THREADS}.")
        torch.set_num_threads(threads)
