"""How far a search is, and how long its next trial may take."""

import math
import statistics
import time
from dataclasses import dataclass, field

TRIALS_IN_A_ROW = 80  # that one worker should have time for
SECONDS_WITHOUT_A_CLOCK = 4.0  # that a trial is planned for in a search by `trials`
SHORTEST_TRIAL = 0.4  # seconds. The first trials get this, so that there is soon a model to show
# The planned length of a trial grows by a second with each so many seconds, or so many runs.
RAMP_SECONDS = 15
RAMP_RUNS = 25
LONGEST_TRIAL_SHARE = 1 / 15  # of the time, that a trial is planned for before it has been promoted
LONGER = 6  # times its plan, beyond which a fit is too slow to try

REPORT_SECONDS = 3.5  # that the report takes,
REPORT_SECONDS_A_RUN = 0.008  # and so many more for each run that it reads
REPORT_OVERRUN = 0.02  # of the time. The report may use this much of the tenth that is allowed beyond it

LEAST_PATIENCE = 6  # seconds; a worker's first trial also imports libraries
LEAST_PATIENCE_SHARE = 1 / 4  # of the time; a long search can afford to wait for a slow trial
TIMES_THE_USUAL = 2.5  # with its overhead, after which a trial is given up if the least patience has passed too
MOST_STRETCH = 4  # times the usual patience, on a machine where few trials end in time
ENOUGH_MODELS = 8  # a choice among fewer says little, since a search has more families than that

REFIT_OVERHEAD = 2  # seconds, to make the choice and to hand it to a worker
REFIT_MARGIN = 2  # times the choice's training and building, since the refit has more rows
TRIALS_A_MEMBER = 4  # usual trials, that a member is given to train again. It may have been promoted
MOST_REFIT_SHARE = 0.25  # of the time


@dataclass
class TimeBudget:
    """A search's seconds or trials, and what it has used of them.

    With `trials` and no `seconds`, nothing here depends on the clock, so the search is repeatable.
    """

    seconds: float | None
    trials: int | None
    start: float = field(default_factory=lambda: time.monotonic())
    new_runs: int = 0  # that this search has added to the store
    earlier_runs: int = 0  # that the store had
    in_time: int = 0  # tasks that ran their course, whatever came of them
    timed_out: int = 0  # tasks that the clock ended
    judged: int = 0  # models that were trained and scored, those of earlier searches included
    overheads: list[float] = field(default_factory=list)  # the seconds that each trial spent besides its fits
    slowness: float = 1.0  # how many times as long work takes for the machine's other load
    refit_due: bool = False
    refit_seconds: float = 0.0  # that are kept for it

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.start

    @property
    def is_crowded(self) -> bool:
        """Tells whether the search has a time to keep on a machine that other programs keep busy."""
        return self.seconds is not None and self.slowness > 1

    @property
    def left(self) -> float:
        """Returns the seconds until the trials must end, to leave time for a refit and the report."""
        if self.seconds is None:
            return math.inf
        report = self.slowness * (REPORT_SECONDS + REPORT_SECONDS_A_RUN * (self.earlier_runs + self.new_runs))
        kept_for_report = max(report - REPORT_OVERRUN * self.seconds, 0)
        return self.seconds - kept_for_report - self.refit_seconds - self.elapsed

    @property
    def until_the_end(self) -> float | None:
        return None if self.seconds is None else self.seconds - self.elapsed

    @property
    def trials_left(self) -> float:
        return math.inf if self.trials is None else self.trials - self.new_runs

    @property
    def share_done(self) -> float:
        by_time = self.elapsed / max(self.elapsed + self.left, 1e-9)
        by_trials = self.new_runs / self.trials if self.trials else 0
        return max(by_time, by_trials)

    @property
    def usual_trial(self) -> float:
        """Returns the seconds that a trial is planned for, once the search is under way.

        It trains for at least as long as sizing, scoring and building it take, or the time would all go to those.
        """
        if self.seconds is None or self.trials:
            return SECONDS_WITHOUT_A_CLOCK
        return max(self.seconds / TRIALS_IN_A_ROW, SHORTEST_TRIAL, self.overhead)

    @property
    def overhead(self) -> float:
        """Returns the seconds that a trial usually spends besides its fits."""
        if self.seconds is None or self.trials or not self.overheads:
            return 0
        return min(statistics.median_low(self.overheads), LONGEST_TRIAL_SHARE * self.seconds)

    @property
    def next_trial(self) -> float:
        """Returns the seconds that the next trial is planned for. The first ones are cheap."""
        growth = self.new_runs / RAMP_RUNS if self.trials else self.elapsed / RAMP_SECONDS
        return min(self.usual_trial, max(SHORTEST_TRIAL + growth, self.overhead))

    @property
    def starved(self) -> bool:
        """Tells whether the clock ended most of the trials, or ended the search before it had a fair choice."""
        too_few = self.judged < min(ENOUGH_MODELS, self.trials or ENOUGH_MODELS)
        return self.timed_out > self.in_time or (self.left <= 0 and too_few)

    def patience(self, wanted: float) -> float | None:
        """Returns the seconds after which a task is given up. They rise on a busy machine, where many tasks were."""
        if self.seconds is None:
            return None
        stretch = min(1 + self.timed_out / (1 + self.in_time), MOST_STRETCH)
        return min(self.left, stretch * max(wanted, LEAST_PATIENCE, LEAST_PATIENCE_SHARE * self.seconds))

    def most_patience(self, planned: float) -> float:
        """Returns the seconds that a new trial may take at most, where others could use the time instead."""
        return TIMES_THE_USUAL * (planned + statistics.median_low(self.overheads)) if self.overheads else math.inf

    def expect_refit(self, fit_seconds: float, members: int, build_seconds: float) -> None:
        """Keeps time for refitting the best model so far, and for building its C."""
        if self.refit_due and self.seconds:
            training = REFIT_MARGIN * fit_seconds + self.usual_trial * (1 + TRIALS_A_MEMBER * members)
            needed = REFIT_OVERHEAD + training + REFIT_MARGIN * build_seconds
            self.refit_seconds = min(needed, MOST_REFIT_SHARE * self.seconds)

    def begin_refit(self) -> None:
        """Releases the time that was kept for the refit."""
        self.refit_due = False
        self.refit_seconds = 0
