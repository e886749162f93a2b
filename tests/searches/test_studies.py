"""How the studies share the time, and what a later search learns of their trials."""

import math
from collections import Counter
from dataclasses import replace

import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecc.analysis.question import Question
from ecc.errors import EccWarning
from ecc.learners import LDC, Range, Space
from ecc.learners.space import Problem
from ecc.measures import Limits
from ecc.searches.budgets import Budget
from ecc.searches.context import SearchInputs
from ecc.searches.halving import due_promotion, hasty_guess
from ecc.searches.portfolio import Entry
from ecc.searches.results import TrialOutcome
from ecc.searches.sharing import next_study
from ecc.searches.storage import StudyStorage
from ecc.searches.studies import FamilyStudy, TrialRecord

MAIN = Budget("limits", Limits(), share=0.7)
RANGES = {"width": Range(1, 100), "rate": Range(0.01, 1.0), "shape": ((3, 2), None, math.sqrt)}


def study_of(name="family", budget=MAIN, ranges=RANGES):
    return FamilyStudy(name, LDC(), budget, Problem(100, 5, 2), Space(ranges), ranges, seed=0)


def record_of(width, **changes):
    values = {"width": width, "rate": 0.25, "shape": RANGES["shape"][width % 3]}
    return replace(TrialRecord(values, TrialOutcome.FINISHED, objective=1 / width, seconds=1.0), **changes)


def turns(budgets, errors, trials=200):
    """Counts each study's trials, where each takes a second and gives about the study's error."""
    counts = Counter()
    for number in range(trials):
        study = next_study(budgets, list(errors))
        study.tell(None, record_of(1, objective=errors[study] + 1e-9 * number), "")
        counts[study.name] += 1
    return counts


@given(share=st.floats(0.05, 0.95))
def test_budgets_get_their_shares_of_the_time(share):
    budgets = [Budget("limits", Limits(), share), Budget("teacher", Limits(), 1 - share)]
    counts = turns(budgets, {study_of(budget.name, budget): 0.1 for budget in budgets})
    assert counts["limits"] == pytest.approx(200 * share, abs=2)


def test_a_family_gets_less_time_the_further_it_is_behind_but_still_some():
    counts = turns([MAIN], {study_of("best"): 0.1, study_of("near"): 0.105, study_of("far"): 0.3})
    assert counts["best"] > counts["near"] > counts["far"] > 1


def lacking_time(width, **changes):
    return record_of(width, **{"cut_short": True, "run": "stored", "planned": 0.5, "training": 0.5} | changes)


def promoted(study, seconds_left=100, last_part=False):
    """Returns the width and the level of the trial that is promoted, and its new seconds."""
    if promotion := due_promotion(study, seconds_left, last_part):
        study.promoted.append((promotion.parent.values, promotion.parent.level))
        return promotion.parent.values["width"], promotion.parent.level, promotion.planned
    return None


def test_the_best_third_of_a_level_is_promoted_once_each_and_the_best_goes_on_up():
    study = study_of()
    study.tell(None, lacking_time(1), "")
    assert promoted(study) is None
    for width in range(2, 7):
        study.tell(None, lacking_time(width), "")
    assert [promoted(study) for _ in range(3)] == [(6, 0, 1.5), (5, 0, 1.5), None]
    study.tell(None, lacking_time(6, level=1, objective=0.01, planned=1.5), "")
    assert [promoted(study) for _ in range(2)] == [(6, 1, 4.5), None]


def test_a_guess_that_got_far_less_time_than_is_now_usual_runs_again_though_it_lost():
    study = study_of()
    guess = study.values_of(Entry("family", {}))
    study.tell(None, lacking_time(1, values=guess), "")
    study.tell(None, lacking_time(9), "")
    assert hasty_guess(study, usual=1, seconds_left=100) is None
    assert hasty_guess(study, usual=6, seconds_left=5) is None
    again = hasty_guess(study, usual=6, seconds_left=100)
    assert (again.parent.values, again.planned) == (guess, 6)


def test_the_first_trials_of_a_wide_space_change_only_a_few_of_the_best_values():
    ranges = {f"setting {number}": Range(1, 1000) for number in range(10)}
    study = study_of(ranges=ranges)
    for trial in range(5):
        number, values = study.ask(has_teacher=False)
        changed = sum(values[name] != first for name, first in study.first_values.items())
        assert 0 < changed <= 3 if trial else changed == 0
        study.tell(number, record_of(1, values=values, objective=1 + trial), "")


def test_a_promotion_is_cut_to_the_time_that_is_left_and_one_that_had_enough_gets_none():
    study = study_of()
    study.tell(None, lacking_time(1), "")
    assert promoted(study, seconds_left=1.5, last_part=True) is None
    assert promoted(study, seconds_left=1.875, last_part=True) == (1, 0, pytest.approx(1))
    study.tell(None, lacking_time(2, cut_short=False), "")
    assert promoted(study, last_part=True) is None


@pytest.fixture
def inputs(data, tmp_path):
    return SearchInputs(data, Question(), tmp_path, 0, None)


def restored(inputs, ranges=RANGES):
    study = study_of(ranges=ranges)
    StudyStorage(inputs).restore([study])
    return study.records


def stored(inputs, records):
    storage = StudyStorage(inputs)
    for record in records:
        storage.add(study_of(), record)
    return max(inputs.store.rglob("*.log"))


def test_trials_come_back_as_they_were_and_optuna_can_read_them(inputs):
    records = [record_of(1), record_of(2, level=2, planned=3.0, training=2.5), record_of(3, cut_short=True)]
    records.append(record_of(4, outcome=TrialOutcome.UNFIT, objective=None))
    file = stored(inputs, records)
    assert restored(inputs) == records
    journal = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(file)))
    assert optuna.load_study(study_name="family within limits", storage=journal).best_params["width"] == 3


def test_trials_that_no_longer_apply_are_left_out(inputs):
    stored(inputs, [record_of(1), record_of(2, outcome=TrialOutcome.SLOW), record_of(3, run="gone"), record_of(60)])
    assert restored(inputs, RANGES | {"width": Range(1, 50)}) == [record_of(1)]
    assert restored(replace(inputs, question=Question.of(limit={"flops": 5}))) == []


def test_two_searches_at_once_lose_nothing(inputs):
    storages = StudyStorage(inputs), StudyStorage(inputs)
    for width in range(1, 7):
        storages[width % 2].add(study_of(), record_of(width))
    assert sorted(record.values["width"] for record in restored(inputs)) == [1, 2, 3, 4, 5, 6]


def test_a_kill_in_the_middle_of_a_line_loses_only_that_trial(inputs):
    file = stored(inputs, [record_of(1), record_of(2)])
    file.write_bytes(file.read_bytes()[:-40])
    file.with_name(f"{file.name}.lock").touch()
    stored(inputs, [record_of(3)])
    assert restored(inputs) == [record_of(1), record_of(3)]


def test_a_damaged_file_is_named_and_the_others_are_read(inputs):
    file = stored(inputs, [record_of(1)])
    file.write_bytes(b"\0\0\0\n" + file.read_bytes())
    stored(inputs, [record_of(2)])
    with pytest.warns(EccWarning, match=file.name):
        assert restored(inputs) == [record_of(2)]


def test_each_trial_adds_one_line_of_about_the_same_length(inputs):
    _, *lines = stored(inputs, [record_of(width) for width in range(1, 31)]).read_text().splitlines()
    assert len(lines) == 30
    assert max(map(len, lines)) < 1.1 * min(map(len, lines))
