"""How a model does on some labelled rows."""

import math
from dataclasses import dataclass

from ecc.scores.intervals import Interval


@dataclass(frozen=True)
class Performance:
    """`error` is what a front is taken on: the share of wrong answers, a metric's loss, or the cost-weighted error."""

    error: float
    interval: Interval
    wrong: float  # the share of rows that get another class than their own
    rows: int
    units: int | None = None  # the groups, recordings or stretches of time that the rows come in
    false_alarms: float | None = None
    false_alarms_interval: Interval | None = None
    rejected: float | None = None


def is_worse(found: float, found_interval: Interval, promised: float, promised_interval: Interval) -> bool:
    """Tells whether one figure is higher than another from other rows, beyond the chance in both.

    This is Newcombe's interval for a difference, which combines the two intervals' facing sides.
    """
    return found - promised > math.hypot(found - found_interval[0], promised_interval[1] - promised) + 1e-12
