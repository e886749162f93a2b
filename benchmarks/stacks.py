"""Sixteen small networks as one sweep, against one run after another. Both times include scoring and storing."""

import io
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from functools import partial
from tempfile import TemporaryDirectory

import ecc
from benchmarks.measuring import duration, in_turns, table
from ecc.data import Data
from ecc.learners import MLP

SWEEP = [MLP(hidden, lr=lr) for hidden in (8, 16, 32, 64) for lr in (0.003, 0.01)]
SEEDS = 0, 1


def swept(data: Data, groups: Sequence[tuple[Sequence[MLP], Sequence[int]]], device: str = "cpu") -> list[float]:
    """Returns the test errors, from one sweep for each group of learners and seeds."""
    with TemporaryDirectory() as store, redirect_stderr(io.StringIO()):
        sweeps = (ecc.sweep(learners, data, seeds=seeds, store=store, device=device) for learners, seeds in groups)
        return [run.error_test for runs in sweeps for run in runs]


def rows() -> Iterator[tuple[str, ...]]:
    one_by_one = [([learner], [seed]) for learner in SWEEP for seed in SEEDS]
    for data in (ecc.data.digits(), ecc.data.usps()):
        works = [partial(swept, data, groups) for groups in ([(SWEEP, SEEDS)], one_by_one)]
        (together, errors), (apart, expected) = in_turns(works, 2)
        same = sum(stacked == alone for stacked, alone in zip(errors, expected, strict=True))
        yield data.name, duration(together), duration(apart), f"{apart / together:.1f}×", f"{same} of {len(errors)}"


def main() -> None:
    title = "Sixteen MLPs: four widths from 8 to 64, two learning rates and two seeds."
    table(title, ("Data", "Together", "One by one", "Speed-up", "Same test error"), rows())
