"""Handing jobs to worker processes in batches, and handing them out again when a worker dies."""

import math
import os
import re
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import joblib
import torch

from ecc.errors import DiskFull, explain
from ecc.io.progress import Progress, every
from ecc.io.text import plural
from ecc.runs.record import Status
from ecc.stages.hardware import usable_gpus
from ecc.sweeps.batches import JOBS, Batches, Journals, write_jobs
from ecc.sweeps.jobs import Job, JobResult

Report = Callable[[int, JobResult | str], None]  # a job's number, with its outcome or with what it is doing


class Work(Protocol):
    """Calling it with an index does that batch of the `numbers`."""

    @property
    def folder(self) -> Path: ...

    @property
    def numbers(self) -> list[list[int]]: ...

    def __call__(self, index: int) -> None: ...


def gpus_for(device: str | torch.device) -> int:
    """How many GPUs a sweep may spread over."""
    return usable_gpus() if device in ("auto", "cuda") else 0


@dataclass
class Workers:
    """`count` processes on this machine or, if negative, one a core as joblib counts. A subclass may start others."""

    count: int
    batch_size: int | None = None
    name: str = "joblib"
    remote: bool = False  # their cores and GPUs are not this machine's
    batches_a_worker: int = 4  # so that one slow batch leaves no worker idle for long

    def start(self, batches: Work, workers: int) -> None:
        """Has each batch done, and waits for them all."""
        joblib.Parallel(workers, backend="loky")(map(joblib.delayed(batches), range(len(batches.numbers))))

    def cancel(self, batches: Work) -> None:
        """Takes back the batches that are still queued, where there is a queue."""

    def deal(self, jobs: dict[int, Job]) -> tuple[dict[int, Job], list[list[int]], int]:
        """The jobs as they will run, the numbers in each batch, and how many workers there are."""
        numbers, gpus = list(jobs), gpus_for(next(iter(jobs.values())).device)
        if gpus > 1 and not self.remote:
            pinned = {number: replace(jobs[number], device=f"cuda:{i % gpus}") for i, number in enumerate(numbers)}
            return pinned, [numbers[gpu::gpus] for gpu in range(min(gpus, len(jobs)))], gpus
        # Unless their number is given, workers do not crowd onto one GPU, where each takes memory and waits its turn.
        on_one_gpu = not self.remote and (gpus or str(jobs[numbers[0]].device).startswith("cuda"))
        workers = 1 if on_one_gpu and self.count < 0 else min(len(jobs), joblib.effective_n_jobs(self.count))
        size = self.batch_size or math.ceil(len(jobs) / (workers * self.batches_a_worker))
        size = len(jobs) if workers == 1 and not self.remote else size
        return jobs, [numbers[start : start + size] for start in range(0, len(jobs), size)], workers

    def run(self, jobs: list[Job], report: Report, progress: Progress) -> None:
        """A worker that dies may take others with it.

        So a job that was under way is tried again by itself, and fails only if it dies then too.
        The jobs that had not begun are handed out again.
        """
        queue = [list(range(len(jobs)))]
        while queue:
            numbers = queue.pop()
            journals = Journals(jobs[0].planned.store / ".sweeps" / uuid.uuid4().hex[:12])
            cause = self._hand_over({number: jobs[number] for number in numbers}, journals, report, progress)
            left = [number for number in numbers if number not in journals.ended]
            if left and (len(numbers) == 1 or not journals.begun):
                fate = "died, perhaps for lack of memory or time" if journals.begun else "did not start"
                reason = f"Its worker {fate}. {cause}The logs are in {journals.folder}."
                for number in left:
                    report(number, JobResult(Status.FAILED, reason))
                continue
            queue += [[number] for number in left if number in journals.begun]
            if waiting := [number for number in left if number not in journals.begun]:
                queue.append(waiting)
            if left:
                progress.say(f"A worker was lost, so {plural(len(left), 'job')} will be tried again.")
            shutil.rmtree(journals.folder, ignore_errors=True)

    def _hand_over(self, jobs: dict[int, Job], journals: Journals, report: Report, progress: Progress) -> str:
        """Waits for the workers. Gives what went wrong in starting or running them, if anything did."""
        jobs, numbers, workers = self.deal(jobs)
        threads = None if self.remote else max(1, joblib.cpu_count() // workers)
        parent = os.getpid() if self.name == "joblib" else None
        batches = Batches(journals.folder, numbers, threads, parent, 1 if self.remote else workers)
        progress.say(f"Handing {plural(len(jobs), 'job')} to {self.name} in {plural(len(numbers), 'batch')}.")

        def listen() -> None:
            for news in journals.news():
                report(*news)

        def abandon() -> None:
            listen()
            for number in journals.begun - journals.ended:
                report(number, JobResult(Status.STOPPED))
            shutil.rmtree(journals.folder, ignore_errors=True)

        cause = ""
        try:
            write_jobs(journals.folder, jobs)
            journals.create(len(numbers))
            with every(0.5, listen):
                # Given one worker, joblib would train in this process, and a job that died would end the sweep.
                self.start(batches, max(workers, 2))
        except KeyboardInterrupt:
            abandon()
            raise
        except Exception as error:
            if full := DiskFull.behind(error, journals.folder):  # any other worker would meet it too
                abandon()
                raise full from None
            cause = f"{_cause(error).rstrip('.')}. "
        listen()
        (journals.folder / JOBS).unlink(missing_ok=True)
        return cause


def _cause(error: Exception) -> str:
    """Launchers wrap a worker's traceback in many lines."""
    lines = explain(error).splitlines()
    return next((line for line in reversed(lines) if re.match(r"[\w.]+Error: ", line)), lines[0])
