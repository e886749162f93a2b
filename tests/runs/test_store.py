import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, make_dataclass
from pathlib import Path

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from support import blobs

import ecc
from ecc import stages
from ecc.cost import Ops
from ecc.learners import LDC, QDC, SVC, Perceptron, Pipeline, Pooling, Traits, naming
from ecc.runs import record
from ecc.runs.store import PlannedRun


def test_a_finished_run_is_reused_unless_forced(digits, tmp_path):
    first = ecc.run(LDC(), digits, store=tmp_path)
    written = first.folder.stat().st_ino
    assert ecc.run(LDC("auto"), digits, store=tmp_path).folder.stat().st_ino == written
    assert ecc.run(LDC(), digits, store=tmp_path, force=True).folder.stat().st_ino != written
    assert sorted(path.name for path in first.folder.iterdir()) == [
        "model.safetensors",
        "result.json",
        "scores.safetensors",
    ]


def test_identity_follows_what_changes_the_result_and_nothing_else(digits, tmp_path):
    def folder(learner, data=digits, seed=0):
        return PlannedRun.of(tmp_path, learner, data, seed).folder

    assert folder(SVC(C=3)) == folder(SVC(C=3.0, cache_mb=5))
    assert folder(Perceptron(block=7)) == folder(Perceptron())
    others = [
        ecc.data.digits(**{key: value})
        for key, value in {"per_class": 9, "range": (0, 2), "val": 0.2, "seed": 1, "folds": 3}.items()
    ]
    assert len({folder(SVC()), folder(SVC(C=3)), folder(SVC(), seed=1), *(folder(SVC(), data) for data in others)}) == 8


def test_a_setting_added_later_keeps_old_identities():
    old, new = make_dataclass("Mine", [("k", int, 1)]), make_dataclass("Mine", [("k", int, 1), ("extra", bool, False)])
    old.__module__ = new.__module__ = "ecc.learners"  # a user's class is known by its code too
    assert naming.identity(old(3)) == naming.identity(new(3)) != naming.identity(new(3, True))


def test_a_new_revision_trains_again_and_hides_the_old(digits, tmp_path, monkeypatch):
    old = ecc.run(LDC(), digits, store=tmp_path)
    monkeypatch.setattr(LDC, "revision", 2, raising=False)
    new = ecc.run(LDC(), digits, store=tmp_path)
    assert old.folder.exists()
    assert [run.folder for run in ecc.stored_runs(tmp_path)] == [new.folder] != [old.folder]


@pytest.mark.parametrize("name", [record.RESULT, record.MODEL, record.SCORES])
def test_a_damaged_run_is_named_and_then_replaced(digits, tmp_path, name):
    run, other = (ecc.run(learner, digits, store=tmp_path) for learner in (LDC(), QDC()))
    (run.folder / name).write_bytes((run.folder / name).read_bytes()[:-20])
    runs, [failure] = record.read_store(tmp_path)
    assert ([stored.folder for stored in runs], failure.kind) == ([other.folder], "damaged")
    assert str(run.folder) in failure.reason
    ecc.run(LDC(), digits, store=tmp_path)
    assert record.read_store(tmp_path)[1] == []


def test_writers_of_one_run_leave_one_whole_run(digits, tmp_path):
    run = ecc.run(LDC(), digits, store=tmp_path / "first")
    files, planned = (
        {name: (run.folder / name).read_bytes() for name in run.result["files"]},
        PlannedRun.of(tmp_path / "race", LDC(), digits, 0),
    )
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: planned.write(run.result, files, replace=False), range(16)))
    assert list(planned.folder.parent.iterdir()) == [planned.finished().folder]


def test_a_full_disk_loses_no_finished_run_and_leaves_no_scraps(digits, tmp_path, monkeypatch):
    run = ecc.run(LDC(), digits, store=tmp_path)
    before = sorted(tmp_path.rglob("*"))

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        ecc.run(LDC(), digits, store=tmp_path, force=True)
    assert sorted(tmp_path.rglob("*")) == before
    assert record.open_run(run).error_test == run.error_test


