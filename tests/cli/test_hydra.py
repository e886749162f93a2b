"""What people who know Hydra expect of the command line."""

from pathlib import Path

import pytest
import yaml

import ecc

USUAL = "# @package _global_\ndefaults:\n  - override /model: qdc\nmodel:\n  shrinkage: 0.25\ndata:\n  per_class: 20\n"


@pytest.fixture
def experiment(cli):
    Path("conf/experiment").mkdir(parents=True)
    return Path("conf/experiment/mine.yaml").write_text


def trained():
    return sorted((run.label, run.seed) for run in ecc.stored_runs())


@pytest.mark.parametrize("word", ["experiment=mine", "+experiment=mine"])
def test_an_experiment_may_override_the_main_config(cli, experiment, word):
    experiment(USUAL)
    assert "Stored in" in cli("train", word, "seed=3")
    assert trained() == [("qdc shrinkage=0.25 per_class=20", 3)]
    assert "reused" in cli(*ecc.stored_runs()[0].result["command"].split()[1:])


def test_an_experiments_sweeper_params_are_swept_and_the_command_line_wins(cli, experiment):
    experiment(
        USUAL + "hydra:\n  mode: MULTIRUN\n  sweeper:\n    params:\n      seed: range(2)\n      data.per_class: 10,30\n"
    )
    cli("train", "experiment=mine", "data.per_class=15")
    assert trained() == [("qdc shrinkage=0.25 per_class=15", seed) for seed in (0, 1)]


@pytest.mark.parametrize(
    "word", ["+hydra.sweeper.params={model:'ldc,qdc'}", "+hydra.sweeper.params.model=ldc,qdc", "model=glob(*dc)"]
)
def test_a_sweep_may_come_from_a_glob_or_from_the_sweepers_params(cli, word):
    cli("train", "-m", word)
    assert trained() == [("ldc", 0), ("qdc", 0)]


def test_a_glob_finds_the_users_options_and_may_exclude_some(cli):
    Path("conf/features").mkdir(parents=True)
    Path("conf/features/pca4.yaml").write_text("_target_: ecc.learners.PCA\nm: 4\n")
    cli("train", "-m", "features=glob(p*,exclude=[pool,prototypes])")
    assert trained() == [("pca m=32 + ldc", 0), ("pca m=4 + ldc", 0)]


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("train hydra.run.dir=elsewhere", "with store="),
        ("train -m hydra.sweep.dir=elsewhere", "with store="),
        ("evaluate hydra.run.dir=elsewhere", "with out="),
        ("train hydra.job.chdir=true", "with store="),
        ("train -m hydra/sweeper=optuna", "its own sweeper"),
        ("train experiment=mine", "with store="),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused_with_the_key_to_use(cli, experiment, words, remedy):
    experiment(USUAL + "hydra:\n  run:\n    dir: elsewhere\n")
    assert remedy in cli(*words.split(), status=1)
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    "words", ["train store=a", "evaluate out=a", "predict output=a", "export out=a", "calibrate out=a"]
)
def test_every_command_prints_its_config_and_does_nothing(cli, tmp_path, words):
    command, setting = words.split()
    assert yaml.safe_load(cli(command, setting, "--cfg", "job"))[setting[:-2]] == "a"
    assert list(yaml.safe_load(cli(command, "--cfg", "hydra"))) == ["hydra"]
    assert not list(tmp_path.iterdir())
