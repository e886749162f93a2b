"""`ecc train`."""

import sys

from ecc.cli.config import Composer
from ecc.cli.launcher import workers_for
from ecc.cli.summary import show_run
from ecc.errors import EccError
from ecc.io.progress import Progress
from ecc.runs.record import Status
from ecc.stages.hardware import pick_device
from ecc.sweeps.building import DataSets
from ecc.sweeps.experiments import run_rounds
from ecc.sweeps.grids import GridPoint
from ecc.sweeps.memory import reuse_freed_memory
from ecc.sweeps.running import Sweep


def train(rounds: list[list[GridPoint]], composer: Composer, multirun: bool) -> int:
    first, *others = (point for points in rounds for point in points)
    alone = not (multirun or first.experiment or others)
    sweep, load = Sweep(Progress(sys.stdout), workers_for(first, composer), quiet=alone), DataSets()
    if not (sweep.workers and sweep.workers.remote):
        pick_device(first.config["device"])
    if all(point.config["data"] | {"per_class": 0} == first.config["data"] | {"per_class": 0} for point in others):
        load(first.config["data"])  # with only one data set, failing to read it is one error and not one a job
    reuse_freed_memory()
    finished = run_rounds(sweep, rounds, load)
    if not alone:
        sweep.summarise()
        return 1 if sweep.listed(Status.FAILED) else 0
    [(_, outcome)] = sweep.outcomes.values()
    if not finished or not (run := finished[0].planned.finished()):
        raise EccError(outcome.detail)
    show_run(run, reused=outcome.status == Status.REUSED)
    return 0
