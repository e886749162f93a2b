"""Jobs on disk for workers to read, and the journals in which the workers say how far they are."""

import copyreg
import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import MISSING, dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import joblib
import torch
from threadpoolctl import threadpool_limits

from ecc.execution.memory import reuse_freed_memory
from ecc.io.files import write_bytes, writing
from ecc.learners.shared import SharedWork
from ecc.runs.record import Status
from ecc.sweeps.jobs import Job, JobResult
from ecc.sweeps.lookahead import Lookahead

JOBS = "jobs.joblib"
# A dataclass from a notebook is pickled whole, and its fields must still hold the one MISSING when it arrives.
copyreg.pickle(type(MISSING), lambda _: "MISSING")


def write_jobs(folder: Path, jobs: dict[int, Job]) -> None:
    """Each data set is written once, and workers map it into memory. A learner may be defined in a notebook."""

    def portable(job: Job) -> Job:
        learner = joblib.wrap_non_picklable_objects(job.planned.learner, keep_wrapper=False)
        return replace(job, planned=replace(job.planned, learner=learner))

    with writing(folder / JOBS):
        folder.mkdir(parents=True, exist_ok=True)
        joblib.dump({number: portable(job) for number, job in jobs.items()}, folder / JOBS)


def journal_of(folder: Path, batch: int) -> Path:
    return folder / f"{batch}.journal"


@dataclass(frozen=True)
class Batches:
    """Calling it with an index does that batch's jobs, so that a worker's start-up is paid once for many."""

    folder: Path
    numbers: list[list[int]]  # of each batch's jobs
    threads: int | None  # by default, all that the worker has
    parent: int | None  # a worker ends when this process does
    neighbours: int = 1  # the workers on this machine, this one included
    import_paths: list[str] = field(default_factory=lambda: [*map(os.path.abspath, sys.path)])

    def __call__(self, index: int) -> None:
        if self.parent:
            end_with(self.parent)
        sys.path += [path for path in self.import_paths if path not in sys.path]
        threads = self.threads or int(os.environ.get("SLURM_CPUS_PER_TASK") or torch.get_num_threads())
        torch.set_num_threads(threads)
        reuse_freed_memory()
        jobs = joblib.load(self.folder / JOBS, mmap_mode="c")
        queue = Lookahead([jobs[number] for number in self.numbers[index]], SharedWork(self.neighbours))
        path = journal_of(self.folder, index)
        with threadpool_limits(threads), writing(path), path.open("a", buffering=1) as journal:

            def note(number: int, detail: str, status: Status | None = None) -> None:
                print(json.dumps([number, detail, status]), file=journal)

            for number in self.numbers[index]:
                note(number, "")
                outcome = queue.attempt(jobs[number], partial(note, number))
                note(number, outcome.detail, outcome.status)


class Journals:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.begun: set[int] = set()
        self.ended: set[int] = set()
        self._read: dict[Path, int] = {}  # bytes of each journal

    def create(self, batches: int) -> None:
        """Before any worker starts, since NFS may hide a file that another machine made for up to a minute."""
        for batch in range(batches):
            write_bytes(journal_of(self.folder, batch), b"")
            self._read[journal_of(self.folder, batch)] = 0

    def news(self) -> Iterator[tuple[int, JobResult | str]]:
        """A job's number, with its outcome or with what it is doing."""
        for path in self._read:
            with path.open("rb") as file:
                file.seek(self._read[path])
                lines = file.read().split(b"\n")[:-1]
            for line in lines:
                self._read[path] += len(line) + 1
                number, detail, status = json.loads(line)
                if number not in self.ended:  # a cluster may run a batch twice
                    self.begun.add(number)
                    self.ended.update([number] if status else [])
                    yield number, JobResult(Status(status), detail) if status else detail


@cache
def end_with(parent: int) -> None:
    """Or else the workers of a sweep that was killed would train on."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix" and os.getpid() != parent:
        threading.Thread(target=watch, daemon=True).start()
