"""A search by `time`, which is the default, on a pretend clock."""

from contextlib import suppress

import pytest
import torch

import ecc
from ecc.analysis.question import Question
from ecc.searches.context import SearchInputs, TrialContext
from ecc.searches.results import TrialOutcome, TrialResult
from ecc.searches.time_budget import TimeBudget

pytestmark = pytest.mark.filterwarnings("ignore::ecc.errors.EccWarning")


def starts(clock, kind):
    return [task.start for task in clock.tasks if task.kind == kind]


@pytest.mark.parametrize("seconds_a_trial", [4, 1e6], ids=["trials end", "trials hang"])
def test_it_uses_its_time_and_leaves_some_for_the_report(data, busy, tmp_path, seconds_a_trial):
    clock = busy(lambda number: seconds_a_trial)
    decision = ecc.search(data, time=30, store=tmp_path, models=["tree"])
    assert all(task.start < task.deadline <= 28 for task in clock.tasks)
    assert 26 <= clock.now <= 28
    assert decision.search.seconds == pytest.approx(clock.now, abs=0.05)


def test_without_time_or_trials_it_takes_five_minutes(data, busy, tmp_path):
    clock = busy(lambda number: 35)
    ecc.search(data, store=tmp_path, models=["tree"])
    assert 290 <= clock.now <= 300


def test_it_combines_half_way_and_near_the_end(data, busy, tmp_path):
    clock = busy(lambda number: 5)
    ecc.search(data, time=100, store=tmp_path, models=["tree", "ensemble"], limit={"flops": 200})
    assert starts(clock, "EnsembleTask") == [50, 85]  # the first turns past 50% and 86% of the 98 s that trials get


def test_the_trials_end_in_time_for_a_refit(data, busy, tmp_path):
    clock = busy(lambda number: 2)
    decision = ecc.search(data, time=20, store=tmp_path, models=["tree"], refit=True)
    [refit_start] = starts(clock, "RefitTask")
    assert refit_start >= max(task.deadline for task in clock.tasks if task.kind == "Trial") - 1
    assert decision.refit.n_train == len(data.train) + len(data.val)
    assert clock.now <= 18


def test_more_runs_keep_more_time_for_the_report():
    few, many = (TimeBudget(100, None, earlier_runs=runs).left for runs in (0, 1000))
    assert few - many > 5


def test_time_is_kept_for_building_the_refit():
    plain, on_chip = (TimeBudget(1000, None, refit_due=True) for _ in range(2))
    plain.expect_refit(fit_seconds=5, members=0, build_seconds=0)
    on_chip.expect_refit(fit_seconds=5, members=0, build_seconds=20)
    assert on_chip.refit_seconds >= plain.refit_seconds + 20


def test_a_learner_that_catches_every_error_still_meets_its_deadline(data, tmp_path):
    def stubborn(context):
        with suppress(Exception):
            context.check_time()
        return TrialResult(TrialOutcome.FINISHED)

    context = TrialContext(SearchInputs(data, Question(), tmp_path, 0, None), torch.device("cpu"))
    assert context.do(stubborn, seconds=-1).outcome == TrialOutcome.SLOW
    assert context.do(stubborn, seconds=1e6).outcome == TrialOutcome.FINISHED
