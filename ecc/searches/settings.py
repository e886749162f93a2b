"""How to search, as against what for."""

from dataclasses import dataclass
from pathlib import Path

import joblib

from ecc.errors import check_amount, one_of, require
from ecc.execution.pool import Launcher
from ecc.learners import Learner
from ecc.searches.time_budget import TimeBudget

DEFAULT_SECONDS = 300
MOST_WORKERS = 16  # by default; each holds torch and the trial that it trains
ALL_CORES = -1  # as `jobs`, the way joblib has it


@dataclass(frozen=True)
class SearchSettings:
    """The settings of `ecc search` that are neither the data nor the question."""

    time: float | None
    trials: int | None
    store: Path
    seed: int
    jobs: int | None
    device: str
    arithmetic: str | None
    folds: bool | str
    refit: bool
    launcher: Launcher | None = None
    command: str | None = None
    teacher: Learner | None = None

    def __post_init__(self) -> None:
        if self.time is not None:
            check_amount("time", self.time, zero=False)
        if self.trials is not None:
            _check_whole("trials", self.trials, least=1)
        if self.jobs not in (None, ALL_CORES):
            _check_whole("jobs", self.jobs, least=1)
        _check_whole("seed", self.seed, least=0)
        one_of("arithmetic", self.arithmetic, [None, "float", "int"])
        known_folds = self.folds in ("auto", True, False)
        require(known_folds, f"folds={self.folds} must be auto, true or false. Or set data.folds.")
        require(isinstance(self.refit, bool), f"refit={self.refit} must be true or false.")

    def start_clock(self) -> TimeBudget:
        unbounded = self.time is None and self.trials is None
        return TimeBudget(DEFAULT_SECONDS if unbounded else self.time, self.trials)

    @property
    def workers(self) -> int:
        if self.jobs:
            return joblib.effective_n_jobs(self.jobs)
        if self.trials and not self.launcher:
            return 1  # so that the search is repeatable
        return min(joblib.cpu_count(), MOST_WORKERS)


def _check_whole(name: str, value: object, least: int) -> None:
    require(type(value) is int and least <= value < 2**31, f"{name}={value} must be a whole number, {least} or more.")
