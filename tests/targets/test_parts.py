"""A firmware's cycles and flash by stage."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings import machine_log
from support import TARGETS, configured, needs_arm

import ecc
from ecc import learners as L
from ecc.exports import on_chip
from ecc.scores.rule import Rule
from ecc.targets import emulator
from ecc.targets.costs import measure
from ecc.targets.parts import Extra, Parts
from ecc.targets.target import Target

ROW = np.zeros((1, 1), dtype=np.float32)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


def by_stage(run, target, rule=None):
    """The rows of each layout by name, once they are seen to add up."""
    layouts = on_chip.Bench(Target.of(target), rule, "any").measure(run)
    names = [row["stage"] for row in run.result["stages"]]
    for figures in layouts:
        rows = figures["stages"]
        assert [row["stage"] for row in rows[: len(names)]] == names
        assert sum(row["cycles"] for row in rows) == figures["cycles"]
        assert sum(row["flash"] for row in rows) == figures["flash"]
        assert min(min(row["cycles"], row["flash"]) for row in rows) >= 0
    return [{row["stage"]: row for row in figures["stages"]} for figures in layouts]


@needs_arm
@pytest.mark.parametrize("compiled_hook", [True, False])
def test_each_stage_pays_for_its_own_code_and_for_its_calls_of_a_library_routine(compiled_hook, monkeypatch):
    if not compiled_hook:
        monkeypatch.setattr(emulator, "compiled_helper", lambda name: None)
    functions = {
        "entry": "push {lr}; bl once; bl twice; pop {pc}",
        "once": "push {lr}; bl routine; pop {pc}",
        "twice": "push {lr}; bl routine; bl routine; pop {pc}",
        "routine": "movs r0, #0; bx lr",
        "last": "bx lr",
    }
    code = "".join(f".global {name}; .type {name}, %function; {name}: {body}\\n" for name, body in functions.items())
    files = {"model.c": f'__asm__(".syntax unified; .thumb; .text; {code}");'}
    parts = Parts(["Once", "Twice"], {"entry": Extra.GLUE, "once": 0, "twice": 1, "last": Extra.GLUE})
    cost, _ = measure(files, Target.of("cortex-m0plus"), "entry", ROW, parts=parts)
    # each jump takes a cycle more than its instruction
    push = 2
    call = 3
    pop = 4
    routine = 3
    assert [(row.stage, row.cycles, row.flash) for row in cost.stages] == [
        ("Once", push + call + routine + pop, 8),
        ("Twice", push + 2 * (call + routine) + pop, 12),
        (Extra.LIBRARY, 0, 4),
        (Extra.GLUE, push + 2 * call + pop, 12 + cost.flash - 36),
    ]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("whole", [False, True])
def test_a_networks_layers_cost_in_proportion_to_their_weights(target, whole, store):
    learner = L.MLP(hidden=16, epochs=3)
    run = ecc.run(L.Integer(learner) if whole else learner, ecc.data.digits(per_class=6), store=store)
    rows = by_stage(run, target)[-1]
    first, second = (row for name, row in rows.items() if name.startswith("Affine"))
    for row, weights in ((first, 64 * 16), (second, 16 * 10)):
        assert 0 < row["flash"] - weights * (1 if whole else 4) < 400
    assert 3 < first["cycles"] / second["cycles"] < 10
    assert rows[Extra.GLUE]["cycles"] < first["cycles"] / 50 and rows[Extra.GLUE]["flash"] < 150


@needs_arm
def test_trees_hold_their_cost_in_both_layouts_and_a_cost_rule_has_a_row_of_its_own(store):
    run = ecc.run(L.RandomForest(4), ecc.data.digits(per_class=6), store=store)
    rule = Rule.of(run.result["data"]["classes"], 1, {"0": {"1": 30}}, None, 0.1)
    branches, tables = by_stage(run, "cortex-m0plus", rule)
    for rows in (branches, tables):
        assert rows[run.result["stages"][0]["stage"]]["flash"] > 400
        assert rows[Extra.RULE]["flash"] > 10 * 10 * 4 and rows["Decide"]["cycles"] == 0
        assert rows[Extra.GLUE]["cycles"] < 50


@needs_arm
def test_a_stream_has_a_row_of_its_own(store, tmp_path):
    machine_log().to_csv(tmp_path / "log.csv", index=False)
    log = ecc.data.signal(tmp_path / "log.csv", "state", window=64, hop=24, group="machine")
    run = ecc.run(configured(model="ldc", features="statistics", arithmetic="int"), log, store=store)
    (rows,) = by_stage(run, "cortex-m0plus")
    assert rows[Extra.STREAMING]["cycles"] > 0 and rows[Extra.STREAMING]["flash"] > 0
    assert max(rows.values(), key=lambda row: row["cycles"])["stage"] == run.result["stages"][1]["stage"]


@given(totals=st.lists(st.integers(0, 10**9), min_size=1, max_size=9), rows=st.integers(1, 999), order=st.randoms())
def test_the_means_add_up_to_the_last_bit_in_any_order(totals, rows, order):
    parts = Parts(["stage"] * len(totals))
    cycles = dict.fromkeys(Extra, 0) | {place: total / rows for place, total in enumerate(totals)}
    shares = [row.cycles for row in parts.costs(cycles, sum(totals) / rows, dict.fromkeys(parts.all, 0))]
    assert all(math.isclose(share, total / rows, abs_tol=1e-4) for share, total in zip(shares, totals, strict=True))
    order.shuffle(shares)
    assert sum(shares) == sum(totals) / rows
