"""Training with the quantisation in the loop, after BinaryConnect (Courbariaux, Bengio and David, 2015).

The gradient is taken at the rounded weights, and applied to the exact ones.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from ecc.stages.linear import Weighted

# The largest level, in root mean squares of an output's weights. These round a Gaussian with the least error.
LARGEST_LEVEL = {8: 8.0, 4: 2.5, 2: 1.25}
SETTLING = 0.97  # from this share of training on the weights stay rounded, and biases and batch statistics adapt


def levels(bits: int) -> int:
    """Weights are whole numbers from minus this to this. At 2 bits they are -1, 0 or 1."""
    return 2 ** (bits - 1) - 1


def rounded(weight: Tensor, bits: int) -> Tensor:
    """Each output has a step of its own. Pruned weights have no say in it."""
    rows = weight.flatten(1)
    typical = (rows.square().sum(dim=1, keepdim=True) / rows.count_nonzero(dim=1).clamp_min(1)[:, None]).sqrt()
    largest = torch.minimum(rows.abs().amax(dim=1, keepdim=True), LARGEST_LEVEL[bits] * typical)
    step = largest.clamp_min(1e-30) / levels(bits)
    return (rows / step).round_().clamp_(-levels(bits), levels(bits)).mul_(step).view_as(weight)


class RoundedWeights:
    """The matrices and filters of a module. With `bits` None, it has none."""

    def __init__(self, module: nn.Module, bits: int | None) -> None:
        layers = (own for own in module.modules() if isinstance(own, Weighted | nn.Linear | nn.Conv1d | nn.Conv2d))
        self.bits, self.settled = bits or 8, False
        self.weights = list({id(layer.weight): layer.weight for layer in layers}.values()) if bits else []

    @contextmanager
    def in_place(self, done: float) -> Iterator[None]:
        """Around one step's forward and backward passes. `done` is the share of training so far."""
        exact = [weight.detach().clone() for weight in self.weights]
        for weight, values in zip(self.weights, exact) if not self.settled else ():
            weight.data.copy_(rounded(values, self.bits))
        yield
        self.settled = done >= SETTLING
        for weight, values in zip(self.weights, exact):
            if self.settled:
                weight.grad = None
            else:
                weight.data.copy_(values)
