"""Training with the quantisation in the loop, after BinaryConnect (Courbariaux, Bengio and David, 2015).

The gradient is taken at the rounded weights, and applied to the exact ones.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from ecc.lowering.weights import largest_code
from ecc.stages.linear import Weighted

# The largest level, in root mean squares of an output's weights. These round a Gaussian with the least error.
LARGEST_LEVEL = {8: 8.0, 4: 2.5, 2: 1.25}
SETTLING = 0.97  # from this share of training on the weights stay rounded, and biases and batch statistics adapt


def rounded(weight: Tensor, bits: int) -> Tensor:
    """Rounds each output's weights to a step of its own, in which pruned weights have no say."""
    rows = weight.flatten(1)
    most = largest_code(bits)
    typical = (rows.square().sum(dim=1, keepdim=True) / rows.count_nonzero(dim=1).clamp_min(1)[:, None]).sqrt()
    largest = torch.minimum(rows.abs().amax(dim=1, keepdim=True), LARGEST_LEVEL[bits] * typical)
    step = largest.clamp_min(1e-30) / most
    return (rows / step).round_().clamp_(-most, most).mul_(step).view_as(weight)


class RoundedWeights:
    """The matrices and filters of a module. With `bits` None, it has none."""

    def __init__(self, module: nn.Module, bits: int | None) -> None:
        layers = (
            layer for layer in module.modules() if isinstance(layer, Weighted | nn.Linear | nn.Conv1d | nn.Conv2d)
        )
        self.bits = bits or 8
        self.settled = False
        self.weights = list({id(layer.weight): layer.weight for layer in layers}.values()) if bits else []

    @contextmanager
    def in_place(self, done: float) -> Iterator[None]:
        """Rounds the weights for one step's forward and backward passes. `done` is the share of training so far."""
        exact = [weight.detach().clone() for weight in self.weights]
        if not self.settled:
            for weight, values in zip(self.weights, exact):
                weight.data.copy_(rounded(values, self.bits))
        yield
        self.settled = done >= SETTLING
        for weight, values in zip(self.weights, exact):
            if self.settled:
                weight.grad = None
            else:
                weight.data.copy_(values)
