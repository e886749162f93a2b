"""What a worker answers to a task."""

from dataclasses import dataclass
from enum import StrEnum

from ecc.learners.space import Values
from ecc.measures import Limits
from ecc.searches.rating import RatedRun

OUT_OF_TIME = "It ran out of time."


class TrialOutcome(StrEnum):
    """How a trial ended. Cascades, ensembles and the refit end in the same ways."""

    FINISHED = "finished"
    HOPELESS = "hopeless"  # stopped early, as it would not be among the better of its kind
    UNFIT = "unfit"  # no size of it meets the limits, or it cannot apply to this data
    SLOW = "slow"  # not started or not finished, for lack of time
    FAILED = "failed"


@dataclass(frozen=True)
class KnownSizes:
    """How a trial's values came to meet the limits, so that they need not be sized again when they get more time."""

    caps: Limits
    front_end: Values  # the setting by which it was cut down, if it has one


@dataclass(frozen=True)
class TrialResult:
    """An outcome, with the run if there is one."""

    outcome: TrialOutcome
    rated: RatedRun | None = None
    objective: float | None = None
    detail: str = ""  # why it gave no model
    cut_short: bool = False  # with more time it would have trained for longer
    sizes: KnownSizes | None = None
    seconds: float = 0.0
    build_error: str = ""  # why the C of its run, or of a sketch, could not be measured
