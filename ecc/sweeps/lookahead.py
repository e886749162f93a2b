"""Looking ahead in a queue of jobs, for small networks that can be trained together."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial

from ecc.errors import EccError, explain, warn
from ecc.execution.memory import memory_limit
from ecc.learners import Quantised
from ecc.learners.networks.collecting import is_dense
from ecc.learners.networks.stack import Untrained
from ecc.learners.networks.together import fit_many
from ecc.learners.shared import SharedWork
from ecc.runs.fitting import Doing, Trainer
from ecc.runs.store import PlannedRun
from ecc.runs.training import stored_member
from ecc.runs.validation import fold_trainers
from ecc.stages.hardware import full_precision, pick_device
from ecc.sweeps.jobs import Job, JobResult

MOST_JOBS = 64  # whose networks are trained at one time


class Lookahead:
    """Does `jobs`, which must be attempted in their order. A job with a small network trains the next ones' too."""

    def __init__(self, jobs: Sequence[Job], shared: SharedWork) -> None:
        self.shared = shared
        self.waiting = deque(job for job in jobs if is_dense(job.planned.learner))

    def attempt(self, job: Job, doing: Doing) -> JobResult:
        if len(self.waiting) > 1 and self.waiting[0] is job:
            self._train_together(doing)
        result = job.attempt(self.shared, doing)
        self.shared.end_job()
        return result

    def _train_together(self, doing: Doing) -> None:
        try:
            with memory_limit(), full_precision():
                fit_many(self._take_networks(doing), self.shared, lambda done: doing(f"with others: {done:.0%}"))
        except Exception as error:
            warn(f"Some small networks are trained one by one, since training them together failed. {explain(error)}")

    def _take_networks(self, doing: Doing) -> Iterator[Untrained | None]:
        """Takes up to `MOST_JOBS` jobs off the queue, and yields their networks."""
        for _ in range(min(MOST_JOBS, len(self.waiting))):
            job = self.waiting.popleft()
            if not job.done():
                try:
                    yield from self._networks_of(job, doing)
                except EccError:
                    continue  # its settings or data are at fault, which its own attempt will find and record

    def _networks_of(self, job: Job, doing: Doing) -> Iterator[Untrained | None]:
        """Yields the network of the job's model, and those of its folds."""
        planned = job.planned
        trainer = Trainer(planned.data, planned.seed, pick_device(job.device), self.shared, doing)
        if not _rounds_a_stored_run(planned):
            yield trainer.network_of(planned.learner, partial(stored_member, planned, trainer))
        if planned.data.folds is not None:
            for fold_trainer, _ in fold_trainers(trainer):
                yield fold_trainer.network_of(planned.learner)


def _rounds_a_stored_run(planned: PlannedRun) -> bool:
    if not isinstance(planned.learner, Quantised):
        return False
    return PlannedRun.of(planned.store, planned.learner.learner, planned.data, planned.seed).finished() is not None
