"""The folder that a verdict prints is the whole judged model."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn import metrics
from support import needs_arm, needs_compiler, report

import ecc
from ecc.learners import LDC, Boosted, Integer, RandomForest, Tree
from ecc.reports.folder import summary
from ecc.runs.fitting import REFIT
from ecc.targets import compiler
from ecc.targets.costs import measure
from ecc.targets.target import Target

CLASSES = ["cracked", "good", "worn"]
CHIP = "cortex-m0plus"
RECALL = ["metric=recall", "positive=cracked", "limit.false_alarms=0.1"]


def parts(rows, seed):
    random = np.random.RandomState(seed)
    y = random.choice(3, rows, p=[0.12, 0.6, 0.28])
    x = (random.randn(rows, 3) + 1.3 * np.eye(3)[y]).round(2)
    return pd.DataFrame(x, columns=["width", "mass", "pitch"]).assign(state=np.array(CLASSES)[y])


def for_refits(data):
    return replace(data, variant=data.variant | {REFIT: True})


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The folder of the files and the store, the data, the runs, and their refits."""
    folder = tmp_path_factory.mktemp("shipping")
    parts(900, 0).to_csv(folder / "train.csv", index=False)
    parts(400, 1).to_csv(folder / "test.csv", index=False)
    data = ecc.data.table(folder / "train.csv", "state", test_path=folder / "test.csv", val=0.4)
    learners = [LDC(), Integer(LDC()), Integer(RandomForest(3)), Boosted(rounds=4)]
    runs = [ecc.run(learner, data, store=folder / "runs") for learner in learners]
    refits = [ecc.run(learner, for_refits(data), store=folder / "runs") for learner in learners]
    return folder, data, runs, refits


by_metric = st.one_of(
    st.fixed_dictionaries({"metric": st.sampled_from(["error", "balanced_error", "f1", "auc"])}),
    st.fixed_dictionaries({"metric": st.sampled_from(["f1", "auc"]), "positive": st.just("cracked")}),
    st.fixed_dictionaries(
        {
            "metric": st.sampled_from(["recall", "f1", "error"]),
            "positive": st.just("cracked"),
            "limit": st.fixed_dictionaries({"false_alarms": st.sampled_from([0.03, 0.2])}),
        }
    ),
)
by_price = st.fixed_dictionaries(
    {"error_cost": st.sampled_from([0.5, 1])},
    optional={"costs": st.just({"cracked": {"good": 9}}), "reject_cost": st.just(0.2)},
)
on_chip = st.one_of(
    st.just({}),
    st.fixed_dictionaries({}, optional={"flash": st.sampled_from([900, 3500, 20_000]), "cycles": st.just(3000)}).map(
        lambda limit: {"target": CHIP, "limit": limit}
    ),
)


def loss_by_hand(question, y, answers, scores):
    """What the question is judged by, from scikit-learn or a plain sum. A rejection is -1."""
    if "costs" in question or "reject_cost" in question:
        prices = question["error_cost"] * (1 - np.eye(3))
        prices[0, 1] = 9 if "costs" in question else prices[0, 1]
        paid = [question["reject_cost"] if given < 0 else prices[true, given] for true, given in zip(y, answers)]
        return np.mean(paid) / question["error_cost"]
    positives = [0] if "positive" in question else [0, 1, 2]
    leads = [scores[:, k].astype(float) - np.delete(scores, k, axis=1).max(axis=1) for k in range(3)]
    figure = {
        "error": lambda: metrics.accuracy_score(y, answers),
        "balanced_error": lambda: metrics.balanced_accuracy_score(y, answers),
        "recall": lambda: metrics.recall_score(y == 0, answers == 0),
        "f1": lambda: np.mean([metrics.f1_score(y == k, answers == k) for k in positives]),
        "auc": lambda: np.mean([metrics.roc_auc_score(y == k, leads[k]) for k in positives]),
    }[question.get("metric", "error")]
    return 1 - figure()


def in_python(folder, table):
    model = ecc.load(folder)
    answers = [-1 if name is None else CLASSES.index(name) for name in model.predict(table)]
    return np.array(answers), model.decision_function(table)


def in_c(files, x):
    with compiler.compiled(files, flags=["-O1"]) as program:
        return program.answers(x)


