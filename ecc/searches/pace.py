"""How far a search is, and how long its next trial may take."""

import math
import time
from dataclasses import dataclass, field

TRIALS_IN_A_ROW = 80  # that one worker should have time for
REPORT_SECONDS, REPORT_SECONDS_A_RUN = 3.5, 0.008
LEAST_PATIENCE = 6  # seconds; a worker's first trial also imports libraries


@dataclass
class Pace:
    """With `trials` and no `time`, nothing here depends on the clock, so the search is repeatable."""

    time: float | None
    trials: int | None
    start: float = field(default_factory=lambda: time.monotonic())
    finished: int = 0  # trials that gave a new run
    runs: int = 0  # that the report will have to read
    refits: bool = False
    reserved: float = 0.0  # seconds for the refit

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.start

    @property
    def left(self) -> float:
        """Seconds until the report must be begun. It may use a little of the tenth that is allowed beyond `time`."""
        if self.time is None:
            return math.inf
        report = max(REPORT_SECONDS + REPORT_SECONDS_A_RUN * self.runs - self.time / 50, 0)
        return self.time - report - self.reserved - self.elapsed

    @property
    def share_done(self) -> float:
        by_time = self.elapsed / max(self.elapsed + self.left, 1e-9)
        return max(by_time, self.finished / self.trials if self.trials else 0)

    @property
    def usual(self) -> float:
        """Seconds for a trial, once the search is under way."""
        return 4.0 if self.time is None or self.trials else max(self.time / TRIALS_IN_A_ROW, 0.4)

    @property
    def now(self) -> float:
        """Seconds for the next trial. The first ones are cheap."""
        return min(self.usual, 0.4 + (self.finished / 25 if self.trials else self.elapsed / 15))

    def patience(self, expected: float) -> float | None:
        """Seconds after which a task is given up."""
        return None if self.time is None else min(self.left, max(expected, LEAST_PATIENCE, self.time / 8))

    def expect_refit(self, fit_seconds: float, members: int) -> None:
        """Keeps time for refitting the best so far. A member may be a promoted trial."""
        if self.refits and self.time:
            self.reserved = min(2 + self.usual + 2 * fit_seconds + 4 * self.usual * members, self.time / 4)
