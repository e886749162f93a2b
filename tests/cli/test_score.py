"""`ecc score` as a gate, and values that are far from those of training."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ecc
from ecc.errors import EccWarning
from ecc.learners import LDC, Integer, Tree


def patients(rows, seed, apart=2.0):
    random = np.random.RandomState(seed)
    ill = random.rand(rows) < 0.3
    x = (random.randn(rows, 4) + apart / 2 * ill[:, None]).round(3)
    return pd.DataFrame(x, columns=[*"abcd"]).assign(state=np.where(ill, "ill", "well"))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    data = ecc.data.frame(patients(3000, 0), "state")
    store = tmp_path_factory.mktemp("score")
    return [ecc.run(learner, data, store=store) for learner in (LDC(), Tree(leaves=2), Integer(LDC()))]


def test_the_score_is_the_error_counted_by_hand_with_wilsons_interval(runs, cli):
    (new := patients(500, 1)).to_csv("new.csv", index=False)
    printed = cli("score", f"run={runs[0].folder}", "input=new.csv", "out=score.json")
    wrong = int((ecc.load(runs[0]).predict(new) != new.state).sum())
    saved = json.loads(Path("score.json").read_text())
    assert (saved["error"], saved["promised"]) == pytest.approx((wrong / 500, runs[0].error_test))
    assert saved["interval"] == pytest.approx(tuple(stats.binomtest(wrong, 500).proportion_ci(method="wilson")))
    assert f"{wrong / 5:.2f}%" in printed and "Yes:" in printed
    assert (
        ecc.score(runs[0], new).error
        == ecc.score(runs[0], (new[[*"abcd"]].to_numpy(), new.state)).error
        == saved["error"]
    )


def test_data_that_has_drifted_gets_status_3(runs, cli):
    patients(500, 1, apart=0.5).to_csv("new.csv", index=False)
    assert "worse than was promised" in cli("score", f"run={runs[0].folder}", "input=new.csv", "out=s.json", status=3)
    assert json.loads(Path("s.json").read_text())["passed"] is False


def test_data_like_the_test_rows_seldom_fails_the_gate(runs):
    assert sum(not ecc.score(runs[0], patients(150, seed)).passed for seed in range(1, 61)) <= 4


def test_two_models_are_compared_by_mcnemars_test(runs, cli):
    (new := patients(1000, 2)).to_csv("new.csv", index=False)
    good, poor = (f"{run.folder}" for run in runs[:2])
    assert "this one is better" in cli("score", f"run={good}", f"against={poor}", "input=new.csv")
    assert "is worse than ldc" in cli("score", f"run={poor}", f"against={good}", "input=new.csv", status=3)
    assert "can't tell them apart" in cli(
        "score", f"run={good}", f"against={runs[2].id}", f"store={runs[0].folder.parent}", "input=new.csv"
    )
    first, second = (ecc.load(run).predict(new) != new.state for run in runs[:2])
    expected = stats.binomtest((first & ~second).sum(), (first != second).sum()).pvalue
    assert ecc.score(runs[0], new, against=runs[1]).against.gap.p_value == pytest.approx(expected)


def test_more_false_alarms_than_the_limit_fail_though_recall_holds(runs):
    decision = ecc.choose(runs[:1], metric="recall", limit={"false_alarms": 0.05})
    shifted = patients(1000, 3)
    assert ecc.score(decision, shifted).passed
    shifted[[*"abcd"]] += 0.5
    scored = ecc.score(decision, shifted)
    assert scored.figure > scored.promised_figure and not scored.passed and "more false alarms" in scored.notes[-1]
    with pytest.raises(ecc.EccError, match="cannot be measured"):
        ecc.score(decision, shifted[shifted.state == "well"])


def test_a_class_that_the_model_never_learned_counts_as_wrong(runs):
    new = patients(200, 4)
    known = ecc.score(runs[0], new[50:]).error * 150
    new.loc[:49, "state"] = "unclear"
    with pytest.warns(EccWarning, match="training lacks.*unclear"):
        assert ecc.score(runs[0], new).error == pytest.approx((known + 50) / 200)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "input is missing"),
        (["input=bare.csv"], "state"),
        (["input=new.csv", "out=new.csv"], "would overwrite"),
        (["input=new.csv", "label=a"], "label"),
    ],
)
def test_a_mistake_is_named(runs, cli, words, message):
    patients(50, 5).to_csv("new.csv", index=False)
    patients(50, 5).drop(columns="state").to_csv("bare.csv", index=False)
    assert message in cli("score", f"run={runs[0].folder}", *words, status=1)


@pytest.mark.parametrize("which", [0, 2])
def test_values_far_from_the_training_range_are_counted_by_column(runs, cli, which):
    new = patients(300, 6)
    new.to_csv("new.csv", index=False)
    labelling = "predict", f"run={runs[which].folder}", "input=new.csv", "output=labels.csv"
    assert "far outside" not in cli(*labelling)
    new.loc[:19, "c"] = 980.0
    new.loc[10:14, "a"] = -55.0
    new.to_csv("new.csv", index=False)
    printed = cli(*labelling)
    assert (
        "20 of 300 rows" in printed and '"c" in 20 (as far as 980' in printed and '"a" in 5 (as far as -55' in printed
    )
    with pytest.warns(EccWarning, match="20 of 300 rows"):
        ecc.load(runs[which]).predict(new)


def test_a_log_in_another_unit_than_training_is_noticed(tmp_path):
    random = np.random.RandomState(0)
    y = np.arange(60) % 2
    windows = (1 + 0.1 * random.randn(60, 2, 16) * (1 + y[:, None, None])).astype(np.float32)
    model = ecc.load(ecc.run(Tree(), ecc.data.arrays(windows, y, kind="signal"), store=tmp_path))
    with pytest.warns(EccWarning, match="60 of 60 windows have values far outside"):
        model.predict(9.81 * windows)


def test_the_version_is_the_changelogs_latest(cli):
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
    assert cli("--version").split() == ["ecc", changelog.split("\n## ")[1].split()[0]]
