"""Intervals, tests and thresholds where rows come in groups, against simulations and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ecc
from ecc.analysis.statistics import paired, win_shares
from ecc.learners import KNN, LDC
from ecc.reports.folder import summary
from ecc.scores.intervals import share_interval, wilson
from ecc.scores.metrics import Metric


def errors_by_group(random, groups, equal):
    """Each group has an error rate of its own, and their mean is a fifth."""
    sizes = np.full(groups, 30) if equal else random.randint(5, 60, groups)
    units = np.repeat(np.arange(groups), sizes)
    return random.rand(len(units)) < random.beta(1.5, 6, groups)[units], units


@pytest.mark.parametrize("groups", [8, 40])
@pytest.mark.parametrize("equal", [True, False])
def test_the_interval_over_groups_holds_the_mean_as_often_as_it_says(groups, equal):
    random = np.random.RandomState(0)
    draws = [errors_by_group(random, groups, equal) for _ in range(500)]
    by_groups = [share_interval(wrong, units) for wrong, units in draws]
    by_rows = [share_interval(wrong, None) for wrong, _ in draws]
    assert 0.92 <= np.mean([low <= 0.2 <= high for low, high in by_groups]) <= 0.98
    assert np.mean([low <= 0.2 <= high for low, high in by_rows]) < 0.75


@given(seed=st.integers(0, 999), groups=st.integers(1, 12))
def test_groups_never_make_an_interval_narrower_than_rows_would(seed, groups):
    wrong, units = errors_by_group(np.random.RandomState(seed), groups, equal=False)
    low, high = share_interval(wrong, units)
    row_low, row_high = wilson(wrong.mean(), len(wrong))
    assert 0 <= low <= row_low + 1e-12 and row_high - 1e-12 <= high <= 1


def test_the_paired_test_over_equal_groups_is_the_t_test_of_their_means():
    random = np.random.RandomState(1)
    (first, units), (second, _) = (errors_by_group(random, 12, equal=True) for _ in range(2))
    gap = paired(first * 1.0, second * 1.0, units)
    expected = stats.ttest_rel(first.reshape(12, -1).mean(axis=1), second.reshape(12, -1).mean(axis=1))
    assert (gap.p_value, gap.low, gap.high) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_a_lead_that_rests_on_one_group_is_not_sure_when_groups_are_resampled():
    units = np.repeat(np.arange(5), 100)
    losses = np.stack([np.arange(500) % 100 < 2, np.arange(500) < 60]).astype(float)
    assert win_shares(losses, np.zeros(2))[0] == 1
    assert win_shares(losses, np.zeros(2), units)[0] == pytest.approx(1 - 0.8**5, abs=0.03)


def speakers(seed, count, telling=True):
    """Each speaker's rows lie about a point of their own. Unless the rows are `telling`, a speaker has one class."""
    random = np.random.RandomState(seed)
    groups = np.repeat(np.arange(count), 30)
    y = np.arange(len(groups)) % 2 if telling else random.randint(2, size=count)[groups]
    x = random.randn(count, 2)[groups] + 0.3 * random.randn(len(y), 2) + 1.5 * telling * y[:, None]
    return x, y, groups


def test_the_verdict_goes_by_the_groups_of_the_split(tmp_path):
    x, y, groups = speakers(0, 60)
    data = ecc.data.arrays(x, y, groups=groups)
    run = ecc.run(LDC(), data, store=tmp_path)
    verdict = summary(ecc.choose([run]), [])
    wrong = run.scored("test").predicted != data.test.y
    expected = share_interval(wrong, groups[data.test.index])
    assert (verdict["choice"]["error_test_low"], verdict["choice"]["error_test_high"]) == pytest.approx(expected)
    assert np.ptp(expected) > 2 * np.ptp(wilson(wrong.mean(), len(wrong)))
    assert verdict["holds_for"]["test_units"] == 12 and not verdict["holds_for"]["too_few"]
    assert "12 groups that training never saw" in verdict["reason"] and verdict["beats_baseline"]


def test_labels_that_only_name_the_group_seldom_beat_the_baseline(tmp_path):
    def is_shipped(seed):
        x, y, groups = speakers(seed, 40, telling=False)
        decision = ecc.choose([ecc.run(KNN(), ecc.data.arrays(x, y, groups=groups), store=tmp_path)])
        return decision.beats_baseline(decision.choice)

    assert sum(map(is_shipped, range(20))) <= 1


def test_on_vowel_the_interval_holds_the_mean_and_the_speakers_are_called_too_few(tables, tmp_path):
    verdicts = []
    for seed in range(25):
        data = ecc.data.table(tables / "vowel.csv", "Class", group="speaker", seed=seed)
        verdicts.append(summary(ecc.choose([ecc.run(LDC(), data, store=tmp_path)]), []))
    choices = [verdict["choice"] for verdict in verdicts]
    mean = np.mean([choice["error_test"] for choice in choices])
    assert sum(choice["error_test_low"] <= mean <= choice["error_test_high"] for choice in choices) >= 22
    assert all('too few values of "speaker"' in " ".join(verdict["warnings"]) for verdict in verdicts)


def threshold(limit, negatives, positives, units=None):
    leads = np.concatenate([negatives, positives])
    y = np.arange(len(leads)) >= len(negatives)
    return -Metric("recall", 1, limit).offsets(np.column_stack([0 * leads, leads]), y.astype(int), units)[1]


def test_a_threshold_breaks_its_limit_on_the_rows_to_come_in_at_most_one_draw_of_twenty():
    random = np.random.RandomState(0)
    rates = [stats.norm.sf(threshold(0.05, random.randn(1000), 1 + random.randn(300))) for _ in range(400)]
    assert np.mean(np.array(rates) > 0.05) <= 0.06 and np.median(rates) > 0.03


def test_a_threshold_leaves_more_room_where_false_alarms_come_in_groups():
    random = np.random.RandomState(0)
    units = np.repeat(np.arange(40), 50)
    broken = {"by groups": 0, "by rows": 0}
    for _ in range(200):
        leads = 0.6 * random.randn(40)[units] + 0.8 * random.randn(2000)
        for name, given_units in (("by groups", np.append(units, units[::5])), ("by rows", None)):
            broken[name] += stats.norm.sf(threshold(0.1, leads, 1 + random.randn(400), given_units)) > 0.1
    assert broken["by groups"] <= 16 < 40 < broken["by rows"]


def test_where_the_classes_are_far_apart_the_threshold_lies_well_inside_the_gap():
    random = np.random.RandomState(0)
    negatives, positives = -random.exponential(5, 1000), 6 + random.randn(50)
    assert threshold(0.05, negatives, positives) == pytest.approx((negatives.max() + positives.min()) / 2)


def test_too_few_rows_to_vouch_for_a_limit_are_called_so(tmp_path):
    random = np.random.RandomState(0)
    y = np.arange(400) % 2
    run = ecc.run(LDC(), ecc.data.arrays(random.randn(400, 2) + y[:, None], y), store=tmp_path)
    warnings = ecc.choose([run], metric="recall", limit={"false_alarms": 0.01}).warnings
    assert stats.binom.cdf(0, 299, 0.01) <= 0.05 < stats.binom.cdf(0, 298, 0.01)
    assert any("too few to vouch" in line and "299 independent rows" in line for line in warnings)
