"""How far a search is, and how long its next trial may take."""

import math
import time
from dataclasses import dataclass, field

TRIALS_IN_A_ROW = 80  # that one worker should have time for
REPORT_SECONDS, REPORT_SECONDS_A_RUN = 3.5, 0.008
LEAST_PATIENCE = 6  # seconds; a worker's first trial also imports libraries
MOST_STRETCH = 4  # times the usual patience, on a machine where few trials end in time
ENOUGH_MODELS = 8  # a choice among fewer says little, since a search has more families than that


@dataclass
class Pace:
    """With `trials` and no `time`, nothing here depends on the clock, so the search is repeatable."""

    time: float | None
    trials: int | None
    start: float = field(default_factory=lambda: time.monotonic())
    finished: int = 0  # trials that gave a new run
    runs: int = 0  # that the report will have to read
    in_time: int = 0  # tasks that ran their course, whatever came of them
    timed_out: int = 0  # tasks that the clock ended
    judged: int = 0  # models that were trained and scored, those of earlier searches included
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

    @property
    def starved(self) -> bool:
        """Whether the clock ended most of the trials, or ended the search before it had a fair choice."""
        too_few = self.judged < min(ENOUGH_MODELS, self.trials or ENOUGH_MODELS)
        return self.timed_out > self.in_time or (self.left <= 0 and too_few)

    def patience(self, expected: float) -> float | None:
        """Seconds after which a task is given up. They rise with the share that were, as on a busy machine."""
        if self.time is None:
            return None
        stretch = min(1 + self.timed_out / (1 + self.in_time), MOST_STRETCH)
        return min(self.left, stretch * max(expected, LEAST_PATIENCE, self.time / 8))

    def expect_refit(self, fit_seconds: float, members: int, build_seconds: float) -> None:
        """Keeps time for refitting the best so far, and for building its C. A member may be a promoted trial."""
        if self.refits and self.time:
            training = 2 + self.usual + 2 * fit_seconds + 4 * self.usual * members
            self.reserved = min(training + 2 * build_seconds, self.time / 4)
