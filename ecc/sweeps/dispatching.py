"""Dividing jobs into batches for a pool of workers, and handing them out again when a worker dies."""

import math
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import joblib

from ecc.errors import explain
from ecc.execution.memory import reuse_freed_memory
from ecc.execution.pool import Launcher, WorkersFailed, gpus_for, portable, worker_pool
from ecc.execution.worker import WorkerContext
from ecc.io.progress import Progress
from ecc.io.text import plural
from ecc.learners.shared import SharedWork
from ecc.runs.record import Status
from ecc.sweeps.jobs import Job, JobResult
from ecc.sweeps.lookahead import Lookahead

Report = Callable[[int, JobResult | str], None]  # takes a job's number, with its result or with what it is doing
BATCHES_A_WORKER = 4  # so that one slow batch leaves no worker idle for long
CLUSTER_BATCH = 16  # jobs in a Slurm task


@dataclass
class _Attempt:
    """What became of the jobs that one pool was given."""

    report: Report
    begun: set[int] = field(default_factory=set)
    ended: set[int] = field(default_factory=set)
    cause: str = ""  # what went wrong in starting or running the workers, if it is known
    logs: str = ""  # a sentence that says where the launcher's logs are

    def hear(self, news: tuple[int, str, str | None]) -> None:
        number, detail, status = news
        if number in self.ended:  # a cluster may run a batch twice
            return
        self.begun.add(number)
        if status:
            self.ended.add(number)
        self.report(number, JobResult(Status(status), detail) if status else detail)

    def is_final(self, jobs: int) -> bool:
        """Tells whether trying again is useless, since a job had the pool to itself or no worker started."""
        return jobs == 1 or not self.begun

    def failure(self) -> JobResult:
        fate = "died, perhaps for lack of memory or time" if self.begun else "did not start"
        cause = self.cause and f"{self.cause.rstrip('.')}."
        return JobResult(Status.FAILED, " ".join(filter(None, [f"Its worker {fate}.", cause, self.logs])))


@dataclass(frozen=True)
class Dispatcher:
    """Has jobs done by `count` workers on this machine or, if negative, by one a core as joblib counts.

    With a `launcher`, each batch gets a worker of its own, such as a task of a Slurm array.
    """

    count: int
    batch_size: int | None = None
    launcher: Launcher | None = None

    @property
    def remote(self) -> bool:
        return self.launcher is not None and self.launcher.remote

    def run(self, jobs: list[Job], report: Report, progress: Progress) -> None:
        """Has each job done, and reports its result.

        A worker may die for what another one did. So a job that was under way is tried again by itself, and fails
        only if it dies then too. The jobs that had not begun are handed out again.
        """
        queue = [list(range(len(jobs)))]
        while queue:
            numbers = queue.pop()
            attempt = self._attempt({number: jobs[number] for number in numbers}, report, progress)
            left = [number for number in numbers if number not in attempt.ended]
            if attempt.is_final(len(numbers)):
                for number in left:
                    report(number, attempt.failure())
            elif left:
                progress.say(f"A worker was lost, so {plural(len(left), 'job')} will be tried again.")
                queue += [[number] for number in left if number in attempt.begun]
                if waiting := [number for number in left if number not in attempt.begun]:
                    queue.append(waiting)

    def deal(self, numbers: list[int], device: str) -> tuple[list[list[int]], int]:
        """Returns the jobs' numbers in batches, and how many workers are to do them."""
        if self.remote:
            batches = _in_batches(numbers, self.batch_size or CLUSTER_BATCH)
            return batches, len(batches)
        workers = min(len(numbers), self._local_workers(device))
        if workers == 1:
            return [numbers], 1
        batches_a_worker = 1 if self.launcher else BATCHES_A_WORKER  # a launcher starts all batches at once
        batches = _in_batches(numbers, self.batch_size or math.ceil(len(numbers) / (workers * batches_a_worker)))
        return batches, len(batches) if self.launcher else min(workers, len(batches))

    def _local_workers(self, device: str) -> int:
        gpus = gpus_for(device)
        if gpus > 1:
            return gpus
        # Unless their number is given, workers do not crowd onto one GPU, where each takes memory and waits its turn.
        on_one_gpu = gpus == 1 or device.startswith("cuda")
        return 1 if on_one_gpu and self.count < 0 else joblib.effective_n_jobs(self.count)

    def _attempt(self, jobs: dict[int, Job], report: Report, progress: Progress) -> _Attempt:
        attempt = _Attempt(report)
        try:
            self._run_pool(jobs, attempt, progress)
        except (pickle.PicklingError, TypeError) as error:  # pickle raises either for a learner that it cannot send
            attempt.cause = explain(error)
        except BaseException:  # such as Ctrl-C, or a full disk that any other worker would meet too
            for number in attempt.begun - attempt.ended:
                report(number, JobResult(Status.STOPPED))
            raise
        return attempt

    def _run_pool(self, jobs: dict[int, Job], attempt: _Attempt, progress: Progress) -> None:
        first = next(iter(jobs.values()))
        device = str(first.device)
        batches, workers = self.deal(list(jobs), device)
        name = self.launcher.name if self.launcher else "joblib"
        progress.say(f"Handing {plural(len(jobs), 'job')} to {name} in {plural(len(batches), 'batch')}.")
        shared = {number: _portable(job) for number, job in jobs.items()}
        launched = self.launcher is not None
        with worker_pool(
            _BatchRunner,
            shared,
            first.planned.store,
            workers,
            device,
            launcher=self.launcher,
            listen=attempt.hear,
            one_task=launched,
        ) as pool:
            try:
                while batches or pool.busy:
                    while batches and pool.idle:
                        # The jobs' results come as reports, so a batch's answer tells nothing more.
                        pool.give(partial(_BatchRunner.run, numbers=batches.pop(0)), lambda answer: None)
                    pool.collect()
                if launched:
                    pool.wait_for_workers()
            except WorkersFailed as failure:
                attempt.cause = failure.cause
            pool.keep_logs = launched and attempt.is_final(len(jobs)) and len(attempt.ended) < len(jobs)
            if pool.keep_logs:
                attempt.logs = f"The logs are in {pool.folder.path}."


def _in_batches(numbers: list[int], size: int) -> list[list[int]]:
    return [numbers[start : start + size] for start in range(0, len(numbers), size)]


def _portable(job: Job) -> Job:
    """Wraps only the learner, so that the workers can map the data into memory."""
    return replace(job, planned=replace(job.planned, learner=portable(job.planned.learner)))


class _BatchRunner:
    """The state of a sweep's worker. It reports each job's number, a text, and a status once the job has ended."""

    def __init__(self, jobs: dict[int, Job], context: WorkerContext) -> None:
        reuse_freed_memory()
        pools_device = next(iter(jobs.values())).device
        self.jobs = {
            number: replace(job, device=context.device) if job.device == pools_device else job
            for number, job in jobs.items()
        }
        self.shared = SharedWork(context.neighbours)
        self.context = context
        self._last_news: object = None

    def run(self, numbers: list[int]) -> bool:
        queue = Lookahead([self.jobs[number] for number in numbers], self.shared)
        for number in numbers:
            self._report(number, "")
            result = queue.attempt(self.jobs[number], partial(self._report, number))
            self._report(number, result.detail, result.status)
        return True

    def _report(self, number: int, detail: str, status: Status | None = None) -> None:
        news = number, detail, status
        if news != self._last_news:
            self._last_news = news
            self.context.report(news)
