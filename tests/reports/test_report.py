import shlex
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import report, write_table

import ecc
from ecc.analysis.question import Question, by_class
from ecc.cli.overrides import Request
from ecc.learners import LDC, Boosted, Tree
from ecc.reports.commands import evaluate_command
from ecc.reports.stage_table import stage_table
from ecc.reports.terms import stage_name
from ecc.runs.classifier import load


@pytest.mark.draws
def test_the_files_have_their_columns_and_no_zero_for_a_missing_value(cli):
    cli("train", "-m", "model=ldc,tree,perceptron", "seed=0,1")
    cli("evaluate", "economics.error_cost=0.05", "economics.volume=1e6")
    runs = report("runs.csv")
    front = report("front.csv")
    choice = report("decision.json")["choice"]
    columns = (
        "run model label seed n_train n_test error_train error_val error_test flops flops_test flops_worst "
        "flops_fvcore flops_paper bytes support_vectors fit_seconds"
    )
    assert set(columns.split()) <= set(runs[0])
    assert {
        (row["flops_fvcore"], row["flops_paper"], row["support_vectors"]) for row in runs if row["model"] == "tree"
    } == {("", "", "")}
    assert [row["model"] for row in front][:2] == ["tree", "ldc"]
    assert set(choice) == {*front[0], "run"}
    assert choice["error_test_low"] < choice["error_test"] < choice["error_test_high"]
    assert choice["yearly_cost"] == pytest.approx(
        1e6 * (0.05 * choice["error_test"] + choice["flops"] * 1e4 / 7.875e13)
    )
    assert all(report(f"{name}.{kind}").stat().st_size for name in ("front", "iso_cost") for kind in ("png", "pdf"))

    assert "The nearest is tree" in cli("evaluate", "limit.flops=1", status=3)
    assert (report("decision.json")["choice"], report("front.csv")) == (None, [])


def test_each_split_gets_its_own_folder_and_choosing_on_test_rows_is_said_everywhere(cli, tmp_path):
    cli("train", "-m", "data.val=0,0.2", "data.per_class=20,40")
    assert "made on test rows" in cli("evaluate")
    said = [
        ["on test rows and its" in (folder / name).read_text() for name in ("decision.json", "report.html")]
        for folder in tmp_path.glob("outputs/report/*")
    ]
    assert sorted(said) == [[False, False], [True, True]]


@pytest.mark.parametrize("costs", ["{bad:{ok:9}}", "{bad: {ok: 9}}", "costs.csv", "costs.yaml"])
def test_a_cost_matrix_in_any_spelling(cli, tmp_path, costs):
    (tmp_path / "costs.csv").write_text(";ok;bad\nok;0;1\nbad;9,0;0\n")
    (tmp_path / "costs.yaml").write_text("bad:\n  ok: 9\n")
    cli("train", "data=table", f"data.path={write_table('t.csv', ['ok', 'bad'])}", "data.label=defect")
    cli("evaluate", f"economics.costs={costs}", "economics=cloud")
    assert report("rule.json")["costs"] == [[0, 9], [1, 0]]


@pytest.mark.draws
def test_each_papers_figures_and_claims_come_from_its_experiment(cli):
    cli(
        "train",
        "experiment=economics",
        "data.per_class=10,30",
        "model=ldc,qdc",
        "features.m=16",
        "features.per_class=4",
    )
    cli("train", "experiment=kernels", "kernel.degree=1,3,4", "kernel.sigma=1,2,4", "seed=0")
    cli("evaluate", "cost=flops_paper")
    assert all(report(f"{name}.png").exists() for name in ("figure1", "learning_curves", "kernels", "online_mistakes"))
    errors = {row["label"]: float(row["error_test"]) for row in report("runs.csv")}
    gap = 100 * (errors["perceptron poly degree=1 shuffle=false"] - errors["perceptron poly degree=4 shuffle=false"])
    claims = {row["claim"]: row["ours"] for row in report("claims.csv")}
    assert claims["Degree 4 is over three points better than degree 1"].startswith(f"file order: {gap:.1f} points")
    assert any(claim.startswith("Open question") for claim in claims)


@pytest.mark.draws
def test_a_notebook_shows_a_front_and_a_decision_as_a_table_and_a_figure(digits, tmp_path):
    runs = [ecc.run(learner, digits, store=tmp_path) for learner in (Tree(leaves=9), LDC())]
    runs[0].result["label"] = "<i>tree"
    front = ecc.front(runs)
    decision = ecc.choose(runs, limit={"flops": 100})
    assert isinstance(front, list)
    for shown, rows in ((front._repr_html_(), 2), (decision._repr_html_(), 1)):
        assert (shown.count("<tr><td>"), shown.count("<img"), shown.count("<i>")) == (rows, 1, 0)
        assert "&lt;i&gt;tree" in shown
    assert "within 100 FLOPs" in decision._repr_html_()


def test_trees_are_named_by_what_they_have(tmp_path):
    data = ecc.data.digits(per_class=5)
    runs = ecc.sweep([Tree(leaves=171), Tree(leaves=172), Tree(leaves=4), Boosted(rounds=2)], data, store=tmp_path)
    roomy = load(runs[0]).stages.stages[-1]
    leaves = len(roomy.nodes.feature) + 1
    names = [point.name.replace(" per_class=5", "") for point in ecc.choose(runs[:3]).points]
    assert names == [f"tree of {leaves} leaves max_leaves={most}" for most in (171, 172)] + ["tree leaves=4"]
    assert ecc.choose(runs[:1]).choice.short_label == f"tree of {leaves} leaves per_class=5"
    assert stage_name(roomy.describe()) == f"One tree with {leaves - 1} splits"
    assert stage_name(runs[3].result["stages"][0]["stage"]).startswith("20 trees that add up, with ")


@given(parts=st.lists(st.floats(0.001, 1e6) | st.integers(1, 999), min_size=1, max_size=9))
def test_the_stages_add_up_to_the_total_as_they_are_shown(parts):
    table = stage_table(None, {"stages": [{"stage": "Affine", "cycles": part, "flash": 1} for part in parts]})
    shown = [Decimal(row[1].replace(",", "")) for row in table["rows"]]
    assert sum(shown) == Decimal(table["total"][0].replace(",", ""))
    assert [float(figure) for figure in shown] == pytest.approx(parts, abs=1)


@given(name=st.text(st.sampled_from("a\n\r\t\u2028 '\"\\:,{}$é"), min_size=1, max_size=6) | st.just("null"))
def test_any_class_name_survives_the_copied_command_on_one_line(name):
    for question in ({"metric": "f1", "positive": name}, {"costs": {name: {"b": 9}}, "priors": {name: 0.5}}):
        point = SimpleNamespace(runs=[SimpleNamespace(folder=Path("store/run"))])
        decision = SimpleNamespace(question=Question.of(**question), points=[point], machine=None)
        command = evaluate_command(decision, Path("out/page"))
        assert command.isprintable()
        typed = Request.parse(shlex.split(command)[2:]).single()
        if "positive" in question:
            assert typed["positive"] == name
        else:
            assert by_class(typed["economics.costs"], "costs") == {name: {"b": "9"}}
            assert by_class(typed["economics.priors"], "priors") == {name: "0.5"}
