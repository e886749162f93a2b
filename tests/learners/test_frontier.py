"""Forests, pruning, augmentation and cascades."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from one_sample import leaf_of
from support import blobs, fit, scores, write_table

import ecc
from ecc import stages
from ecc.learners import (
    LDC,
    MLP,
    SVC,
    Augmented,
    Cascade,
    ExtraTrees,
    Pipeline,
    Prototypes,
    Quantised,
    RandomForest,
    Tree,
)
from ecc.learners.augment import warp
from ecc.learners.base import Member
from ecc.learners.combining.cascade_search import CascadeCandidates


def test_a_settled_vote_is_the_whole_forests_vote_for_less_work():
    x, y = blobs(0, 300, spread=2.5)
    [forest], queries = fit(RandomForest(21), x, y)[0].stages, torch.from_numpy(blobs(1, 200)[0])
    leaves, depths = forest.nodes.walk(queries, slice(None))
    votes, cost = forest.measure(queries)
    np.testing.assert_array_equal(votes.argmax(dim=1), np.eye(3)[leaves].sum(axis=1).argmax(axis=1))
    assert votes.sum(dim=1).mean() < 17
    assert cost.sum(dim=1).min() < depths.sum(dim=1).float().mean()


def test_a_scaler_before_a_tree_is_free(tmp_path):
    runs = [ecc.run(Tree(), ecc.data.arrays(*blobs(), scale=scale), store=tmp_path) for scale in (True, False)]
    assert runs[0].flops == runs[1].flops
    np.testing.assert_array_equal(*(run.scored("test").scores for run in runs))


def test_pruning_removes_real_work(digits):
    dense, pruned = (fit(MLP(64, prune=share), digits.train.x, digits.train.y)[0] for share in (0, 0.8))
    assert pruned.ops().flops < 0.23 * dense.ops().flops
    assert pruned.n_bytes() < 0.3 * dense.n_bytes()
    assert (scores(pruned, digits.test.x).argmax(axis=1) != digits.test.y).mean() < 0.08


@pytest.mark.parametrize("planes", [1, 3])
def test_a_warp_moves_a_shape_a_little_and_keeps_the_background(planes):
    images = torch.ones(200, planes, 16, 20)
    images[:, :, 5:11, 7:13] = -1
    warped = warp(images, torch.Generator().manual_seed(0))
    assert warped.min() >= -1
    assert (warped[:, :, 0, 0] == 1).all()
    assert (warped[:, :, 7:9, 9:11] < 0).float().mean() > 0.95
    assert 0.03 < (warped - images).abs().mean() < 0.3


def test_augmentation_helps_a_forest_on_few_images(tmp_path):
    data = ecc.data.digits(per_class=5)
    plain, helped = (ecc.run(learner, data, store=tmp_path) for learner in (ExtraTrees(), Augmented(ExtraTrees(), 60)))
    assert helped.error_test < plain.error_test
    assert helped.n_train == 50


def test_a_student_learns_its_teachers_boundary_from_a_table(tmp_path):
    data = ecc.data.table(write_table(tmp_path / "t.csv", rows=300), "defect", folds=3)
    student = ecc.run(Augmented(Tree(), 20, teacher=SVC()), data, store=tmp_path)
    teacher = ecc.run(SVC(), data, store=tmp_path)
    assert len(ecc.stored_runs(tmp_path)) == 2
    assert (student.scored("test").predicted == teacher.scored("test").predicted).mean() > 0.9


def test_a_cascade_keeps_to_its_budget_and_trains_nothing_twice(digits, tmp_path, monkeypatch):
    members = ExtraTrees(8, lead=3), LDC(), SVC()
    first, *_, last = (ecc.run(member, digits, store=tmp_path) for member in members)
    for kind in map(type, members):
        monkeypatch.setattr(kind, "fit", None)
    for budget in (500, 20_000):
        run = ecc.run(Cascade(members, budget), digits, store=tmp_path)
        assert first.flops < run.flops <= budget < last.flops
    assert run.error_test < first.error_test
    assert ecc.run(Quantised(SVC()), digits, store=tmp_path).bytes < 0.35 * last.bytes


def test_the_tables_of_candidates_equal_running_each_cascade():
    torch.manual_seed(0)
    y = torch.randint(4, (300,))
    members = [
        Member("", None, torch.eye(4)[y] * skill + torch.randn(300, 4), torch.rand(300).double() * 10**skill, 1, {})
        for skill in (1, 2, 4)
    ]
    candidates = CascadeCandidates(members, y, torch.ones(300, dtype=torch.bool))
    for budget in (60, 300, 2000):
        routing = candidates.best({"flops": budget})
        spent = float(routing.answers(members)[1].mean()) + 4
        assert spent <= budget
        assert (candidates.costs["flops"] - spent).abs().min() < 1e-6


def test_a_cascade_cannot_win_by_fitting_the_validation_rows(tmp_path):
    """On pure noise, the best of many cascades looks good on the rows that chose it. Cross-fitting must hide that."""
    gaps = []
    for seed in range(4):
        random = np.random.RandomState(seed)
        data = ecc.data.arrays(random.randn(300, 6), random.randint(2, size=300), val=0.3)
        run = ecc.run(Cascade([ExtraTrees(n, split_features=1 / n) for n in range(2, 12)], 150), data, store=tmp_path)
        deployed = ecc.load(run).scores(data.val.x).argmax(axis=1)
        gaps.append(run.error_val - (deployed != data.val.y).mean())
    assert np.mean(gaps) > 0


@dataclass(frozen=True)
class Borrowing:
    """A user's wrapper, which knows nothing of cross-fitting."""

    raw = True
    learner: object

    def fit(self, train, context):
        return context.run(self.learner).stage()


