"""`ecc train`. It imports torch only if there may be something to train."""

import sys
import time
from collections import Counter

from ecc.cli.config import Composer
from ecc.cli.garbage import import_torch
from ecc.cli.summary import say, show_run
from ecc.config.data_sets import DataSets, introduce
from ecc.errors import EccError, require
from ecc.io.progress import Progress
from ecc.runs.record import Run, Status, note_use, tally
from ecc.sweeps.grids import GridPoint
from ecc.sweeps.receipts import Receipt

MOST_THREADS = 1024


def train(rounds: list[list[GridPoint]], composer: Composer, multirun: bool) -> int:
    first, *others = (point for points in rounds for point in points)
    alone, load, start = not (multirun or first.experiment or others), DataSets(), time.perf_counter()
    if all(point.config["data"] | {"per_class": 0} == first.config["data"] | {"per_class": 0} for point in others):
        load(first.config["data"])  # with only one data set, failing to read it is one error and not one a job
    receipt = Receipt.of(rounds, load)
    if receipt and (runs := receipt.runs()):
        _repeat(receipt, runs, alone, time.perf_counter() - start)
        return 0
    return _sweep(rounds, composer, load, receipt, alone)


def _repeat(receipt: Receipt, runs: list[Run], alone: bool, seconds: float) -> None:
    """Does and says what a sweep would that found all its runs."""
    last_runs = {run.result["data"]["split"]: run for run in runs}
    for data in receipt.data_sets:
        introduce(data, Progress(sys.stdout))
        if data.split in last_runs:
            note_use(last_runs[data.split].folder, data.split)
    if alone:
        show_run(runs[0], reused=True)
    else:
        say(tally(Counter({Status.REUSED: len(runs)}), seconds))


def _sweep(
    rounds: list[list[GridPoint]], composer: Composer, load: DataSets, receipt: Receipt | None, alone: bool
) -> int:
    import_torch()
    from ecc.cli.launcher import workers_for
    from ecc.execution.memory import reuse_freed_memory
    from ecc.stages.hardware import pick_device
    from ecc.sweeps.experiments import run_rounds
    from ecc.sweeps.running import Sweep

    first = rounds[0][0]
    sweep = Sweep(Progress(sys.stdout), workers_for(first, composer), quiet=alone)
    if not (sweep.workers and sweep.workers.remote):
        pick_device(first.config["device"])
    _use_threads(first.config.get("threads"))
    reuse_freed_memory()
    runs = [run for job in run_rounds(sweep, rounds, load) if (run := job.planned.finished())]
    if receipt and len({run.folder for run in runs}) == len(sweep.outcomes):
        receipt.write(runs)
    if not alone:
        sweep.summarise()
        return 1 if sweep.listed(Status.FAILED) else 0
    [(_, outcome)] = sweep.outcomes.values()
    if not runs:
        raise EccError(outcome.detail)
    show_run(runs[0], reused=outcome.status == Status.REUSED)
    return 0


def _use_threads(threads: int | None) -> None:
    import torch

    if threads is not None:
        require(type(threads) is int and 0 < threads <= MOST_THREADS, f"threads={threads} must be 1 to {MOST_THREADS}.")
        torch.set_num_threads(threads)
