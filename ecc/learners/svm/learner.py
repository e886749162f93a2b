"""The support vector classifier."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ecc.cost import paper
from ecc.errors import NotApplicable, at_least, require
from ecc.learners.base import Context, Rows
from ecc.learners.kernels import RBF, Kernel
from ecc.learners.space import Estimate, Problem, Range, Space, Values
from ecc.learners.svm.machines import LONG_ROW, MOST_LONG_ROWS, MOST_SHORT_ROWS, Solver
from ecc.learners.svm.solver import Solution
from ecc.learners.traits import Traits
from ecc.stages import Activation, Chain, SparseAffine, Stage
from ecc.stages.centring import centring
from ecc.stages.hardware import free_bytes
from ecc.stages.kernels import FittedKernel

VOTE_GAIN = 4.0  # a pair's vote is the tanh of so many times its score, so it is nearly whole at the margin
MOST_PAIRED_CLASSES = 40  # for which a search tries pairs
BYTES_A_TARGET = 40  # several float64 matrices of machines × rows are held at once
MOST_ROUNDING = 0.3  # of a score, whose margin is 1
CROPS = (1, 1), (0, 1), (2, 1), (1, 0), (1, 2)  # top left corners in an image padded by a pixel; the first is no move


def _space(problem: Problem) -> Space:
    def build(learner: "SVC", values: Values, problem: Problem) -> "SVC":
        return replace(learner, kernel=RBF(width=values["width"]), C=values["C"], pairs=values["pairs"])

    settings: dict[str, Any] = {
        "width": Range(0.2, 4.0, start=0.8),
        "C": Range(0.3, 300.0, start=10),
        "pairs": (True, False) if 2 < problem.classes <= MOST_PAIRED_CLASSES else (False,),
    }
    return Space(settings, build, kernel_machine_estimate, weights=True, promise=0.5)


def kernel_machine_estimate(learner: object, problem: Problem) -> Estimate:
    """Estimates the cost as if a tenth of the rows became support vectors. Usually at least so many do."""
    values = problem.rows / 10 * (problem.features + problem.classes)
    by_steps = problem.rows <= (MOST_SHORT_ROWS if problem.features <= LONG_ROW else MOST_LONG_ROWS)
    machines = 1 if getattr(learner, "pairs", False) or problem.classes == 2 else problem.classes / 3
    seconds_a_pair = (5e-9 * machines if by_steps else 2.5e-8) + 3e-11 * problem.features  # of rows
    return Estimate(2 * values, 4 * values, problem.rows**2 * seconds_a_pair)


@dataclass(frozen=True)
class SVC:
    """One soft-margin machine a class, against the rest. With `pairs`, one for each two classes, and they vote.

    With `virtual`, it trains again on the support vectors and their copies moved one pixel each way.
    The workers of one machine split `cache_mb` between them.
    """

    traits = Traits(revision=5, space=_space)
    kernel: Kernel = RBF()
    C: float = 10.0
    virtual: bool = False
    tolerance: float = 1e-3
    max_rounds: int = 300
    cache_mb: int = field(default=1024, compare=False)
    pairs: bool = False

    def __post_init__(self) -> None:
        require(self.C > 0 and self.tolerance > 0, "model.C and model.tolerance must be positive.")
        at_least(1, max_rounds=self.max_rounds, cache_mb=self.cache_mb)

    def fit(self, train: Rows, context: Context) -> Stage:
        shape = train.images("model.virtual") if self.virtual else ()
        kernel = self.kernel.space(train.x)
        if kernel.gamma is None and kernel.degree == 1:
            # The bias absorbs any shift of a linear machine's rows, and centred rows round far less.
            centre = centring(kernel.preprocess.map(train.sample(255)))
            kernel = replace(kernel, preprocess=Chain([kernel.preprocess, centre]), offset=0)
        x, solution = self._solve(kernel, train.x, train.y, train.classes, context)
        if self.virtual:
            kept = solution.coefficients.any(dim=0)
            shifted = _shifted(train.x[kept], shape)
            labels = train.y[kept].repeat(len(CROPS))
            x, solution = self._solve(kernel, shifted, labels, train.classes, context)

        vectors, coefficients = _support(x, solution.coefficients)
        unique = len(vectors)
        summed = int((coefficients != 0).sum())
        context.note(support_vectors=unique, support_vectors_summed=summed, rounds=solution.rounds)
        if not self._votes(train.classes):  # the paper has no formula for pairs
            context.note(flops_paper=paper.kernel_machine(train.features, train.classes, unique, summed))
        if solution.gap > self.tolerance:
            context.warn(
                f"The solver stopped at its iteration limit, after {solution.rounds} rounds, with a gap of "
                f"{solution.gap:.2g}. Scale the features, lower model.C or raise model.max_rounds."
            )
        elif solution.rounding > MOST_ROUNDING:
            context.warn("The kernel values are too large and alike for float32. Scale or centre the features.")
        if not self._votes(train.classes):
            return kernel.machine(vectors, coefficients, solution.bias)
        machines = kernel.machine(vectors, VOTE_GAIN * coefficients, VOTE_GAIN * solution.bias)
        sides = _sides_of_pairs(train.classes).to(train.x.device)
        return Chain([machines, Activation("tanh", len(sides)), SparseAffine.of(sides.T.float(), None)])

    def _votes(self, classes: int) -> bool:
        return self.pairs and classes > 2

    def _targets(self, y: Tensor, classes: int) -> Tensor:
        """Returns machines × rows: +1 or −1 for the side that a row is on, and 0 where a machine leaves it out."""
        if not self._votes(classes):
            # Two classes' machines mirror each other, so one is enough.
            machines = torch.arange(1 if classes == 2 else classes, device=y.device)
            return (y == machines[:, None]).double() * 2 - 1
        needed = BYTES_A_TARGET * len(y) * classes * (classes - 1) // 2
        if needed > free_bytes(y.device):
            raise NotApplicable(f"model.pairs needs {needed / 2**30:.0f} GB for {classes:,} classes. Set it to false.")
        return _sides_of_pairs(classes).to(y.device).index_select(1, y)

    def _solve(
        self, kernel: FittedKernel, x: Tensor, y: Tensor, classes: int, context: Context
    ) -> tuple[Tensor, Solution]:
        """Returns the rows as the kernel takes them, and their machines."""
        x = kernel.preprocess.map(x)
        bounded, divisor = kernel.bounded(x)
        cache_bytes = self.cache_mb * 2**20 // context.shared_work.workers
        solver = Solver(bounded, self.C * divisor, self.tolerance, self.max_rounds, cache_bytes, context.progress)
        solution = solver(x, self._targets(y, classes))
        coefficients = solution.coefficients / divisor
        bias = solution.bias
        if classes == 2:
            coefficients = torch.cat([coefficients, -coefficients])
            bias = torch.cat([bias, -bias])
        return x, replace(solution, coefficients=coefficients, bias=bias)


def _sides_of_pairs(classes: int) -> Tensor:
    """Returns pairs × classes, with +1 for the first class of each pair and −1 for the second."""
    first, second = torch.triu_indices(classes, classes, offset=1)
    identity = torch.eye(classes, dtype=torch.float64)
    return identity[first] - identity[second]


def _support(x: Tensor, coefficients: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the support vectors and their coefficients. Equal rows, which share their weight, become one."""
    kept = coefficients.any(dim=0)
    x = x[kept]
    coefficients = coefficients[:, kept]
    checksums = (x * torch.arange(1, x.shape[1] + 1, device=x.device).sin()).sum(dim=1, dtype=torch.float64)
    if len(checksums.unique()) == len(x):  # far quicker than comparing whole rows
        return x, coefficients
    x, copy_of = x.unique(dim=0, return_inverse=True)
    sums = coefficients.new_zeros(len(x), len(coefficients))
    return x, sums.index_put_((copy_of,), coefficients.T, accumulate=True).T  # on a GPU, index_add_ sums in any order


def _shifted(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Returns the images, followed by their copies moved one pixel each way."""
    _, height, width = shape
    padded = F.pad(x.view(-1, *shape), [1] * 4, mode="replicate")
    return torch.cat([padded[:, :, top : top + height, left : left + width].flatten(1) for top, left in CROPS])
