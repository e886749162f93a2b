"""Looking ahead in a queue of jobs, for small networks that can be trained together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from ecc.execution.memory import memory_limit
from ecc.learners import MLP, Augmented, Integer, Learner, Logistic, Pipeline, Quantised
from ecc.learners.networks.together import train_ahead
from ecc.learners.shared import SharedWork
from ecc.runs.fitting import Doing, Trainer
from ecc.runs.training import stored_member
from ecc.runs.validation import fold_trainers
from ecc.stages.hardware import full_precision, pick_device
from ecc.sweeps.jobs import Job, Outcome

MOST_JOBS = 64


class Lookahead:
    """Does `jobs` in their order."""

    def __init__(self, jobs: Sequence[Job], shared: SharedWork) -> None:
        self.shared, self.waiting = shared, [job for job in jobs if is_dense(job.planned.learner)]

    def attempt(self, job: Job, doing: Doing) -> Outcome:
        if len(self.waiting) > 1 and self.waiting[0] is job:
            # If this fails, each job trains alone and reports for itself.
            with suppress(Exception), memory_limit(), full_precision():
                train_ahead(self._fits(doing), self.shared, lambda done: doing(f"with others: {done:.0%}"))
        outcome = job.attempt(self.shared, doing)
        self.shared.end_job()
        return outcome

    def _fits(self, doing: Doing) -> Iterator[Callable[[], object]]:
        """Of the next jobs, which then wait no longer."""
        for _ in range(min(MOST_JOBS, len(self.waiting))):
            if not (job := self.waiting.pop(0)).done():
                planned, data = job.planned, job.planned.data
                trainer = Trainer(data, planned.seed, pick_device(job.device), self.shared, doing)
                held = data.val if data.folds is None else data.train
                yield partial(trainer.fit, planned.learner, partial(stored_member, planned, trainer), held.y)
                for part, _ in () if data.folds is None else fold_trainers(trainer):
                    yield partial(part.fit, planned.learner)


def is_dense(learner: Learner) -> bool:
    if isinstance(learner, Augmented | Integer | Quantised):
        return is_dense(learner.learner)
    return is_dense(learner.steps[-1]) if isinstance(learner, Pipeline) else type(learner) in (MLP, Logistic)
