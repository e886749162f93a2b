"""The rules by which gradients move parameters."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

MOMENTUM = 0.9
# Muon's polynomial, a few rounds of which take every singular value to between about 0.7 and 1.2.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.775, 2.0315
ROUNDS = 4
ADAMS_STEP = 0.2  # the root mean square of one, about. Muon's are as long, so that both take the same rate


class AdamW:
    """The state for torch's functional AdamW. Its class would first import torch's compiler, which takes 2 to 4 s."""

    def __init__(self, parameters: list[Tensor], weight_decay: float) -> None:
        self.settings: dict[str, Any] = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "weight_decay": weight_decay}
        self.state = [
            (parameter, torch.zeros_like(parameter), torch.zeros_like(parameter), parameter.new_zeros(()))
            for parameter in parameters
        ]

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Uses up the gradients. A parameter that has none stays as it is."""
        moving = [(parameter, parameter.grad, *state) for parameter, *state in self.state if parameter.grad is not None]
        if moving:
            parameters, gradients, means, squares, steps = map(list, zip(*moving))
            adamw(
                parameters,
                gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                lr=lr,
                amsgrad=False,
                maximize=False,
                **self.settings,
            )
            for parameter in parameters:
                parameter.grad = None


class Muon:
    """Momentum whose step for a layer is made orthogonal, so that it learns in all directions at one pace.

    It follows Jordan et al. (2024), with the step's length from Liu et al. (2025). torch's own takes no filters, and
    works in bfloat16, which most CPUs are slow at.
    """

    def __init__(self, filters: list[Tensor], weight_decay: float) -> None:
        self.weight_decay = weight_decay
        self.state = [(weight, torch.zeros_like(weight)) for weight in filters]

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Uses up the gradients. A layer that has none stays as it is."""
        for weight, mean in self.state:
            if weight.grad is None:
                continue
            mean.lerp_(weight.grad, 1 - MOMENTUM)
            direction = orthogonalised(weight.grad.lerp_(mean, MOMENTUM).flatten(1))
            length = ADAMS_STEP * max(direction.shape) ** 0.5
            weight.mul_(1 - lr * self.weight_decay).sub_(direction.reshape(weight.shape), alpha=lr * length)
            weight.grad = None


def orthogonalised(matrix: Tensor) -> Tensor:
    """Returns a matrix with the same singular vectors, and singular values near 1, by Newton–Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp_min(1e-20)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC), matrix, beta=LINEAR)
    return matrix