def in_onnx(folder, out, x):
    [file] = ecc.export(folder, "onnx", out, check=False).files
    return onnxruntime.InferenceSession(str(file)).run(["label", "scores"], {"features": x})


@needs_compiler
@needs_arm
@given(
    judged_by=st.one_of(by_metric, by_price),
    chip=on_chip,
    offered=st.sets(st.integers(0, 3), min_size=1),
    refit=st.booleans(),
)
@example({"metric": "recall", "positive": "cracked", "limit": {"false_alarms": 0.2}}, {}, {0}, True)
@example({"error_cost": 1, "reject_cost": 0.2}, {"target": CHIP, "limit": {"flash": 5000}}, {2}, False)
@settings(max_examples=25)
def test_the_chosen_folder_alone_gives_the_reported_figures_everywhere(
    trained, tmp_path_factory, judged_by, chip, offered, refit
):
    home, data, runs, refits = trained
    limit = judged_by.get("limit", {}) | chip.get("limit", {})
    question = judged_by | chip | {"limit": limit}
    decision = ecc.choose([runs[i] for i in offered] + refits * refit, **question)
    verdict = summary(decision, [])
    if verdict["choice"] is None:
        assert not [
            point for point in decision.points if all(point.means[name] <= limit[name] for name in chip["limit"])
        ]
        return
    shipped = verdict["refit"] or verdict["shipped"]
    row = verdict["refit"] or verdict["choice"]
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    folder = shutil.copytree(row["run"], elsewhere / "model")
    ecc.choose(runs, metric="f1", positive="worn", target=CHIP, cost="flash")  # a later question changes nothing

    written = ecc.export(folder, out=elsewhere / "firmware", check=False)
    files = {path.name: path.read_text() for path in written.files if path.stem == "model"}
    x = data.test.x
    y = data.test.y
    for answers, scores in (in_python(folder, home / "test.csv"), in_c(files, x), in_onnx(folder, elsewhere, x)):
        loss = loss_by_hand(question, y, answers, scores)
        assert loss == pytest.approx(shipped["promised"]["error"], abs=1e-4)
        if "metric" in question:
            assert row["metric_test"] == pytest.approx(loss if "error" in question["metric"] else 1 - loss, abs=1e-4)
        if "positive" in question:
            assert row["false_alarms_test"] == pytest.approx((answers[y != 0] == 0).mean())
    scored = ecc.score(folder, home / "test.csv")
    assert scored.error == pytest.approx(shipped["promised"]["error"]) == scored.promised and scored.passed
    assert scored.interval == pytest.approx(shipped["promised"]["interval"])
    assert f'ECC_MODEL_ID "{shipped["id"]}"' in files["model.h"]

    if chip:
        model = ecc.load(folder)
        entry = "ecc_predict_int" if model.quantiser else "ecc_predict"
        rows = model.integer_input(data.val.x) if model.quantiser else data.val.x
        built, _ = measure(files, Target.of(CHIP), entry, rows)
        assert (built.flash, built.ram, built.cycles) == pytest.approx((row["flash"], row["ram"], row["cycles"]))
        assert all(getattr(built, name) <= most for name, most in chip["limit"].items())
    assert {path.name for path in elsewhere.iterdir()} == {"model", "firmware", "model.onnx"}


@needs_arm
def test_a_refit_that_outgrows_the_flash_is_not_offered(trained, tmp_path):
    data = trained[1]
    runs = [ecc.run(Integer(Tree()), rows, store=tmp_path) for rows in (data, for_refits(data))]
    roomy = ecc.choose(runs, target=CHIP, cost="flash")
    assert roomy.refitted.flash > roomy.choice.flash and roomy.refit
    tight = ecc.choose(runs, target=CHIP, limit={"flash": roomy.choice.flash})
    verdict = summary(tight, [])
    assert tight.choice and tight.refit is None and verdict["refit"] is None
    assert f"has {roomy.refitted.flash:,} bytes of flash, which breaks limit.flash" in " ".join(verdict["notes"])


