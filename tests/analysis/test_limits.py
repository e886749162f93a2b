"""Limits as people write them, and the least change of them that lets a useful model in."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import report

import ecc
from ecc.analysis import relaxing
from ecc.analysis.economics import Prices
from ecc.errors import EccError
from ecc.io.text import count, percent, size
from ecc.learners import KNN, LDC, ExtraTrees, Tree
from ecc.measures import Limits


@pytest.mark.parametrize(
    ("name", "text", "amount"),
    [
        ("flash", "20kB", 20_480),
        ("ram", "20 kB", 20_480),
        ("bytes", "1.5MB", 1_572_864),
        ("flash", "32K", 32_768),
        ("flash", "308 B", 308),
        ("cycles", "200k", 200_000),
        ("flops", "3M FLOPs", 3_000_000),
        ("flops", "1.1k", 1100),
        ("instructions", "1,200", 1200),
        ("flops", "2e3", 2000),
        ("error", "5%", 0.05),
        ("false_alarms", "0.25 %", 0.0025),
        ("latency_us", "50us", 50),
        ("latency_us", "1.5 ms", 1500),
        ("total_cost", "€4.35 per million samples", 4.35e-6),
    ],
)
def test_a_limit_may_have_a_unit(name, text, amount):
    assert Limits.of({name: text}) == {name: amount}


@pytest.mark.parametrize("typed", "flops=20kB flash=5% error=3k cycles=50us ram=1,5 bytes=-1 flops=$3 ram=kB".split())
def test_a_unit_that_does_not_fit_is_refused(typed, cli):
    name, _, text = typed.partition("=")
    with pytest.raises(EccError, match=re.escape(f"limit.{typed} must be")):
        Limits.of({name: text})
    assert f"limit.{typed} must be" in cli("evaluate", f"limit.{typed}", status=1)


def test_the_command_line_reads_units_even_where_the_shell_splits_them(cli):
    cli("train")
    cli("evaluate", "limit.bytes=20", "kB", "limit.flops=1,900", "limit.error=50%")
    limits = report("decision.json")["limit"]
    assert (limits["bytes"], limits["flops"], limits["error"]) == (20_480, 1900, 0.5)
    assert "flash: 32768" in cli("evaluate", "target=cortex-m4f", "target.flash=32kB", "--cfg", "job")


@given(value=st.floats(1e-9, 1e10) | st.integers(1, 10**9), wrong=st.integers(0, 997))
def test_a_figure_that_is_shown_can_be_typed_back(value, wrong):
    assert value <= Limits.of({"cycles": count(value)})["cycles"] <= value * 1.011
    assert value <= Limits.of({"flash": size(value)})["flash"] <= value * 1.1 + 1
    assert value <= Limits.of({"total_cost": Prices().each(value, "sample", up=True)})["total_cost"] <= value * 1.011
    assert wrong / 997 <= Limits.of({"error": percent(wrong / 997)})["error"] < (wrong + 1) / 997


def test_prices_that_stand_together_are_for_the_same_number():
    prices = [0.004, 0.05, 0]
    shown = [Prices().each(price, "sample", prices) for price in prices]
    assert shown == [f"€{amount} per thousand samples" for amount in ("4.00", "50.00", "0")]


@pytest.fixture(scope="module")
def runs(digits, tmp_path_factory):
    store = tmp_path_factory.mktemp("runs")
    seeded = ecc.sweep([Tree(leaves=12), Tree(leaves=60), ExtraTrees(trees=4)], digits, seeds=[0, 1, 2], store=store)
    useless = Tree(min_leaf=1000)
    return seeded + ecc.sweep([useless, LDC(), KNN()], digits, store=store)


def useful_fit(runs, limits):
    decision = ecc.choose(runs, limit=limits)
    return any(map(decision.beats_baseline, decision.ranking))


@given(flops=st.integers(5, 40), n_bytes=st.integers(0, 700), error=st.sampled_from([None, 0.02, 0.1, 0.3]))
def test_the_advised_limits_let_a_useful_model_in_and_no_lower_one_does(runs, flops, n_bytes, error):
    limits = {"flops": flops, "bytes": n_bytes, "error": error}
    decision = ecc.choose(runs, limit=limits)
    advice = relaxing.advice(decision)
    assert bool(advice) != useful_fit(runs, limits)
    changes = [dict(re.findall(r"limit\.(\w+) to ([\d.,]*\d%?)", sentence)) for sentence in advice]
    assert all(useful_fit(runs, limits | change) for change in changes)
    for name in decision.question.limit if advice else ():
        least = [
            relaxation.needs[name] for relaxation in relaxing.least_changes(decision) if {name} == {*relaxation.needs}
        ]
        below = least[0] - 1e-6 if least else 1 if name == "error" else 1e9
        assert not useful_fit(runs, limits | {name: below})


def test_the_nearest_model_beats_the_baseline_and_breaks_as_few_limits_as_any(runs):
    decision = ecc.choose(runs, limit={"flops": 1, "bytes": 1e6})
    cheapest = min(decision.points, key=lambda point: point.flops)
    assert not decision.beats_baseline(cheapest)
    assert relaxing.nearest(decision).label == "tree leaves=12"

    decision = ecc.choose(cheapest.runs, limit={"flops": 1})
    assert relaxing.nearest(decision).label == cheapest.label
    assert relaxing.advice(decision) == [relaxing.NONE_USEFUL]
