"""Trees on a table's own categories and blanks."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from one_sample import leaf_of
from support import blobs, fit, needs_compiler, scores

import ecc
from ecc import stages
from ecc.learners import Boosted, Integer, Tree
from ecc.stages.fold import fold
from ecc.stages.nodes import Nodes


def random_trees(random, features, trees=3):
    """Full trees of three splits each."""
    branch = [links for t in range(trees) for links in ([3 * t + 1, 3 * t + 2], [-1, -2], [-3, -4])]
    thresholds = random.choice([-1.5, 0, 0.5, 1, 2.5], 3 * trees)
    return Nodes(
        *map(torch.tensor, (random.randint(features, size=3 * trees), thresholds, branch, 3 * np.arange(trees)))
    )


def odd_rows(random, features):
    return torch.tensor(random.choice([np.nan, -1, 0, 1, 2, 3, 9, 200], (60, features)), dtype=torch.float32)


@given(seed=st.integers(0, 999))
def test_every_kind_of_test_sends_a_batch_where_it_sends_one_row(seed):
    random = np.random.RandomState(seed)
    sets = [random.choice(12, size, replace=False) for size in (1, 3, 5)]
    nodes = random_trees(random, 4).with_tests(random.rand(9) < 0.5, random.randint(-3, 3, 9).clip(min=-1), sets)
    x = odd_rows(random, 4)
    expected = [[leaf_of(nodes, tree, row) for tree in range(3)] for row in x]
    for walk in (nodes.in_one_loop, nodes.step_by_step):
        assert torch.stack(walk(x, slice(None)), dim=2).tolist() == np.array(expected).tolist()


@given(seed=st.integers(0, 999))
def test_trees_that_absorb_the_encoding_answer_the_same_and_pay_only_for_their_splits(seed):
    random = np.random.RandomState(seed)
    plain, blank, coded, flagged = map(torch.tensor, ([0], [1], [2, 2, 2], [1]))
    encode = stages.Encode(plain, blank, torch.tensor([0.7]), coded, torch.tensor([0.0, 2, 9]), flagged)
    trees = stages.Trees(random_trees(random, 6), torch.randn(4, 1), torch.arange(3), torch.zeros(3))
    x = odd_rows(random, 3)
    x[:, 0] = x[:, 0].nan_to_num()
    folded = fold(stages.Chain([encode, trees]))
    torch.testing.assert_close(folded(x), trees(encode(x)))
    assert folded.ops() == trees.ops()


@pytest.mark.parametrize("classes", [2, 4])
def test_boosting_gives_lightgbms_own_probabilities(classes):
    x, y = blobs(3, 400, 5, classes, spread=2)
    stage, _ = fit(Boosted(rounds=15, split_features=1), x, y)
    settings = {"num_leaves": 16, "min_child_samples": 5, "reg_lambda": 1, "max_delta_step": 4, "min_data_in_bin": 1}
    peer = lightgbm.LGBMClassifier(n_estimators=15, learning_rate=0.2, verbose=-1, **settings).fit(x, y)
    np.testing.assert_allclose(torch.tensor(scores(stage, x)).softmax(dim=1), peer.predict_proba(x), atol=1e-3)


@pytest.fixture(scope="module")
def coded():
    """The class is a set of twelve categories, turned round where a number is blank."""
    random = np.random.RandomState(0)
    code, blank = random.randint(24, size=3000), random.rand(3000) < 0.3
    frame = pd.DataFrame(
        {"code": [f"c{number}" for number in code], "reading": np.where(blank, np.nan, random.randn(3000))}
    )
    return ecc.data.frame(frame.assign(y=(code % 2 == 0) & ~blank), "y")


@needs_compiler
@pytest.mark.parametrize("whole", [False, True])
def test_one_split_takes_a_set_of_categories_and_one_takes_the_blanks(coded, whole, tmp_path):
    learner = Boosted(rounds=1, leaves=3, lr=1, split_features=1)
    run = ecc.run(Integer(learner) if whole else learner, coded, store=tmp_path)
    assert (run.error_test, run.flops_worst) == (0, 2 + 1 + 2)
    for layout in ("branches", "tables"):
        assert "agrees with Python on 600 of 600" in ecc.export(run, out=tmp_path / "c", layout=layout).notes[-1]


def test_a_tree_does_not_pay_for_categories_that_it_never_reads(coded, tmp_path):
    assert ecc.run(Tree(depth=2), coded, store=tmp_path).flops_worst <= 2 + 1 + 2


def test_a_prefix_of_a_longer_model_is_the_model_trained_alone(coded, tmp_path):
    short, long = (Boosted(rounds=rounds, subsample=0.5, random_splits=True) for rounds in (4, 9))
    shared = ecc.sweep([long, short], coded, store=tmp_path / "shared")[1]
    assert shared.result["files"] == ecc.run(short, coded, store=tmp_path / "alone").result["files"]


def test_a_student_of_two_classes_learns_its_teachers_probabilities_without_copies(tmp_path):
    random = np.random.RandomState(0)
    x = random.randn(1500, 2)
    data = ecc.data.arrays(x, x.sum(axis=1) + random.logistic(size=1500) > 0)
    deep = Boosted(rounds=12, leaves=200, min_leaf=1, lr=0.7, l2=0.01, split_features=1)
    runs = ecc.sweep(
        [ecc.learners.LDC(), deep, ecc.learners.Augmented(deep, 0, ecc.learners.LDC())], data, store=tmp_path
    )
    teacher, alone, taught = (ecc.load(run).predict(data.test.x) for run in runs)
    assert (taught != teacher).mean() < 0.04 < 0.15 < (alone != teacher).mean()
