"""Integer layers in blocks give Python's very scores on each core, in fewer cycles."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STRICT_C, TARGETS, needs_arm, needs_compiler

import ecc
from ecc.exports.c.source import sources
from ecc.learners import ConvNet, Integer, Tree
from ecc.targets import compiler
from ecc.targets.costs import measure
from ecc.targets.target import Target

pytestmark = pytest.mark.filterwarnings("ignore::ecc.errors.EccWarning")

# The emulator gives back one number, so this folds all the scores into it.
CHECKSUM = """#include "model.h"
int checksum(const ecc_input_t *input)
{
    int32_t scores[ECC_N_CLASSES];
    uint32_t sum = 0;
    ecc_scores_int(input, scores);
    for (int k = 0; k < ECC_N_CLASSES; k++) sum = (sum * 31 + (uint32_t)scores[k]) & 0x7fff;
    return (int)sum;
}
"""


def checksums(model, x):
    whole = np.rint(model.scores(x) / model.score_unit).astype(np.int64)
    return whole @ 31 ** np.arange(whole.shape[1])[::-1] % 2**15


def checked_cycles(model, x, target, layout):
    files = sources(model, layout=layout) | {"checksum.c": CHECKSUM}
    cost, answers = measure(files, Target.of(target), "checksum", model.integer_input(x))
    np.testing.assert_array_equal(answers, checksums(model, x))
    return cost.cycles


@st.composite
def networks(draw):
    channels = tuple(draw(st.lists(st.integers(3, 40), min_size=1, max_size=2)))
    network = ConvNet(
        channels,
        strides=draw(st.integers(1, 2)),
        first=draw(st.integers(1, 5)),
        hidden=draw(st.sampled_from([(), 7])),
        depthwise=draw(st.booleans()),
        blocks=draw(st.integers(0, 1)),
        over_image=draw(st.sampled_from(["all", "mean", "max"])),
        max_steps=3,
    )
    return Integer(network, draw(st.sampled_from([8, 4]))), draw(st.integers(4, 7))


@pytest.mark.parametrize("target", TARGETS)
@settings(max_examples=4)
@given(drawn=networks())
def test_any_convnet_in_blocks_gives_pythons_very_scores_on_the_chip(tmp_path_factory, target, drawn):
    learner, width = drawn
    images = np.random.RandomState(0).randint(0, 256, (40, 5, width, 3), dtype=np.uint8)
    data = ecc.data.arrays(images, np.arange(40) % 4)
    model = ecc.load(ecc.run(learner, data, store=tmp_path_factory.mktemp("store")))
    checked_cycles(model, data.test.x[:3], target, "fast")


@needs_arm
@pytest.mark.parametrize(
    ("target", "bits", "most"), [("cortex-m4f", 8, 0.8), ("cortex-m4f", 4, 0.6), ("cortex-m0plus", 4, 1)]
)
def test_convolutions_along_time_in_blocks_give_the_same_scores_sooner(tmp_path, target, bits, most):
    windows = np.random.RandomState(0).randn(40, 1, 25).astype(np.float32)
    data = ecc.data.arrays(windows, np.arange(40) % 4, kind="signal")
    network = ConvNet((21, 35, 12), strides=(1, 2, 1), first=3, hidden=(), max_steps=3)  # 11 steps, and then 9
    model = ecc.load(ecc.run(Integer(network, bits), data, store=tmp_path))
    fast, small = (checked_cycles(model, data.test.x[:3], target, layout) for layout in ("fast", "small"))
    assert fast < most * small


@needs_arm
def test_a_limit_on_flash_trades_speed_for_size(digits, tmp_path):
    run = ecc.run(Integer(ConvNet(epochs=1)), digits, store=tmp_path)
    fast = ecc.choose([run], target="cortex-m4f", cost="cycles").choice
    small = ecc.choose([run], target="cortex-m4f", cost="cycles", limit={"flash": fast.flash - 1}).choice
    assert (fast.layout(run), small.layout(run)) == ("fast", "small")
    assert fast.cycles < 0.7 * small.cycles


@needs_arm
def test_trees_that_are_asked_to_be_small_are_tables(digits, tmp_path):
    run = ecc.run(Integer(Tree(leaves=20)), digits, store=tmp_path)
    written = ecc.export(run, out=tmp_path / "firmware", target="cortex-m4f", layout="small", check=False)
    assert "layout=tables" in written.notes[-1]


@needs_compiler
def test_residual_blocks_along_time_learn_and_export_in_integers(tmp_path):
    random = np.random.RandomState(0)
    y = np.arange(150) % 3
    windows = np.sin((y[:, None, None] + 1) * np.arange(32) / 3 + 6 * random.rand(150, 2, 1))
    data = ecc.data.arrays(windows.astype(np.float32), y, kind="signal")
    model = ecc.load(ecc.run(Integer(ConvNet((6, 8), blocks=1, depthwise=True, hidden=())), data, store=tmp_path))
    assert model.run.error_test < 0.1
    assert model.run.flops == model.run.flops_fvcore
    with compiler.compiled(sources(model, layout="fast"), flags=STRICT_C) as program:
        np.testing.assert_array_equal(program.answers(data.test.x)[1], model.scores(data.test.x))
