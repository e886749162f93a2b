"""Doing one job, here or in a worker, so that whatever goes wrong is a recorded result."""

import os
import time
import traceback
from dataclasses import dataclass

import torch

from ecc.errors import NotApplicable, explain
from ecc.execution.memory import memory_limit
from ecc.io.text import count, percent
from ecc.learners.shared import SharedWork
from ecc.runs.fitting import Doing
from ecc.runs.record import Run, Status
from ecc.runs.store import PlannedRun
from ecc.runs.training import train
from ecc.stages.hardware import pick_device

DIED = "It did not finish: its process was killed, perhaps for lack of memory, or is still running."


@dataclass(frozen=True)
class JobResult:
    """How a job ended, with its errors and cost or with the reason that it has no run."""

    status: Status
    detail: str = ""

    @classmethod
    def of(cls, error: BaseException, optional: bool) -> "JobResult":
        skipped = optional and isinstance(error, NotApplicable)
        return cls(Status.SKIPPED if skipped else Status.FAILED, explain(error))


@dataclass(frozen=True)
class Job:
    planned: PlannedRun
    device: str | torch.device = "auto"
    force: bool = False
    command: str | None = None  # gives this run again
    optional: bool = False  # where it cannot apply it is skipped, as an experiment's jobs are

    @property
    def title(self) -> str:
        return f"{self.planned.label}, seed {self.planned.seed}"

    def done(self) -> bool:
        return not self.force and self.planned.finished() is not None

    def attempt(self, shared: SharedWork, doing: Doing) -> JobResult:
        if self.done():  # as another job's member, or by another sweep
            return JobResult(Status.REUSED)
        start = time.perf_counter()
        self.planned.record_failure(Status.FAILED, DIED)  # stays only if nothing gets to replace it
        try:
            with memory_limit():
                run = train(self.planned, pick_device(self.device), shared, doing, self.force, self.command)
        except KeyboardInterrupt:
            self.planned.clear_failure()
            raise
        except (Exception, SystemExit) as error:
            if os.environ.get("HYDRA_FULL_ERROR"):
                traceback.print_exc()
            result = JobResult.of(error, self.optional)
            if "memory" in result.detail:
                shared.clear()
            self.planned.record_failure(result.status, result.detail)
            return result
        self.planned.clear_failure()
        return JobResult(Status.TRAINED, _summary(run, time.perf_counter() - start))


def _summary(run: Run, seconds: float) -> str:
    validation = f"validation {percent(run.error_val)}, " if run.n_val else ""
    facts = run.result["facts"]
    warning = f" Warning: {facts['warning']}" if "warning" in facts else ""
    return f"{validation}test {percent(run.error_test)}, {count(run.flops)} FLOPs, {seconds:.1f} s{warning}"
