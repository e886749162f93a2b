"""What makes a user's learner, step or estimator the same as another, or not."""

import os
import subprocess
import sys
from dataclasses import field, make_dataclass
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from cloudpickle import dumps
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support import ROOT

import ecc
from ecc.convert.fingerprint.values import fingerprint
from ecc.learners import LDC, PCA, QDC, SVC, Pipeline, naming

CELL = """
from dataclasses import dataclass
import torch
from ecc.learners import RBF
from ecc.stages import Select

FIRST, KINDS, KERNEL, calls = 0, frozenset({"a", "b", "c"}), RBF(sigma=2), []

def columns(size, step=1):
    return torch.arange(FIRST, FIRST + size, step)

class Base:
    SPARE = 0

    @property
    def spare(self):
        return self.SPARE

def define(extra):
    @dataclass(frozen=True)
    class Step(Base):
        size: int = 40

        @torch.no_grad()
        def fit(self, train, context):
            calls.append((KINDS, KERNEL, "a" in {"x", "y", "z"}, dict(one=1)))
            return Select(columns(self.size + self.spare + extra))
    return Step

Step = define(0)
"""


def step(old="", new=""):
    """The step after a notebook has run the cell, with one edit."""
    assert old in CELL
    exec(CELL.replace(old, new), namespace := {"__name__": "__main__"})
    return namespace["Step"]()


def test_a_redefined_step_is_trained_again_and_an_unchanged_one_is_not(digits, tmp_path):
    steps = [step(), step("size: int = 40", "size: int = 2")]
    wide, narrow = (ecc.run(Pipeline(version, LDC()), digits, store=tmp_path) for version in steps)
    assert (wide.flops, narrow.flops) == (10 * 81 + 10, 10 * 5 + 10)
    assert wide.label == narrow.label == "step + ldc"
    written = wide.folder.stat().st_ino
    for again in (step(), steps[0]):  # the second has since changed its list
        assert ecc.run(Pipeline(again, LDC()), digits, store=tmp_path).folder.stat().st_ino == written


@pytest.mark.parametrize(
    "edit",
    [
        ("self.size + self.spare", "self.size - self.spare"),
        ("one=1", "two=1"),
        ("= 0, frozenset", "= 1, frozenset"),
        ('"c"', '"d"'),
        ("sigma=2", "sigma=3"),
        ("FIRST + size", "size"),
        ("step=1", "step=2"),
        ("SPARE = 0", "SPARE = 1"),
        ("return self.SPARE", "return 2 * self.SPARE"),
        ("define(0)", "define(1)"),
    ],
    ids=lambda edit: edit[1],
)
def test_whatever_code_or_constant_a_step_uses_is_part_of_its_identity(edit):
    assert naming.identity(step(*edit)) != naming.identity(step())


@pytest.mark.parametrize(
    "edit",
    [("            calls.append", "\n            # now commented\n            calls.append"), (", []", ", [1]")],
    ids=["a comment", "mutable state"],
)
def test_what_changes_no_result_keeps_the_identity(edit):
    assert naming.identity(step(*edit)) == naming.identity(step())


def test_a_default_that_is_made_from_a_global_list_is_part_of_the_identity():
    widths = [8]
    learner = make_dataclass("Mine", [("widths", list, field(default_factory=widths.copy))])
    before = naming.identity(learner())
    widths.append(4)
    assert naming.identity(learner()) != before


def test_code_is_followed_through_a_package_into_its_modules():
    package = ModuleType("mine")
    package.nets = ModuleType("mine.nets")
    package.nets.nets = package  # a cycle
    digests = []
    for width in (1, 1, 2):
        exec(f"def width(): return {width}", vars(package.nets))
        digests.append(fingerprint(lambda: package.nets.width()))
    assert digests[0] == digests[1] != digests[2]


def test_an_installed_class_is_known_by_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr("ecc.convert.fingerprint.code._SITE_PACKAGES", (str(tmp_path),))
    digests = []
    for i, width in enumerate((1, 1, 2)):
        installed = ModuleType("installed")
        installed.__file__ = str(tmp_path / f"{i}.py")
        source = f"WIDTHS = [{width}]\nclass Net: pass"
        Path(installed.__file__).write_text(source)
        exec(source, vars(installed))
        monkeypatch.setitem(sys.modules, "installed", installed)
        digests.append(fingerprint(installed.Net))
    assert digests[0] == digests[1] != digests[2]


def test_code_is_followed_into_a_kernel_a_made_class_and_the_users_modules():
    assert naming.identity(SVC(step())) != naming.identity(SVC(step("define(0)", "define(1)")))
    first, second = (make_dataclass("Mine", [], namespace={"fit": fit}) for fit in (lambda *_: 1, lambda *_: 2))
    assert naming.identity(first()) != naming.identity(second())
    helpers = ModuleType("helpers")
    learner, seen = make_dataclass("Mine", [], namespace={"fit": lambda *_: helpers.work()})(), []
    for body in ("1", "2"):
        exec(f"def work(): return {body}", vars(helpers))
        seen.append(naming.identity(learner))
    assert seen[0] != seen[1]


def test_the_identity_is_the_same_in_a_process_that_defines_the_step_or_is_sent_it():
    code = f"""
import pickle, sys
from ecc.learners import naming
exec({CELL!r})
print(naming.identity(Step()))
print(naming.identity(pickle.load(sys.stdin.buffer)))
"""
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    other = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env=environment, input=dumps(step()), capture_output=True
    )
    assert other.stdout.decode().splitlines() == [str(naming.identity(step()))] * 2, other.stderr


def test_our_own_learners_are_known_by_their_settings_alone():
    assert naming.identity(Pipeline(PCA(8), QDC(0.5))) == {
        "": "pipeline",
        "steps": [{"": "pca", "m": 8}, {"": "qdc", "shrinkage": 0.5}],
    }


def long_values(middle):
    values = np.zeros(5000)
    values[2500] = middle
    return values


@pytest.mark.parametrize(
    "make",
    [
        long_values,
        lambda k: pd.DataFrame({"a": long_values(k), "b": "text"}),
        lambda k: pd.Series([1.0], index=[k]),
        lambda k: PredefinedSplit(long_values(k)),
        lambda k: np.array([1 + 1e-12 * k]),
        np.random.RandomState,
        lambda k: stats.uniform(0, k),
        lambda k: partial(np.clip, a_max=k),
        lambda k: lambda x: x * k,
        lambda k: [np.log1p, np.sqrt][k - 1],
        lambda k: {[1, "1"][k - 1]: 20},
        lambda k: {"a", "b", k},
        lambda k: StandardScaler().set_output(transform=["default", "pandas"][k - 1]),
    ],
)
def test_an_estimators_settings_are_told_apart_by_their_contents(make):
    first, same, other = (fingerprint(FunctionTransformer(kw_args={"setting": make(k)})) for k in (1, 1, 2))
    assert first == same != other


def test_plain_settings_are_spelled_as_in_stored_runs():
    assert fingerprint(LogisticRegression(C=0.5, class_weight={1: 20}, tol=1e-4)) == {
        "": f"{LogisticRegression.__module__}.LogisticRegression",
        "C": "0.5",
        "class_weight": {"1": "20"},
    }
