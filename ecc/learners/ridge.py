"""Ridge regression on the classes, for more features than rows, and the pruning of features by it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ecc.cost import paper
from ecc.errors import NotApplicable, at_least, require
from ecc.learners.base import Context, Rows
from ecc.learners.gaussian import BYTES_AN_ENTRY
from ecc.learners.space import Estimate, Problem, Space
from ecc.learners.traits import Traits
from ecc.stages import Affine, Select, Stage
from ecc.stages.hardware import free_bytes, linear

PENALTIES = [10 ** (power / 2) for power in range(-6, 3)]  # times the rows' mean squared distance from their mean
ELIMINATING_ROWS = 1500  # the most rows on which features are eliminated
ELIMINATING_PENALTY = 0.1
SHARE_KEPT = 0.75  # of the features, in each round


def _space(problem: Problem) -> Space | None:
    if problem.signal is None or problem.signal.audio or problem.hops:
        return None
    return Space(estimate=_estimate, sketched=True, weights=True, wide=True, promise=0.7)


def _estimate(learner: "Ridge", problem: Problem) -> Estimate:
    weights = (problem.features + 1) * problem.classes
    rank = min(problem.all_rows, problem.features)
    return Estimate(
        2 * weights, 4 * weights, seconds=4e-11 * rank * problem.all_rows * problem.features + 2e-10 * rank**3
    )


@dataclass(frozen=True)
class Ridge:
    """Least squares on targets of ±1, with a `penalty` on the squared weights.

    The penalty counts in the rows' total variance. "auto" takes the one with the least leave-one-out error.
    """

    traits = Traits(space=_space)
    penalty: float | str = "auto"

    def __post_init__(self) -> None:
        valid = self.penalty == "auto" or (not isinstance(self.penalty, str) and 0 < self.penalty < math.inf)
        require(valid, f"model.penalty={self.penalty} must be auto or a positive number.")

    def fit(self, train: Rows, context: Context) -> Stage:
        needed = BYTES_AN_ENTRY * len(train) * min(train.x.shape)
        if needed > free_bytes(train.x.device):
            sizes = f"{len(train):,} rows of {train.features:,} features"
            raise NotApplicable(f"ridge needs {needed / 2**30:.0f} GB for {sizes}. Use fewer features, or model=ldc.")
        mean = train.x.mean(dim=0)
        x = train.x - mean
        targets = 2 * train.one_hot().double() - 1
        centred = targets - targets.mean(dim=0)
        axes, squares = _axes_of_the_rows(x)
        variance = (squares.sum() / len(x)).clamp_min(1e-30)
        along = axes.T @ centred
        if self.penalty == "auto":
            errors = [_left_out_error(axes, squares, along, centred, penalty * variance) for penalty in PENALTIES]
            penalty = PENALTIES[int(torch.stack(errors).argmin())]
        else:
            penalty = float(self.penalty)
        duals = axes @ (along / (squares + penalty * variance)[:, None])
        weight = duals.T.float() @ x
        context.note(penalty=penalty, flops_paper=paper.linear(train.features, train.classes))
        return Affine(weight, targets.mean(dim=0) - weight.double() @ mean.double())


def _axes_of_the_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the left singular vectors and the squared singular values, from the smaller of the two Gram matrices."""
    if len(x) <= x.shape[1]:
        squares, axes = torch.linalg.eigh(linear(x, x).double())
        return axes, squares.clamp_min(0)
    x = x.double()
    squares, directions = torch.linalg.eigh(x.T @ x)
    squares = squares.clamp_min(1e-12 * squares[-1] + 1e-300)
    return x @ directions / squares.sqrt(), squares


def _left_out_error(axes: Tensor, squares: Tensor, along: Tensor, targets: Tensor, penalty: Tensor) -> Tensor:
    """Returns the squared error of each row under the fit that lacks it, summed. That takes no further fit."""
    kept = squares / (squares + penalty)
    leverage = axes.square() @ kept + 1 / len(axes)
    residuals = targets - axes @ (along * kept[:, None])
    return (residuals / (1 - leverage).clamp_min(1e-12)[:, None]).square().sum()


@dataclass(frozen=True)
class Elimination:
    """The m features that are left when, round after round, those with the least ridge weights are dropped.

    It takes standardised features. Unlike forward selection, it can keep more of them than there are rows.
    """

    traits = Traits(headline=("m",))
    m: int = 16

    def __post_init__(self) -> None:
        at_least(1, "features", m=self.m)

    def fit(self, train: Rows, context: Context) -> Stage:
        ranking = context.shared(train, "elimination", lambda: _last_dropped_first(train))
        return Select(ranking[: self.m].sort().values)


def _last_dropped_first(train: Rows) -> Tensor:
    step = math.ceil(len(train) / ELIMINATING_ROWS)
    x = (train.x[::step] - train.x[::step].mean(dim=0)).T.contiguous()  # features × rows
    targets = train.one_hot()[::step]
    targets = targets - targets.mean(dim=0)
    ranking = torch.arange(len(x), device=x.device)
    left = len(x)
    while left > 1:
        strength = _ridge_weights(x[ranking[:left]], targets).square().sum(dim=1)
        ranking[:left] = ranking[:left][strength.argsort(descending=True, stable=True)]
        left = int(left * SHARE_KEPT)
    return ranking


def _ridge_weights(x: Tensor, targets: Tensor) -> Tensor:
    """Returns features × classes, for `x` of features × rows. It solves for the fewer of the two."""
    few_rows = x.shape[1] < len(x)
    gram = linear(x.T, x.T) if few_rows else linear(x, x)
    gram.diagonal().add_(ELIMINATING_PENALTY * gram.trace() / x.shape[1] + 1e-20)
    factor = torch.linalg.cholesky_ex(gram).L
    return x @ torch.cholesky_solve(targets, factor) if few_rows else torch.cholesky_solve(x @ targets, factor)
