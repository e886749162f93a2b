"""The command that trains one stored model again."""

import shlex
from dataclasses import fields
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import blobs, write_table

import ecc
from ecc import learners
from ecc.cli.config import composing
from ecc.cli.overrides import Request
from ecc.config.building import learner_of
from ecc.config.spelling import options
from ecc.io.words import words
from ecc.learners import (
    LDC,
    MLP,
    PCA,
    RBF,
    SVC,
    Augmented,
    Boosted,
    Cascade,
    Ensemble,
    Integer,
    Pipeline,
    Poly,
    Quantised,
    Reduced,
    Selection,
    Tree,
    naming,
)
from ecc.reports.commands import train_command
from ecc.reports.retraining import learner_settings

plain = st.one_of(
    st.builds(Tree, leaves=st.none() | st.integers(2, 99)),
    st.builds(Boosted, leaves=st.none() | st.just(4), lr=st.floats(1e-7, 1), category_sets=st.booleans()),
    st.builds(MLP, hidden=st.integers(1, 9) | st.lists(st.integers(1, 9), min_size=1, max_size=2).map(tuple)),
    st.builds(SVC, kernel=st.builds(RBF, width=st.floats(0.1, 2)) | st.builds(Poly, scale=st.just("auto"))),
)
steps = st.lists(st.builds(PCA, st.integers(1, 40)) | st.builds(Selection), min_size=1, max_size=2)
trainable = plain | st.builds(lambda before, last: Pipeline(*before, last), steps, plain)
reduced = st.builds(Reduced, machine=st.builds(SVC, C=st.sampled_from([3, 10])))


def built_on(others):
    members = st.lists(others, min_size=2, max_size=3).map(tuple)
    return st.one_of(
        st.builds(Augmented, trainable, st.sampled_from([0, 6, 20]), st.none() | others),
        st.builds(Integer, others, st.sampled_from([8, 2])),
        st.builds(Quantised, others),
        st.builds(Cascade, members, st.none() | st.floats(1, 1e6)),
        st.builds(Ensemble, members),
    )


@pytest.fixture(scope="class")
def composer():
    """Hydra can be set up only once at a time, so this ends before any command runs."""
    with composing("train", Request()) as composer:
        yield composer


def read_back(learner, composer):
    typed = shlex.split(words(learner_settings(naming.identity(learner))))
    return learner_of(composer.single(Request.parse(typed).single()))


class TestWords:
    @given(learner=st.recursive(trainable | reduced, built_on, max_leaves=4))
    def test_the_words_for_any_learner_give_that_learner(self, learner, composer):
        assert read_back(learner, composer) == learner

    def test_each_config_of_ours_has_its_classes_name_and_defaults(self, composer):
        for group, wrap in {"model": lambda model: model, "features": lambda step: Pipeline(step, LDC())}.items():
            for name, config in options(group).items():
                kind = getattr(learners, config["_target_"].rpartition(".")[2])
                if not {"members", "path"} & {field.name for field in fields(kind)}:
                    assert naming.identity(kind()) == {"": name}
                    assert read_back(wrap(kind()), composer) == wrap(kind())


def assert_trains_again(run, cli, store):
    cli(*shlex.split(train_command(run))[1:], f"store={store}")
    again = ecc.stored_runs(store)
    [same] = [other for other in again if other.folder.name == run.folder.name]
    assert (same.folder / "model.safetensors").read_bytes() == (run.folder / "model.safetensors").read_bytes()


def test_a_cascade_of_a_student_and_of_trees_with_features_is_trained_again_under_folds(cli, tmp_path):
    data = ecc.data.table(write_table(tmp_path / "t.csv", ["ok", "bad"]), "defect", folds=2)
    student = Augmented(Boosted(rounds=3, lead=2.0), 0, teacher=Ensemble((LDC(), Tree(leaves=4))))
    cascade = Cascade((student, Pipeline(Selection(2), Tree(leaves=3))))
    assert_trains_again(ecc.run(cascade, data, store=tmp_path / "runs"), cli, "empty")


def test_a_simple_model_has_a_command_that_reads_well(digits, tmp_path):
    run = ecc.run(Integer(Pipeline(PCA(8), Tree(leaves=5))), digits, seed=3, store=tmp_path)
    said = "ecc train data=digits features=pca features.m=8 model=tree model.leaves=5 arithmetic=int seed=3"
    assert train_command(run).partition(" threads=")[0] == said


def test_a_model_is_trained_again_with_the_threads_that_it_had(digits, cli, tmp_path):
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        run = ecc.run(Pipeline(PCA(32), LDC()), digits, store=tmp_path / "runs")
        torch.set_num_threads(1)
        assert_trains_again(run, cli, "empty")
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


@pytest.mark.filterwarnings("ignore::ecc.errors.EccWarning")
def test_awkward_data_settings_and_a_refit_are_trained_again(cli, tmp_path):
    path = write_table(tmp_path / "it's a ${table}, too.csv")
    header, _, rows = path.read_text().partition("\n")
    _, *others = header.split(",")
    path.write_text(",".join(['"a, ""b"""', *others]) + "\n" + rows)
    data = ecc.data.table(path, "defect", drop='a, "b"', scale=False, per_class=20, seed=4, val=0.3)
    decision = ecc.search(data, trials=3, models=["tree"], folds=False, refit=True, store=tmp_path / "runs")
    refits = [run for run in ecc.stored_runs(tmp_path / "runs") if run.result["refit_of"]]
    assert_trains_again(decision.run_of(decision.choice), cli, "first")
    assert_trains_again(refits[0], cli, "second")


def test_a_users_own_families_are_found_from_any_folder(cli, tmp_path, monkeypatch):
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/linear.yaml").write_text("_target_: sklearn.linear_model.RidgeClassifier\nalpha: 3.0\n")
    Path("conf/model/mine.yaml").write_text("_target_: my_shrunk.Shrunk\nshrinkage: 0.25\n")
    Path("my_shrunk.py").write_text(
        "from dataclasses import dataclass\nfrom ecc.learners import LDC\n"
        "@dataclass(frozen=True)\nclass Shrunk:\n    shrinkage: float = 0.5\n"
        "    def fit(self, train, context):\n        return LDC(shrinkage=self.shrinkage).fit(train, context)\n"
    )
    data = "data=table", f"data.path={write_table('t.csv')}", "data.label=defect"
    cli("search", *data, "models=[linear,mine]", "trials=2", "arithmetic=int", "folds=false")
    cli("train", *data, "model=linear", "model.alpha=9")
    commands = {run: train_command(run) for run in ecc.stored_runs()}
    assert len(commands) >= 3
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    for number, (run, command) in enumerate(commands.items()):
        cli(*shlex.split(command)[1:], f"store={number}")
        assert run.result["files"] in [again.result["files"] for again in ecc.stored_runs(str(number))]


def test_no_command_is_given_for_rows_or_a_model_from_memory(digits, tmp_path):
    from sklearn.linear_model import RidgeClassifier

    assert train_command(ecc.run(LDC(), ecc.data.arrays(*blobs()), store=tmp_path)) is None
    assert train_command(ecc.run(RidgeClassifier(), digits, store=tmp_path)) is None


@pytest.mark.parametrize(
    ("model", "cause"),
    [("Tree(leaves=", "cannot be read"), ("Tree(leaves=x)", "cannot be read"), ("Yours('0')", "No file in")],
)
def test_a_learner_that_is_badly_written_is_refused(model, cause, cli):
    assert cause in cli("train", f"model={model}", status=1)
