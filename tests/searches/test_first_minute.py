"""What makes a short search useful: the portfolio, racing on folds, samples of the rows and successive halving."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import ecc
from ecc.analysis.question import Question
from ecc.data.splits import with_folds
from ecc.learners import KNN, LDC, QDC, SVC, Ensemble, Range, Sampled
from ecc.measures import Limits
from ecc.runs.fitting import Trainer
from ecc.searches import fallback, portfolio
from ecc.searches.budgets import Budget
from ecc.searches.combinations import EnsembleTask
from ecc.searches.context import SearchInputs, TrialContext
from ecc.searches.families import learner_of, our_families
from ecc.searches.leaderboard import Contender
from ecc.searches.portfolio import Entry
from ecc.searches.racing import Race
from ecc.searches.results import TrialOutcome
from ecc.searches.studies import studies_within
from ecc.searches.time_budget import TimeBudget
from ecc.searches.trials import Trial

pytestmark = pytest.mark.filterwarnings("ignore::ecc.errors.EccWarning")


def context_of(data, store):
    return TrialContext(SearchInputs(data, Question(), store, 0, None), torch.device("cpu"))


def trial_of(name, context, seconds=1.0, **changes):
    [study] = studies_within(Budget("any", Limits(), 1), {name: our_families()[name]}, context, None)
    problem = replace(study.problem, seconds=seconds)
    return Trial(study.family, study.first_values, problem, Limits(), Limits(), **changes)


def test_the_portfolio_names_only_our_families_and_an_entry_is_moved_into_a_studys_ranges():
    learned = portfolio._learned()
    assert {entry["family"] for entries in learned.values() for entry in entries} <= our_families().keys()
    assert {shape.split(", ")[0] for shape in learned} == {"table", "signal"}
    entry = Entry("any", {"leaves": 300.0, "lr": 0.001, "bins": 31, "layers": 9, "gone": 1})
    ranges = {"leaves": Range(2, 64), "lr": Range(0.01, 1.0), "bins": (255, 31), "layers": (1, 2)}
    assert entry.within(ranges) == {"leaves": 64, "lr": 0.01, "bins": 31}


def test_a_search_tries_the_portfolio_first_in_its_order_and_only_once(data, tmp_path, monkeypatch):
    entries = [{"family": "knnc", "values": {"k": 5}}, {"family": "svc", "values": {"C": 3}}]
    monkeypatch.setattr(portfolio, "_learned", lambda: {"table, few rows, free": entries})

    def models_after(trials):
        ecc.search(data, trials=trials, store=tmp_path, models=["ldc", "svc", "knnc"])
        runs, _ = ecc.runs.record.read_store(tmp_path)
        return [learner_of(run, our_families()) for run in runs]

    assert [(type(learner), learner.k) for learner in models_after(1)] == [(KNN, 5)]
    [second] = [learner for learner in models_after(1) if not isinstance(learner, KNN)]
    assert (type(second), second.C) == (SVC, 3)


@pytest.mark.parametrize("family", ["logistic", "boosted"])
def test_a_trial_that_cannot_win_pays_for_one_fold_and_one_that_can_for_all(data, tmp_path, monkeypatch, family):
    context = context_of(with_folds(data, 5), tmp_path)
    trained_on = set()
    fit = Trainer.fit
    monkeypatch.setattr(Trainer, "fit", lambda self, *more: trained_on.add(self.key) or fit(self, *more))
    assert context.do(trial_of(family, context, race=Race(bar=0.01)), None).outcome == TrialOutcome.HOPELESS
    assert len(trained_on) == 1
    assert context.do(trial_of(family, context, race=Race(bar=0.9)), None).outcome == TrialOutcome.FINISHED
    assert len(trained_on) == 6


def test_a_fold_that_is_hard_for_the_leader_too_is_not_held_against_a_trial(data, tmp_path):
    context = context_of(with_folds(data, 5), tmp_path)
    leader = context.train_and_rate(KNN(), Limits())
    rows = leader.run.scored("val")
    hard = (rows.scores.argmax(axis=1) != rows.y) | (np.arange(len(rows.y)) < 200)
    there = context.rater.objective(rows.scores[hard], rows.y[hard], {})
    assert Race(leader.objective).is_lost(there, hard)
    assert Race(leader.objective, leader.run).foreseen(there, hard, context.rater) < 0.6 * there


def test_on_few_rows_only_a_clearly_better_model_or_a_worse_one_is_kept(data, tmp_path):
    favourite = ecc.run(LDC(), data, store=tmp_path)
    rows = favourite.scored("val")
    wrong = np.flatnonzero(rows.scores.argmax(axis=1) != rows.y)

    def with_answers(places, answers):
        scores = rows.scores.copy()
        scores[places, answers] = 1e9
        return Race(favourite=favourite).may_win_by_luck(scores)

    assert [with_answers(wrong[:mended], rows.y[wrong[:mended]]) for mended in range(9)] == [True] * 7 + [False] * 2
    assert not with_answers(slice(None), (rows.y + 1) % 3)


def test_on_few_rows_an_ensemble_that_only_ties_with_the_favourite_is_not_stored(data, tmp_path, monkeypatch):
    data = with_folds(data, 5)
    context = context_of(data, tmp_path)
    learners = KNN(), QDC()
    monkeypatch.setattr(EnsembleTask, "_members", lambda *_: learners)
    contenders = [Contender(learner, context.train_and_rate(learner, Limits())) for learner in learners]
    elsewhere = EnsembleTask(contenders, Limits(), 2)(context_of(data, tmp_path / "elsewhere")).rated.run
    result = EnsembleTask(contenders, Limits(), 2, Race(favourite=elsewhere))(context)
    assert result.outcome == TrialOutcome.HOPELESS
    assert not context.planned(Ensemble(learners)).finished()


def test_a_slow_family_gets_a_sample_of_the_rows_and_more_of_them_with_more_time(rings, tmp_path):
    context = context_of(ecc.data.arrays(*rings(12_000), val=0.1), tmp_path)
    short, longer = (context.do(trial_of("svc", context, seconds, longest=99), None) for seconds in (0.01, 0.06))
    assert short.cut_short
    assert short.rated.run.result["n_train"] < longer.rated.run.result["n_train"] < len(context.data.train)
    assert isinstance(learner_of(short.rated.run, our_families()), Sampled)


def test_on_many_rows_the_first_task_is_a_quick_model_on_a_sample_and_gets_all_the_time(
    data, busy, tmp_path, monkeypatch
):
    monkeypatch.setattr(fallback, "FEW_VALUES", 1000)
    monkeypatch.setattr(fallback, "MOST_VALUES", 1000)
    clock = busy(lambda number: 25)
    decision = ecc.search(data, time=30, store=tmp_path)
    assert clock.tasks[0].deadline > 26
    assert decision.run.label.endswith("rows=200")
    assert decision.run.error_test < 0.3


def test_trials_train_for_as_long_as_their_overhead_and_a_busy_machine_gets_longer_for_the_report():
    assert TimeBudget(120, None).usual_trial == 1.5
    assert TimeBudget(120, None, overheads=[0.1, 5, 6]).next_trial == 5
    assert TimeBudget(120, 10, overheads=[5]).usual_trial == TimeBudget(120, 10).usual_trial
    assert TimeBudget(30, None).left - TimeBudget(30, None, slowness=3).left > 4
