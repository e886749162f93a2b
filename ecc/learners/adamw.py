"""AdamW, by torch's own fused kernel. `torch.optim` would first import the compiler, which takes seconds."""

import torch
from torch import Tensor

BETAS, EPSILON = (0.9, 0.99), 1e-8


class AdamW:
    def __init__(self, parameters: list[Tensor], weight_decay: float) -> None:
        self.weight_decay = weight_decay
        # With each parameter, its two moments and its number of steps.
        self.state = [
            (p, torch.zeros_like(p), torch.zeros_like(p), p.new_zeros((), dtype=torch.float32)) for p in parameters
        ]

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Uses up the gradients. A parameter that has none stays as it is."""
        moving = [own for own in self.state if own[0].grad is not None]
        if not moving:
            return
        parameters, means, squares, steps = map(list, zip(*moving))
        torch._foreach_add_(steps, 1)
        torch._fused_adamw_(
            parameters,
            [p.grad for p in parameters],
            means,
            squares,
            [],
            steps,
            lr=lr,
            beta1=BETAS[0],
            beta2=BETAS[1],
            weight_decay=self.weight_decay,
            eps=EPSILON,
            amsgrad=False,
            maximize=False,
        )
        for parameter in parameters:
            parameter.grad = None
