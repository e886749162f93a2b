"""The package as a whole: its layers, its wheel, its configs and its documentation."""

import re
import shlex
import subprocess
import sys
import zipfile
from dataclasses import MISSING, fields
from pathlib import Path

import pytest
import yaml
from support import ROOT, needs_compiler

import ecc
from ecc.learners import Traits, naming


def test_imports_point_one_way():
    done = subprocess.run(
        [Path(sys.executable).with_name("lint-imports"), "--no-cache"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("words", [["train", "--help"], ["train", "model.shrinkge=1"], ["evaluate", "limit.flop=1"]])
def test_help_and_typos_are_answered_without_importing_torch(words):
    code = f"import sys; from ecc.cli.main import main; main({words}); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    "path",
    [
        p
        for group in ("model", "kernel", "features")
        for p in sorted((ROOT / "conf" / group).glob("*.yaml"))
        if p.stem != "none"
    ],
    ids=lambda p: p.stem,
)
def test_a_config_has_its_learners_name_and_defaults(path):
    config = yaml.safe_load(path.read_text())
    kind = getattr(ecc.learners, config["_target_"].rpartition(".")[2])
    assert (getattr(kind, "traits", Traits()).name or kind.__name__.lower()) == path.stem
    for field in fields(kind):
        if field.default is not MISSING and field.name not in ("kernel", "machine"):
            assert naming.identity(config[field.name]) == naming.identity(field.default), field.name


def test_the_wheel_runs_from_any_folder(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    code = (
        "import sys; sys.path.insert(0, 'site'); import ecc; from ecc.cli.main import main; "
        "assert 'site' in ecc.__file__;"
        "sys.exit(main(['train', 'model=perceptron']) or main(['evaluate']))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert list(tmp_path.glob("outputs/report/digits-*/report.html"))
    assert (tmp_path / "site/ecc/exports/harness.c").exists()


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text())


@needs_compiler
def test_the_tutorial_runs_as_written(tmp_path):
    [program] = blocks("tutorial.md", "c")
    (tmp_path / "main.c").write_text(program)
    python = shlex.quote(sys.executable)
    script = "\n".join(
        [
            f'python() {{ {python} "$@"; }}',
            f"export PYTHONPATH={shlex.quote(str(ROOT))}",
            'ecc() { python -m ecc "$@"; }',
            *blocks("tutorial.md", "sh"),
        ]
    )
    done = subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "agrees with Python" in done.stdout
    assert done.stdout.splitlines()[-1] == "virginica"
    assert (tmp_path / "labels.csv").read_text().startswith("prediction,p_setosa")


@pytest.mark.parametrize("page", ["python.md", "adding-a-model.md"])
def test_the_python_in_the_manual_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {"__name__": "__main__"})
    assert ecc.stored_runs()


def test_links_in_the_manual_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
