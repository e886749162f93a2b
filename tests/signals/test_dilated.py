"""Dilated kernels against a plain loop, and the memory of what front ends gave."""

from itertools import combinations, pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STRICT_C, needs_compiler

import ecc
from ecc.errors import NotApplicable
from ecc.exports import checking
from ecc.exports.c.source import sources
from ecc.exports.onnx_graph import to_onnx
from ecc.learners import Dilated, Integer, Pipeline, Ridge
from ecc.learners.signals.dilated import KERNELS
from ecc.stages.signal import DilatedCounts, remembering
from ecc.stages.signal.remembering import FeatureMemory
from ecc.targets import compiler

pytestmark = pytest.mark.filterwarnings("ignore::ecc.errors.EccWarning")


def bumps(rows=60, length=40, channels=1, seed=0):
    """Makes windows whose class is the width of a bump that lies anywhere in the last channel."""
    random = np.random.RandomState(seed)
    y = np.arange(rows) % 3
    x = 0.05 * random.randn(rows, channels, length)
    middles = random.uniform(0.3, 0.7, (rows, 1)) * length
    x[:, -1] += np.exp(-(((np.arange(length) - middles) / (1 + 2 * y[:, None])) ** 2))
    return x.astype(np.float32), y


def as_data(folder, **shape):
    for seed, part in enumerate(("train", "test")):
        x, y = bumps(seed=seed, **shape)
        np.savez(folder / f"{part}.npz", x=x, y=y)
    return ecc.data.signal(folder / "train.npz", test_path=folder / "test.npz")


def random_stage(seed, length, channels):
    random = np.random.RandomState(seed)
    starts = random.randint(length, size=4)
    sweeps = [
        (
            random.randint(channels),
            random.randint(2),
            random.randint(1, length),
            start,
            random.randint(start, length) + 1,
        )
        for start in starts
    ]
    tables = sorted(sweeps), [3, 4, 9, 12], random.choice(KERNELS, 12), random.randint(-9, 9, 12), [2, -3][:channels]
    return DilatedCounts(*map(torch.tensor, tables), (channels, length), [0.5, 0.25][:channels], [1, -1][:channels])


def one_place_at_a_time(stage, window):
    def level(channel, time):
        if not 0 <= time < stage.shape[1]:
            return int(stage.fills[channel])
        return round((window[channel, time] - stage.offsets[channel]) / stage.steps[channel])

    counts = []
    for (channel, differenced, dilation, start, stop), bounds in zip(stage.sweeps.tolist(), pairwise([0, *stage.ends])):
        for kernel, threshold in zip(stage.kernels[slice(*bounds)].tolist(), stage.thresholds[slice(*bounds)]):
            sums = [
                sum(
                    (2 if kernel >> tap & 1 else -1) * (level(channel, time) - differenced * level(channel, time - 1))
                    for tap, time in enumerate(range(middle - 4 * dilation, middle + 5 * dilation, dilation))
                )
                for middle in range(start, stop)
            ]
            counts.append(sum(total > threshold for total in sums))
    return counts


@given(seed=st.integers(0, 9999), length=st.integers(2, 20), channels=st.integers(1, 2))
@settings(max_examples=25)
def test_the_counts_are_those_of_a_loop_over_places_and_taps(seed, length, channels):
    stage = random_stage(seed, length, channels)
    windows = np.random.RandomState(seed).randn(2, channels, length).astype(np.float32)
    counts = stage(torch.from_numpy(windows).flatten(1))
    assert counts.tolist() == [one_place_at_a_time(stage, window) for window in windows]
    needed = torch.tensor([0, 5, 6, 11])
    assert stage.for_outputs(needed).stage(torch.from_numpy(windows).flatten(1)).equal(counts[:, needed])


def test_the_kernels_are_the_papers_84_and_each_moves_one_tap_of_the_last():
    assert sorted(KERNELS) == sorted(sum(2**tap for tap in heavy) for heavy in combinations(range(9), 3))
    assert {(first ^ second).bit_count() for first, second in pairwise(KERNELS)} == {2}


def test_it_finds_a_shape_wherever_it_lies_and_pruning_leaves_only_the_kept_kernels(tmp_path):
    data = as_data(tmp_path, channels=2)
    whole, pruned = (ecc.run(Pipeline(Dilated(1000, m), Ridge()), data, store=tmp_path) for m in (None, 40))
    assert max(whole.error_test, pruned.error_test) <= 0.05 < ecc.run(Ridge(), data, store=tmp_path).error_test
    assert len(ecc.load(pruned).stages.stages[0].kernels) == 40
    assert pruned.flops < whole.flops / 5


@needs_compiler
@pytest.mark.parametrize("length", [9, 10, 33])
@pytest.mark.parametrize("arithmetic", [lambda learner: learner, Integer], ids=["float", "int"])
def test_c_and_onnx_agree_at_the_edges_of_short_windows(tmp_path, length, arithmetic):
    data = as_data(tmp_path, length=length, channels=2)
    model = ecc.load(ecc.run(arithmetic(Pipeline(Dilated(3000), Ridge())), data, store=tmp_path))
    x = np.concatenate([data.test.x, 1e6 * data.test.x[:3]])
    with compiler.compiled(sources(model), flags=STRICT_C) as program:
        np.testing.assert_allclose(program.answers(x)[1], model.scores(x), atol=1e-3)
    np.testing.assert_allclose(checking.onnx_answers(to_onnx(model), x)[1], model.scores(x), atol=1e-3)


def test_a_window_that_is_shorter_than_a_kernel_is_refused(tmp_path):
    with pytest.raises(NotApplicable, match="windows of 9 to"):
        ecc.run(Pipeline(Dilated(), Ridge()), as_data(tmp_path, length=8), store=tmp_path)


def windows_worked_out(memory, stage, x):
    """Passes the windows through the memory, checks their features, and counts those that were not remembered."""
    worked_out = []

    def work_out(windows):
        worked_out.append(len(windows))
        return stage(windows).short()

    assert memory.features(stage, x, work_out).float().equal(stage(x))
    return sum(worked_out)


def test_another_process_finds_each_window_again_in_any_batch_but_not_for_another_stage(tmp_path):
    x = torch.randn(30, 20, generator=torch.Generator().manual_seed(0))
    assert windows_worked_out(FeatureMemory(tmp_path / "file"), random_stage(0, 20, 1), x[:20]) == 20
    other = FeatureMemory(tmp_path / "file")
    assert windows_worked_out(other, random_stage(0, 20, 1), x.flip(0)) == 10
    assert windows_worked_out(other, random_stage(1, 20, 1), x) == 30


def test_the_memory_stays_within_its_bound_and_does_without_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr(remembering, "MOST_BYTES", 2**19)
    stage = random_stage(0, 20, 1)
    for x in torch.randn(30, 1000, 20, generator=torch.Generator().manual_seed(0)):
        windows_worked_out(FeatureMemory(tmp_path / "file"), stage, x)
    assert (tmp_path / "file").stat().st_size < 2**20
    assert windows_worked_out(FeatureMemory(tmp_path / "gone" / "file"), stage, x) == 1000
