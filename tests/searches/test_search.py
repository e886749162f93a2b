"""The search, by numbers of trials, which needs no clock."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from support import needs_arm, needs_compiler, report, results, write_table

import ecc
from ecc.analysis.question import Question
from ecc.config.configs import CONF
from ecc.errors import EccError
from ecc.exports import latency, on_chip
from ecc.learners import LDC, MLP, PCA, Augmented, Boosted, Cascade, ExtraTrees, Integer, Pipeline, Range, Space, Traits
from ecc.measures import Limits
from ecc.searches.families import COMBINERS, learner_of, our_families
from ecc.searches.prefixes import Trace, best_prefix
from ecc.searches.rating import Rater
from ecc.searches.sizing import largest

pytestmark = pytest.mark.filterwarnings("ignore::ecc.errors.EccWarning")
QUICK = ["boosted", "tree", "extra_trees", "ldc", "cascade", "ensemble"]


def test_every_model_has_a_family():
    assert set(our_families()) == {path.stem for path in (CONF / "model").glob("*.yaml")} - {"file"}


@given(limit=st.integers(1, 5000), power=st.sampled_from([0.5, 1, 2]), fixed=st.integers(0, 50))
def test_the_largest_size_fits_and_leaves_little_room(limit, power, fixed):
    fitting = [size for size in range(1, 301) if fixed + size**power <= limit]
    found = largest(1, 300, lambda size: (fixed + size**power) / limit)
    assert found is None if not fitting else 0.96 * fitting[-1] <= found <= fitting[-1]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("flops", [25, 60])
def test_the_best_prefix_has_the_figures_of_that_model_trained_alone(rings, classes, flops, tmp_path):
    data = ecc.data.arrays(*rings(600, classes), val=0.3)
    rater = Rater(Question(), data)
    caps = Limits(flops=flops, flops_worst=np.inf, bytes=np.inf, input_cost=np.inf)
    for long, size in ((Boosted(rounds=30, leaves=4, lr=0.6), "rounds"), (ExtraTrees(30, leaves=30), "trees")):
        model = ecc.load(ecc.run(long, data, store=tmp_path)).stages
        best = best_prefix(Trace.of(model, torch.tensor(data.val.x), data.val.y, classes, None, False), caps, rater)
        alone = ecc.run(replace(long, **{size: best.rounds}, **best.exits), data, store=tmp_path)
        assert rater.rate(alone).objective == pytest.approx(best.objective, abs=1e-6 if size == "rounds" else 0.01)
        assert alone.flops <= best.costs["flops"] * 1.0001 <= flops * 1.0001
        if size == "rounds":
            assert (alone.flops, alone.flops_worst) == pytest.approx((best.costs["flops"], best.costs["flops_worst"]))


def test_it_meets_the_limits_repeats_itself_and_goes_on(data, tmp_path):
    question = {"limit": {"flops": 60, "bytes": 1500}, "models": QUICK}
    first, again = (ecc.search(data, trials=10, store=tmp_path / name, **question) for name in "ab")
    assert first.run.flops <= 60 and first.run.bytes <= 1500 and first.run.error_test < 0.22
    assert results(tmp_path / "a") == results(tmp_path / "b") and first.search.trials == again.search.trials == 10
    assert ecc.choose(ecc.stored_runs(tmp_path / "a"), limit=question["limit"]).run.folder == first.run.folder
    further = ecc.search(data, trials=4, store=tmp_path / "a", **question)
    assert len(results(tmp_path / "a")) == len(results(tmp_path / "b")) + 4
    assert further.choice.error_val <= first.choice.error_val


def test_validation_rows_steer_the_search_and_test_rows_have_no_say(data, tmp_path):
    def searched(name, **wrong_rows):
        """Has enough trials of one family for the sampler to go by the earlier ones."""
        decision = ecc.search(replace(data, **wrong_rows), trials=7, store=tmp_path / name, models=["tree"])
        return {run.label for run in ecc.stored_runs(tmp_path / name)}, decision.run.label

    def mislabelled(rows):
        return replace(rows, y=(rows.y + 1) % 3)  # the better a model, the worse it does on these

    plain = searched("plain")
    assert searched("test", test=mislabelled(data.test)) == plain
    tried, choice = searched("val", val=mislabelled(data.val))
    assert tried != plain[0] and choice != plain[1]


def test_networks_are_sized_before_they_are_trained(data, tmp_path):
    decision = ecc.search(data, trials=2, store=tmp_path, models=["mlp"], limit={"flops": 300}, arithmetic="float")
    first = min(decision.points, key=lambda point: abs(point.flops - 300))
    assert 300 - (2 * 5 + 2 + 2 * 3) < first.flops <= 300


def test_with_no_limit_it_fills_the_front_and_combines(data, tmp_path):
    decision = ecc.search(data, trials=16, store=tmp_path, models=QUICK[1:])
    assert len(decision.front) >= 4 and decision.front[-1].flops > 10 * decision.front[0].flops
    assert {point.model for point in decision.points} & set(COMBINERS)


def test_a_cascade_keeps_within_bytes_too(data, tmp_path):
    members = [ExtraTrees(trees, leaves=leaves) for trees, leaves in ((1, 8), (4, 16), (8, 64), (32, 256))]
    free, small = (ecc.run(Cascade(members, 150, bytes=most), data, store=tmp_path) for most in (None, 5000))
    assert small.bytes <= 5000 < free.bytes and max(small.flops, free.flops) <= 150


def test_an_impossible_budget_is_answered_at_once_with_the_nearest(data, cli, tmp_path):
    printed = cli("search", "trials=500", "limit.flops=3", status=3)
    assert "No model is within the limits (3 FLOPs). The nearest is tree leaves=2, with 12 FLOPs" in printed
    assert report("decision.json")["search"]["trials"] == 1
    decision = ecc.search(data, trials=50, store=tmp_path / "ldc", models=["ldc"], limit={"flops": 3})
    assert decision.choice is None and decision.nearest.model == "ldc" and decision.search.trials == 1


@pytest.mark.parametrize(("flops", "impossible"), [(3, True), (100, False)])
def test_on_large_data_a_sketch_tells_whether_the_limits_can_be_met(data, tmp_path, monkeypatch, flops, impossible):
    monkeypatch.setattr("ecc.searches.feasibility.MANY_VALUES", 100)
    decision = ecc.search(data, trials=1, store=tmp_path, models=["tree"], limit={"flops": flops})
    [run] = ecc.stored_runs(tmp_path)
    assert decision.search.impossible == impossible == (run.result["settings"]["model.leaves"] == 2)


def test_few_rows_or_groups_bring_folds(rings, tmp_path):
    x, y = rings(20_000)
    cases = [(ecc.data.arrays(x[:300], y[:300]), 5), (ecc.data.arrays(x, y), None)]
    cases += [(ecc.data.arrays(x, y, groups=np.arange(20_000) % 5), 4)]
    for data, folds in cases:
        assert ecc.search(data, trials=1, store=tmp_path, models=["ldc"]).data["folds"] == folds


@pytest.mark.parametrize("models", [["tree"], ["tree", "ldc", "qdc", "ensemble"]])
def test_a_refit_trains_on_the_validation_rows_and_never_competes(data, models, tmp_path):
    decision = ecc.search(data, trials=8, store=tmp_path, out=tmp_path / "report", models=models, refit=True)
    refit = decision.refit
    said = report("decision.json", tmp_path / "report")
    assert refit.n_train == len(data.train) + len(data.val) == said["refit"]["n_train"]
    assert (ecc.load(refit).predict(data.test.x) != data.test.y).mean() == pytest.approx(said["refit"]["error_test"])
    assert any("Only these figures describe the refit" in note for note in said["notes"])
    assert all(point.n_train == len(data.train) for point in ecc.choose(ecc.stored_runs(tmp_path)).points)


def test_a_search_of_one_trial_refits_its_only_model(data, tmp_path):
    decision = ecc.search(data, trials=1, store=tmp_path, refit=True)
    assert decision.refit.n_train == len(data.train) + len(data.val)
    assert decision.refit.result["learner"] == decision.run.result["learner"]


def test_it_finds_the_model_that_reads_the_dear_column_seldom(tmp_path):
    frame = pd.DataFrame(np.random.RandomState(0).randn(2000, 3), columns=["age", "scan", "other"])
    (tmp_path / "costs.csv").write_text("column,cost\nage,1\nscan,50\nother,20")
    data = ecc.data.frame(
        frame.assign(y=(frame.age > 0.8) & (frame.scan > 0)), "y", costs=tmp_path / "costs.csv", val=0.3
    )
    run = ecc.search(data, trials=6, store=tmp_path, models=QUICK, limit={"input_cost": 15}).run
    assert run.input_cost <= 15 and run.error_test < 0.01


@needs_arm
def test_on_a_chip_the_choice_fits_the_flash(data, tmp_path):
    question = {"target": "cortex-m0plus", "limit": {"flash": 1200, "ram": 256}}
    choice = ecc.search(data, trials=4, store=tmp_path, models=["mlp", "boosted", "tree"], **question).choice
    assert 700 < choice.flash <= 1200 and choice.ram <= 256 and choice.error_test < 0.25


@needs_arm
def test_a_run_that_cannot_be_built_for_the_chip_is_a_setback(data, tmp_path, monkeypatch, capsys):
    def refuse(bench, run):
        raise EccError("the compiler crashed.")

    monkeypatch.setattr(on_chip.Bench, "measure", refuse)
    reason = "It cannot be measured on cortex-m0plus: the compiler crashed."
    with pytest.raises(EccError, match=f"No trial finished. ldc: {reason}"):
        ecc.search(data, trials=2, store=tmp_path, models=["ldc"], target="cortex-m0plus")
    assert capsys.readouterr().err.count(f"A trial of ldc failed: {reason}") == 1


@needs_compiler
def test_the_c_is_timed_where_time_is_the_axis(data, tmp_path):
    decision = ecc.search(data, trials=1, store=tmp_path, models=["tree"], cost="latency_us")
    assert decision.choice.latency_us > 0 and decision.machine


@needs_compiler
def test_a_model_that_is_timed_as_too_slow_is_shrunk(data, tmp_path, monkeypatch):
    monkeypatch.setattr(latency, "_time", lambda run: run.flops / 10)  # a machine of 10 FLOPs a microsecond
    decision = ecc.search(data, trials=2, store=tmp_path, models=["boosted"], limit={"latency_us": 5})
    assert 25 < decision.run.flops <= 50
    assert any(run.flops > 50 for run in ecc.stored_runs(tmp_path))


@needs_compiler
def test_a_run_that_cannot_be_timed_is_a_setback(data, tmp_path, monkeypatch):
    def refuse(run):
        raise EccError("the compiler crashed.")

    monkeypatch.setattr(latency, "_time", refuse)
    with pytest.raises(EccError, match="No trial finished. ldc: It cannot be measured .* the compiler crashed"):
        ecc.search(data, trials=1, store=tmp_path, models=["ldc"], cost="latency_us")


@dataclass(frozen=True)
class Shrunk(LDC):
    traits = Traits(space=lambda problem: Space({"shrinkage": Range(0.0, 1.0)}))


def test_users_learners_join_with_or_without_a_space(data, tmp_path):
    decision = ecc.search(data, trials=5, store=tmp_path, models=[Shrunk(), LogisticRegression()])
    assert sorted(point.model for point in decision.points) == ["LogisticRegression", *["shrunk"] * 4]


@pytest.mark.parametrize(
    "learner",
    [Integer(Augmented(Pipeline(PCA(2), MLP((3, 2), max_steps=2)), 1, LDC()), 4), Shrunk(0.5)],
    ids=["ours", "a user's"],
)
def test_a_stored_run_gives_its_learner_back(data, learner, tmp_path):
    assert learner_of(ecc.run(learner, data, store=tmp_path), {"mine": Shrunk()}) == learner


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("time=0", "above 0"),
        ("trials=1.5", "whole number"),
        ("models=[bosted]", "Did you mean model=boosted"),
        ("models=[cascade]", "need members"),
        ("models=[convnet]", "None of these models applies"),
        ("limit.flash=100", "needs a chip"),
        ("limit.input_cost=3", "data.costs"),
        ("positive=good", "the classes are"),
    ],
)
def test_a_mistake_is_named_before_any_training(cli, word, message, tmp_path):
    table = "data=table", f"data.path={write_table('parts.csv')}", "data.label=defect"
    assert message in cli("search", *table, word, status=1)
    assert not ecc.stored_runs()
