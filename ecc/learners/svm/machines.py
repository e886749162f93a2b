"""Picks the solver for each of an SVM's machines.

A Gaussian machine on few rows takes the steps of `smo.py`, on the host. If its rows are long, the device first works
out their whole kernel matrix. All other machines, and those that such steps do not finish, go to `solver.py`.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ecc.learners.svm.solver import FLOAT32_ROUNDING, Solution, solve
from ecc.learners.svm.tiles import kernel_matrices
from ecc.stages.hardware import free_bytes
from ecc.stages.kernels import FittedKernel

MOST_SHORT_ROWS = 20_000  # of one machine; beyond this, working sets are quicker
MOST_LONG_ROWS = 10_000  # beyond this, too much of their matrix is never needed
LONG_ROW = 48  # with more features, one matrix product is quicker than working out only the rows that are needed
MOST_ROUNDS_OF_STEPS = 40  # a round is a step for each row; a machine that needs more is quicker by working sets
SLACK = 0.9  # of the tolerance; the steps aim at this, since they sum their gradient in float32
HOST = torch.device("cpu")
THREADED_ROWS = 1000  # on fewer, starting threads takes longer than it saves


@dataclass(frozen=True)
class Solver:
    """The settings that all machines share."""

    kernel: FittedKernel
    C: float
    tolerance: float
    max_rounds: int
    cache_bytes: int
    progress: Callable[[float], None]

    def __call__(self, x: Tensor, targets: Tensor) -> Solution:
        """Trains a machine for each row of `targets`, which are +1, −1, or 0 for a row of `x` that it leaves out."""
        if self._suits_steps(x, targets) and (solution := self._by_steps(x, targets)):
            return solution
        if targets.all():
            return solve(
                self.kernel, x, targets, self.C, self.tolerance, self.max_rounds, self.cache_bytes, self.progress
            )
        return self._one_by_one(x, targets)

    def _suits_steps(self, x: Tensor, targets: Tensor) -> bool:
        if self.kernel.gamma is None:
            return False
        if x.shape[1] <= LONG_ROW:
            return len(x) <= MOST_SHORT_ROWS or int(targets.count_nonzero(dim=1).max()) <= MOST_SHORT_ROWS
        return len(x) <= MOST_LONG_ROWS and len(x) ** 2 * x.element_size() <= self._room(x)

    def _room(self, x: Tensor) -> int:
        """Returns the bytes that kernel values may take. Asking for the free ones takes as long as a small fit."""
        return self.cache_bytes if len(x) < THREADED_ROWS else min(self.cache_bytes, free_bytes(HOST) // 3)

    def _one_by_one(self, x: Tensor, targets: Tensor) -> Solution:
        coefficients = torch.zeros_like(targets)
        solutions = []
        for machine, signs in enumerate(targets):
            alone = replace(self, progress=partial(self._progress_of_one, machine, len(targets)))
            rows = signs.nonzero()[:, 0]
            solutions.append(alone(x[rows], signs[None, rows]))
            coefficients[machine, rows] = solutions[-1].coefficients[0]
        return Solution(
            coefficients,
            bias=torch.cat([solution.bias for solution in solutions]),
            gap=max(solution.gap for solution in solutions),
            rounds=max(solution.rounds for solution in solutions),
            rounding=max(solution.rounding for solution in solutions),
        )

    def _progress_of_one(self, machine: int, machines: int, done: float) -> None:
        self.progress((machine + done) / machines)

    def _by_steps(self, x: Tensor, targets: Tensor) -> Solution | None:
        """Returns None if the steps did not reach the tolerance, or float32 is too coarse to tell."""
        from ecc.learners.svm.smo import Source, optimise  # numba is slow to import

        matrix, left, right = self._kernel_on_the_host(x)
        all_signs = targets.cpu().numpy()
        coefficients = np.zeros_like(all_signs)
        threads = min(torch.get_num_threads(), len(targets)) if len(x) >= THREADED_ROWS else 1
        room = max(self._room(x) - matrix.nbytes, 0) // threads

        def train(machine: int) -> tuple[float, float, float]:
            rows = np.flatnonzero(all_signs[machine]).astype(np.uint32)
            signs = all_signs[machine, rows]
            source = Source(rows, matrix, left, right.take(rows, axis=1))
            most_steps = min(self.max_rounds, MOST_ROUNDS_OF_STEPS) * len(rows)
            most_held = 0 if len(rows) == len(matrix) else min(max(room // left.itemsize // len(rows), 2), len(rows))
            beta, gradient, steps = optimise(
                source, signs, float(self.C), SLACK * self.tolerance, most_steps, most_held
            )
            coefficients[machine, rows] = beta
            return *_bias_and_gap(beta, gradient, (signs > 0) * self.C, self.C), steps / len(rows)

        outcomes = []
        pool = ThreadPoolExecutor(threads)
        try:
            for outcome in (pool.map if threads > 1 else map)(train, range(len(targets))):
                outcomes.append(outcome)
                self.progress(len(outcomes) / len(targets))
        finally:
            pool.shutdown(cancel_futures=True)
        biases, gaps, rounds = np.array(outcomes).T
        rounding = FLOAT32_ROUNDING * float(np.sqrt(np.square(coefficients).sum(axis=1).max()))
        if not max(gaps.max(), rounding) <= self.tolerance:
            return None
        return Solution(
            coefficients=torch.from_numpy(coefficients).to(x.device),
            bias=torch.tensor(biases, device=x.device),
            gap=float(gaps.max()),
            rounds=int(np.ceil(rounds.max())),
            rounding=rounding,
        )

    def _kernel_on_the_host(self, x: Tensor) -> list[np.ndarray]:
        """Returns the kernel matrix of long rows, or the two factors of short ones. What is not needed is empty."""
        if x.shape[1] > LONG_ROW:
            parts = kernel_matrices(self.kernel, x[None])[0], x[:, :0], x.T[:0]
        else:
            parts = x[:0], self.kernel.left_factor(x), self.kernel.right_factor(x).T
        return [np.ascontiguousarray(part.cpu().numpy()) for part in parts]


def _bias_and_gap(beta: np.ndarray, gradient: np.ndarray, high: np.ndarray, C: float) -> tuple[float, float]:
    may_rise = beta < high
    may_fall = beta > high - C
    top = gradient[may_rise].max()
    bottom = gradient[may_fall].min()
    free = gradient[may_rise & may_fall]
    return free.mean() if len(free) else (top + bottom) / 2, top - bottom
