"""A teacher that the user gives, such as a network from a file."""

from dataclasses import dataclass

from ecc.learners import Learner
from ecc.measures import Limits
from ecc.searches.context import TrialContext
from ecc.searches.results import TrialOutcome, TrialResult


@dataclass(frozen=True)
class TeacherTask:
    """Measures the teacher, whatever the limits, so that it is on the front beside its students."""

    teacher: Learner

    def __call__(self, context: TrialContext) -> TrialResult:
        return TrialResult(TrialOutcome.FINISHED, context.train_and_rate(self.teacher, Limits()))
