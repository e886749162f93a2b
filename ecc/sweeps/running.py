"""Running jobs: finished runs are reused, and no failure stops the rest."""

import time
from collections import Counter
from functools import partial
from pathlib import Path

from ecc.config.data_sets import introduce
from ecc.data import Data
from ecc.io.files import writing
from ecc.io.progress import Progress
from ecc.io.text import plural
from ecc.learners.shared import SharedWork
from ecc.runs.record import Status, tally
from ecc.runs.store import remove_stale_files
from ecc.sweeps.dispatching import Dispatcher
from ecc.sweeps.jobs import Job, JobResult
from ecc.sweeps.lookahead import Lookahead

FINISHED = (Status.TRAINED, Status.REUSED)


class Sweep:
    """Runs jobs, in this process or through a `dispatcher`. A sweep that is `quiet` prints no line for each job."""

    def __init__(self, progress: Progress, dispatcher: Dispatcher | None = None, quiet: bool = False) -> None:
        self.progress = progress
        self.dispatcher = dispatcher
        self.quiet = quiet
        self.results: dict[Path, tuple[str, JobResult]] = {}  # with each job's title, by its place in the store
        self._shared = SharedWork()
        self._introduced: set[str] = set()
        self._start = time.perf_counter()

    def introduce(self, data: Data) -> None:
        """Says once what was understood of each data set."""
        if data.split not in self._introduced:
            self._introduced.add(data.split)
            introduce(data, self.progress)

    def run(self, jobs: list[Job], heading: str = "") -> list[Job]:
        """Trains the jobs that have no run yet, and returns those that have one now, without repeats."""
        distinct: dict[Path, Job] = {}
        for job in jobs:
            distinct.setdefault(job.planned.folder, job)
        for job in distinct.values():
            if job.done():
                self.results.setdefault(job.planned.folder, (job.title, JobResult(Status.REUSED)))
        _note_use(jobs)
        if pending := [job for folder, job in distinct.items() if folder not in self.results]:
            if not self.quiet:
                self.progress.say(f"{heading}{plural(len(pending), 'job')} to train.")
            self._train(pending)
            if self.dispatcher:
                _note_use(jobs)  # or NFS would hide the runs that were missing a moment ago
        return [job for folder, job in distinct.items() if self.results[folder][1].status in FINISHED]

    def _train(self, jobs: list[Job]) -> None:
        for store in {job.planned.store for job in jobs}:
            with writing(store):
                store.mkdir(parents=True, exist_ok=True)
            remove_stale_files(store)
        with self.progress.counting(len(jobs)):
            if self.dispatcher:
                self.dispatcher.run(jobs, lambda number, news: self._report(jobs[number], news), self.progress)
            else:
                queue = Lookahead(jobs, self._shared)
                for job in jobs:
                    self._report(job, queue.attempt(job, partial(self._report, job)))

    def _report(self, job: Job, news: JobResult | str) -> None:
        if isinstance(news, str):
            self.progress.update(job.title, news)
        elif news.status == Status.STOPPED:
            job.planned.clear_failure()
        else:
            if news.status == Status.FAILED:  # a worker that died could not say so itself
                job.planned.record_failure(news.status, news.detail)
            self.results[job.planned.folder] = job.title, news
            status = "" if news.status == Status.TRAINED else f"{news.status}. "
            self.progress.finish(job.title, "" if self.quiet else status + news.detail)

    def listed(self, status: Status) -> list[str]:
        """Returns a line for each job that ended with this status."""
        return [f"{title}: {result.detail}" for title, result in self.results.values() if result.status == status]

    def summarise(self) -> None:
        counts = Counter(result.status for _, result in self.results.values())
        self.progress.say(tally(counts, time.perf_counter() - self._start))
        for status in (Status.SKIPPED, Status.FAILED):
            for line in self.listed(status):
                self.progress.say(f"  {status}: {line}")


def _note_use(jobs: list[Job]) -> None:
    for job in {job.planned.data.split: job for job in jobs}.values():
        job.planned.note_use()
