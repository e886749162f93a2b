"""Whether a trial could still win, from the rows that it has been scored on so far."""

import math
from dataclasses import dataclass

import numpy as np

from ecc.runs.record import Run
from ecc.searches.rating import Rater

# Two models' errors on the same rows go together, so their gap varies by only this share of one's standard error.
PAIRED_SHARE = 0.6
CLEAR_LEAD = 2.5  # standard errors; dozens of trials each get a chance to pass it by luck


@dataclass(frozen=True)
class Race:
    """What a trial must promise, to be worth its remaining folds and a place in the store."""

    bar: float = math.inf  # the objective that it must be able to beat
    leader: Run | None = None  # the best of its budget, which shows how hard each fold is
    favourite: Run | None = None  # on few rows, the run that only a clearly better one may displace

    @property
    def is_open(self) -> bool:
        """Tells whether any trial is sure to stay in it."""
        return self.bar == math.inf and self.favourite is None

    def foreseen(self, objective: float, seen: np.ndarray, rater: Rater) -> float:
        """Returns what an objective on the `seen` rows foretells of all. Rows that the leader finds hard are so."""
        if self.leader is None or seen.all():
            return objective
        rows = self.leader.scored("val")
        hardness = rater.objective(rows.scores[seen], rows.y[seen], {}) - rater.objective(rows.scores, rows.y, {})
        return max(objective - hardness, objective / 2)

    def is_lost(self, foreseen: float, seen: np.ndarray) -> bool:
        """Tells whether the bar is missed by more than the rows still to come could make up."""
        if self.bar == math.inf:
            return False
        standard_error = math.sqrt(max(self.bar, foreseen, 0) / seen.sum() * (1 - seen.mean()))
        return foreseen > self.bar + PAIRED_SHARE * standard_error

    def may_win_by_luck(self, scores: np.ndarray) -> bool:
        """Tells whether these scores of all rows err no more than the favourite's, but not clearly less."""
        if self.favourite is None:
            return False
        rows = self.favourite.scored("val")
        gains = (rows.scores.argmax(axis=1) != rows.y).astype(int) - (scores.argmax(axis=1) != rows.y)
        return 0 <= gains.sum() <= CLEAR_LEAD * math.sqrt(np.count_nonzero(gains))
