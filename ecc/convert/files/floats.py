"""The stages of a file's network in floats."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ecc.convert.files.network import Clamp, Curve, Levels, Refused, Weights
from ecc.stages import Activation, Affine, Chain, Conv, Parallel, Pool, Scale, Stage
from ecc.stages.elementwise import Function
from ecc.stages.fold import fold

CLAMPS: dict[Clamp, Function] = {Clamp(0, math.inf): "relu", Clamp(0, 6): "relu6"}


class Floats:
    """A path through the network, as its stages so far."""

    def __init__(self) -> None:
        self.stages: list[Stage] = []

    def fork(self) -> "Floats":
        return Floats()

    def append(self, stage: Stage) -> None:
        self.stages.append(stage)

    def convolve(self, geometry: Conv, weights: Weights) -> None:
        bias = None if weights.bias is None else geometry.per_output(_floats(weights.bias))
        self.append(geometry.replace(weight=_floats(weights.real), bias=bias))

    def multiply(self, weights: Weights) -> None:
        self.append(Affine(_floats(weights.real), None if weights.bias is None else _floats(weights.bias)))

    def pool(self, pool: Pool, ties_leave: int | None) -> None:
        self.append(pool)

    def clamp(self, clamp: Clamp, size: int) -> None:
        if clamp not in CLAMPS:
            raise Refused(f"from {clamp.low:g} to {clamp.high:g}")
        self.append(Activation(CLAMPS[clamp], size))

    def bend(self, curve: Curve, size: int) -> None:
        self.append(Activation(curve.function, size, curve.amount))

    def scale(self, gain: np.ndarray, shift: np.ndarray) -> None:
        """Multiplies and shifts each value. A convolution just before takes that in, as with a batch normalisation."""
        if (gain == 1).all() and not shift.any():
            return
        last = self.stages[-1] if self.stages else None
        if isinstance(last, Conv):
            gains, shifts = (_floats(part).view(len(last.weight), -1, 1) for part in (gain, shift))
            if all((part == part[:, :1]).all() for part in (gains, shifts)):
                bias = shifts[:, :1] + (0 if last.bias is None else last.bias * gains[:, :1])
                self.stages[-1] = last.replace(weight=last.weight * gains[:, :1, None], bias=bias)
                return
        self.append(Scale(_floats(gain), _floats(shift)))

    def round_to(self, levels: Levels, size: int) -> None:
        raise AssertionError("A network that rounds is one of integers.")

    def add(self, branches: Sequence["Floats"], size: int) -> None:
        self.append(Parallel([fold(Chain(branch.stages)) for branch in branches], size))

    def join(self, branches: Sequence["Floats"], sizes: list[int]) -> None:
        self.append(Parallel([fold(Chain(branch.stages)) for branch in branches], sum(sizes), side_by_side=True))

    def scores(self, is_single: bool) -> Chain:
        """Returns all the stages. A single output is the second class's score, and the first class gets 0."""
        return Chain([*self.stages, Affine(torch.tensor([[0.0], [1.0]]))] if is_single else self.stages)


def _floats(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
