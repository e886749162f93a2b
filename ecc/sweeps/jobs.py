"""Doing one job, here or in a worker, so that whatever goes wrong is a recorded outcome."""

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
from ecc.runs.record import Status
from ecc.runs.store import PlannedRun
from ecc.runs.training import train
from ecc.stages.hardware import pick_device

DIED = "It did not finish: its process was killed, perhaps for lack of memory, or is still running."


@dataclass(frozen=True)
class JobResult:
    status: Status
    detail: str = ""

    @classmethod
    def of(cls, error: BaseException, optional: bool) -> "JobResult":
        return cls(Status.SKIPPED if optional and isinstance(error, NotApplicable) else Status.FAILED, explain(error))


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
            outcome = JobResult.of(error, self.optional)
            if "memory" in outcome.detail:
                shared.clear()
            self.planned.record_failure(outcome.status, outcome.detail)
            return outcome
        self.planned.clear_failure()
        errors = f"validation {percent(run.error_val)}, " * bool(run.n_val) + f"test {percent(run.error_test)}"
        warning = f" Warning: {run.result['facts']['warning']}" if "warning" in run.result["facts"] else ""
        seconds = time.perf_counter() - start
        return JobResult(Status.TRAINED, f"{errors}, {count(run.flops)} FLOPs, {seconds:.1f} s{warning}")