@pytest.mark.parametrize("wrap", [Quantised, Borrowing, lambda learner: Borrowing(Quantised(learner))])
def test_no_wrapper_drops_the_cross_fitting(wrap, tmp_path):
    random = np.random.RandomState(1)
    data = ecc.data.arrays(random.randn(300, 40), random.randint(2, size=300), val=0.25)
    cascade = Cascade([Pipeline(Prototypes(m=m), LDC()) for m in range(4, 20)], flops=2200)
    inner, outer = (ecc.run(learner, data, store=tmp_path) for learner in (cascade, wrap(cascade)))
    deployed = (ecc.load(outer).scores(data.val.x).argmax(axis=1) != data.val.y).mean()
    assert deployed + 0.03 < outer.error_val == pytest.approx(inner.error_val, abs=0.02)  # rounding may turn a row


def test_an_ensembles_forest_is_not_held_to_its_kernel_machines_small_blocks(monkeypatch):
    x, y = blobs(0, 200)
    wide, forest = stages.Affine(torch.randn(40_000, 5)), fit(ExtraTrees(4), x, y)[0]
    kernel, sizes, real = stages.Chain([wide, stages.Select(torch.arange(3))]), [], stages.Forest.measure
    monkeypatch.setattr(stages.Forest, "measure", lambda self, rows: sizes.append(len(rows)) or real(self, rows))
    rows = torch.randn(1000, 5)
    total = stages.Sum([kernel, forest], torch.tensor([1.0, 2.0]), 3).map(rows)
    assert sizes == [1000]
    torch.testing.assert_close(total, rows @ wide.weight[:3].T + 2 * forest(rows))


@given(seed=st.integers(0, 99), leaves=st.sampled_from([2, 3, 9, 32, 33, None]))
def test_small_and_large_trees_reach_the_leaves_that_a_one_row_walk_does(seed, leaves):
    x, y = blobs(seed, 150, spread=4)
    nodes = fit(RandomForest(5, leaves=leaves), x, y, seed)[0].stages[0].nodes
    rows = torch.from_numpy(x[:12].copy())
    rows[0, nodes.feature], rows[1, 0] = nodes.threshold, torch.nan
    expected = [[leaf_of(nodes, tree, row) for tree in (1, 2, 3)] for row in rows]
    np.testing.assert_array_equal(torch.stack(nodes.walk(rows, slice(1, 4)), dim=2), expected)