def test_with_no_run_the_latest_choice_is_taken_and_named(trained, cli):
    home, data, runs, _ = trained
    labelling = "predict", f"input={home / 'test.csv'}", "output=labels.csv"
    assert "Run ecc search or ecc evaluate first" in cli(*labelling, status=1)
    printed = cli("evaluate", f"store={home / 'runs'}", *RECALL)
    choice = report("decision.json")["choice"]
    assert f"Run: {choice['run']}" in printed and choice["run"] in cli(*labelling)
    found = pd.read_csv("labels.csv").prediction[data.test.y == 0] == "cracked"
    assert found.mean() == pytest.approx(choice["metric_test"])
    assert ecc.load().run.folder == Path(choice["run"])

    cli("evaluate", f"store={home / 'runs'}", "limit.error=0.001", status=3)
    assert "chose nothing" in cli("export", status=1)


def test_the_latest_verdict_moves_with_its_store(trained, cli):
    shutil.copytree(trained[0] / "runs", "first")
    cli("evaluate", "store=first", *RECALL)
    Path("moved/outputs").mkdir(parents=True)
    Path("first").rename("moved/outputs/runs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir("moved")
        assert ecc.load().id == report("decision.json", "../outputs/report")["shipped"]["id"]


def test_a_firmwares_id_leads_back_to_its_model(trained, cli):
    home, _, runs, _ = trained
    ids = {}
    for name, question in {"plain": [], "recall": RECALL}.items():
        cli("evaluate", f"store={home / 'runs'}", *question)
        cli("export", f"out={name}", "check=false")
        ids[name] = re.search(r'ECC_MODEL_ID "(\w+)"', Path(name, "model.h").read_text())[1]
    assert ids["plain"] != ids["recall"]
    for name, model_id in ids.items():
        cli("export", f"run={model_id}", "out=again", "check=false")
        assert Path("again/model.c").read_text() == Path(name, "model.c").read_text()
        cli("export", f"run={model_id}", "format=onnx", "out=again", "check=false")
        assert {entry.key: entry.value for entry in onnx.load("again/model.onnx").metadata_props}[
            "ECC_MODEL_ID"
        ] == model_id
    assert "has the id" in cli("export", "run=m0123456789a", status=1)


def test_a_decision_serves_as_a_run(trained):
    _, data, runs, _ = trained
    decision = ecc.choose(runs, costs={"cracked": 20})
    called = ecc.load(decision).predict(data.test.x) == "cracked"
    assert called.sum() > 2 * (ecc.load(decision.choice.runs[0]).predict(data.test.x) == "cracked").sum()
    with pytest.raises(ecc.EccError, match="no model fits"):
        ecc.load(ecc.choose(runs, limit={"flops": 1}))


def test_a_judged_folder_competes_without_its_earlier_rule(trained):
    _, data, runs, _ = trained
    again = ecc.choose([ecc.choose(runs[:1], costs={"cracked": 20}).run])
    assert ecc.load(again).predict(data.test.x).tolist() == ecc.load(runs[0]).predict(data.test.x).tolist()


def test_a_judged_folder_outlives_the_training_of_its_run_again(trained, tmp_path):
    data = trained[1]
    run = ecc.run(LDC(), data, store=tmp_path)
    judged = ecc.choose([run], metric="balanced_error").run.folder
    before = {path.name: path.read_bytes() for path in judged.iterdir()}
    ecc.choose([ecc.run(LDC(), data, store=tmp_path, force=True)], metric="f1", positive="worn")
    assert {path.name: path.read_bytes() for path in judged.iterdir()} == before
    assert json.loads(before["result.json"])["judged"]["metric"]["name"] == "balanced_error"
    assert len(ecc.stored_runs(tmp_path)) == 1


def test_with_several_seeds_the_verdict_gives_the_shipped_seeds_own_figure(trained, tmp_path):
    home, data, _, _ = trained
    decision = ecc.choose(ecc.sweep([RandomForest(2)], data, seeds=[0, 1, 2], store=tmp_path))
    scored = ecc.score(decision, home / "test.csv")
    assert scored.error == scored.promised != decision.choice.error_test
    assert f"seed {decision.run.seed}, with a test error of {100 * scored.error:.2f}%" in decision.reason


@needs_compiler
def test_a_model_that_was_judged_by_its_latency_is_built_with_the_flags_that_were_timed(trained, tmp_path):
    ecc.export(ecc.choose(trained[2][:1], cost="latency_us"), out=tmp_path, check=False)
    for name in ("CMakeLists.txt", "model.h"):
        assert " ".join(compiler.fast_flags()) in (tmp_path / name).read_text()
