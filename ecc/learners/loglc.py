"""Logistic regression that is solved to its optimum, however nearly alike its features are."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ecc.cost import paper
from ecc.errors import at_least, require
from ecc.learners.base import Context, Rows
from ecc.learners.gaussian import check_room_for_covariances, scatter
from ecc.learners.space import Estimate, Problem, Range, Space
from ecc.learners.traits import Traits
from ecc.stages import Affine, Stage
from ecc.stages.hardware import linear

CURVATURE = 0.1  # about that of the log loss at a usual row; it is at most 0.25
TOLERANCE = 1e-6  # of the gradient


def _space(problem: Problem) -> Space | None:
    if problem.image_shape or problem.hops:
        return None
    settings = {"penalty": Range(1e-6, 100.0, start=1)}
    return Space(settings, estimate=_estimate, weights=True, features=True, promise=0.3)


def _estimate(learner: "LogLC", problem: Problem) -> Estimate:
    weights = (problem.features + 1) * problem.classes
    a_step = 2e-4 + problem.all_rows * (2e-10 * weights + 2e-8 * problem.classes)
    return Estimate(2 * weights, 4 * weights, learner.max_steps / 2 * a_step + 3e-10 * problem.features**3)


@dataclass(frozen=True)
class LogLC:
    """Minimises the rows' summed log loss plus `penalty` times half the squared weights, by L-BFGS.

    It takes its steps among whitened features. Gradient descent would take millions where the classes differ only in
    the small differences between large features, as in spectra.
    """

    traits = Traits(space=_space)
    penalty: float = 1.0
    max_steps: int = 200

    def __post_init__(self) -> None:
        require(0 < self.penalty < math.inf, f"model.penalty={self.penalty} must be a positive number.")
        at_least(1, max_steps=self.max_steps)

    def fit(self, train: Rows, context: Context) -> Stage:
        check_room_for_covariances(train.x, 1)
        mean = train.x.mean(dim=0)
        variances, axes = torch.linalg.eigh(scatter(train.x, mean, exact=True) / len(train))
        a_rows_penalty = self.penalty / len(train)
        gains = (variances.clamp_min(0) + a_rows_penalty / CURVATURE).rsqrt()
        whitener = (axes * gains).T
        white = linear(train.x - mean, whitener.float())
        solution = self._minimum(white, train.one_hot(), a_rows_penalty * gains.square(), context)
        weight = solution[:, :-1] @ whitener
        context.note(flops_paper=paper.linear(train.features, train.classes))
        return Affine(weight, solution[:, -1] - weight @ mean.double())

    def _minimum(self, x: Tensor, targets: Tensor, penalties: Tensor, context: Context) -> Tensor:
        """Returns each class's weights, and after them its bias. Each feature has its own one of `penalties`."""
        from scipy.optimize import minimize

        x = torch.nn.functional.pad(x, (0, 1), value=1)
        penalties = torch.nn.functional.pad(penalties, (0, 1))
        targets = targets.T.contiguous()
        calls = 0

        def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal calls
            calls += 1
            context.progress(calls / self.max_steps)
            weight = torch.from_numpy(flat).to(x.device).view(len(targets), -1)
            logs = (weight.float() @ x.T).log_softmax(dim=0)
            loss = (penalties * weight.square()).sum() / 2 - (logs * targets).sum(dtype=torch.float64) / len(x)
            gradient = penalties * weight + (logs.exp() - targets) @ x / len(x)
            both = torch.cat([loss[None], gradient.flatten()]).cpu().numpy()
            return both[0], both[1:]

        start = np.zeros(len(targets) * x.shape[1])
        options = {"maxiter": self.max_steps, "gtol": TOLERANCE}
        found = minimize(loss_and_gradient, start, method="L-BFGS-B", jac=True, options=options)
        return torch.from_numpy(found.x).to(x.device).view(len(targets), -1)