def test_a_run_survives_a_death_half_way_through_its_replacement(digits, tmp_path):
    run = ecc.run(LDC(), digits, store=tmp_path)
    run.folder.rename(record.backup_of(run.folder))
    assert [stored.folder for stored in ecc.stored_runs(tmp_path)] == [run.folder]


def test_a_newer_format_asks_for_an_upgrade(digits, tmp_path):
    run = ecc.run(LDC(), digits, store=tmp_path)
    (run.folder / record.RESULT).write_text(json.dumps({"format": 2}))
    with pytest.raises(ecc.EccError, match="Upgrade ecc"):
        ecc.load(run)


def test_a_learner_never_sees_the_test_rows(digits, tmp_path):
    seen = []

    @dataclass(frozen=True)
    class Spy:
        def fit(self, train, context):
            seen.extend([len(train), len(context.val), len(context.val_labels)])
            return LDC().fit(train, context)

    ecc.run(Spy(), digits, store=tmp_path)
    assert seen == [len(digits.train), len(digits.val), len(digits.val)]


def test_folds_give_scikit_learns_cross_validated_predictions(tmp_path):
    data = ecc.data.arrays(*blobs(0, 200, spread=3), folds=4)
    expected = cross_val_predict(
        LinearDiscriminantAnalysis(solver="lsqr"), data.train.x, data.train.y, cv=PredefinedSplit(data.folds)
    )
    run = ecc.run(LDC(0), data, store=tmp_path)
    np.testing.assert_array_equal(run.scored("val").predicted, expected)
    assert run.n_val == run.n_train == 160


def test_runs_of_format_1_still_open_and_keep_their_identity(tmp_path, monkeypatch):
    """The runs in format1/ were written once, by format1/write.py. Never write them again."""
    stored = Path(__file__).with_name("format1")
    runs, data = (
        ecc.stored_runs(shutil.copytree(stored / "store", tmp_path / "store")),
        ecc.data.table(stored / "parts.csv", "defect"),
    )
    assert len(runs) >= 8
    for run in runs:
        rows = (
            np.load(stored / "images.npz")["x"].reshape(60, -1)[run.scored("test").index]
            if run.result["data"]["name"] == "images"
            else data.test.x
        )
        np.testing.assert_allclose(ecc.load(run).scores(rows), run.scored("test").scores, rtol=1e-3, atol=1e-3)
    monkeypatch.setattr(SVC, "traits", Traits())
    assert PlannedRun.of(tmp_path / "store", SVC(C=3), data, 0).finished()


def test_a_users_stage_may_have_the_name_of_one_of_ours(digits, tmp_path):
    class Pool(stages.Stage):
        def __init__(self, gain):
            super().__init__(gain=gain)

        def forward(self, x):
            return x * self.gain

        def ops(self):
            return Ops(mul=10)

    @dataclass(frozen=True)
    class Negated:
        def fit(self, train, context):
            return stages.Chain([Pipeline(Pooling(), LDC()).fit(train, context), Pool(-1.0)])

    run = ecc.run(Negated(), digits, store=tmp_path)
    model = ecc.load(run)
    assert [type(stage) for stage in model.stages.stages] == [stages.Pool, stages.Affine, Pool]
    np.testing.assert_array_equal(model.scores(digits.test.x), run.scored("test").scores)


def test_runs_with_dates_units_offsets_and_telling_blanks_still_open(tmp_path):
    """Written once, by format1/write_columns.py. Never write them again."""
    stored = shutil.copytree(Path(__file__).with_name("format1") / "columns", tmp_path / "columns")
    runs = ecc.stored_runs(stored / "store")
    assert len(runs) == 2
    for run in runs:
        model, test = ecc.load(run), run.scored("test")
        assert (model.flagged, [column.kind for column in model.schema.columns][2]) == ({3}, "date")
        np.testing.assert_allclose(model.decision_function(stored / "rows.csv")[test.index], test.scores, rtol=1e-3)
