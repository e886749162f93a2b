"""The stages of a file's network in int8, which keep its own weights, levels and rounding."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from ecc.convert.checking import Unconvertible
from ecc.convert.files import rounding
from ecc.convert.files.network import Clamp, Curve, Levels, Refused, Weights
from ecc.convert.files.rounding import BYTE, Bytes
from ecc.stages import Activation, Affine, Chain, Conv, Parallel, Pool, Select, Stage
from ecc.stages.integer import Dequantise, IntAdd, IntPool, IntProducts, Lookup, Quantise

Finishing = Callable[[Bytes], Stage]
NO_CLAMP = Clamp(-np.inf, np.inf)
IN_FLOATS = "in floats, within a network of integers"


class Integers:
    """A path through the network, as its stages so far.

    A layer is written only once the levels of its result are known. Until then it is `unfinished`.
    """

    def __init__(self, levels: Levels | None = None) -> None:
        self.stages: list[Stage] = []
        self.levels = levels  # of the row's bytes. There are none while it is still the model's input
        self.unfinished: Finishing | None = None
        self.bounds = NO_CLAMP  # of the unfinished layer's result
        # The network's input so far is the model's, times this gain and plus this shift.
        self.input_gain: np.ndarray | float = 1.0
        self.input_shift: np.ndarray | float = 0.0

    def _finished(self, keeps_order: bool = False) -> Levels:
        """Returns the row's levels. A clamp that is still due can wait only for a stage that `keeps_order`."""
        if self.unfinished or self.levels is None or not (keeps_order or self.bounds == NO_CLAMP):
            raise Refused(IN_FLOATS)
        return self.levels

    def fork(self) -> "Integers":
        return Integers(self._finished())

    def append(self, stage: Stage) -> None:
        self._finished(keeps_order=True)
        self.stages.append(stage)

    def round_to(self, levels: Levels, size: int) -> None:
        out = Bytes.within(levels, self.bounds)
        if self.levels is None:
            self.stages.append(self._quantiser(levels, size))
        elif self.unfinished:
            self.stages.append(self.unfinished(out))
        elif levels != self.levels or (out.low, out.high) != (0, BYTE):
            self.stages.append(rounding.scaled(self.levels, np.ones(size), np.zeros(size), out))
        self.levels = levels
        self.unfinished = None
        self.bounds = NO_CLAMP

    def _quantiser(self, levels: Levels, size: int) -> Quantise:
        """Returns the stage from the model's input to the network's, with one scale if all values share it."""
        gain = np.broadcast_to(self.input_gain, size)
        scale = levels.scale / gain
        offset = (-levels.zero * levels.scale - self.input_shift) / gain
        kept = 1 if (scale == scale[0]).all() and (offset == offset[0]).all() else size
        return Quantise(torch.tensor(scale[:kept]), torch.tensor(offset[:kept]), 0, BYTE)

    def convolve(self, geometry: Conv, weights: Weights) -> None:
        self._sum_products(lambda codes: geometry.replace(weight=codes, background=self._finished().zero), weights)

    def multiply(self, weights: Weights) -> None:
        self._sum_products(Affine, weights)

    def _sum_products(self, layer_of: Callable[[torch.Tensor], Conv | Affine], weights: Weights) -> None:
        levels = self._finished()
        if weights.scales is None:
            raise Refused(IN_FLOATS)
        if weights.values.min() < -128 or weights.values.max() > 127:
            raise Refused("with weights that are no int8 about zero")
        layer = layer_of(torch.tensor(weights.values, dtype=torch.int8))
        size = int(np.prod(layer.output_shape([])))
        self.unfinished = lambda out: IntProducts(layer, 8, rounding.of_products(levels, weights, size, out))

    def pool(self, pool: Pool, ties_leave: int | None) -> None:
        if pool.function == "max":
            self.append(IntPool(pool))
        else:
            levels = self._finished()
            self.unfinished = lambda out: IntPool(pool, rounding.of_means(levels, pool, ties_leave, out))

    def clamp(self, clamp: Clamp, size: int) -> None:
        if self.levels is None:
            raise Refused(IN_FLOATS)
        self.bounds = Clamp(max(clamp.low, self.bounds.low), min(clamp.high, self.bounds.high))

    def bend(self, curve: Curve, size: int) -> None:
        levels = self._finished()
        values = Activation(curve.function, size, curve.amount)((torch.arange(BYTE + 1) - levels.zero) * levels.scale)
        self.unfinished = lambda out: Lookup(torch.tensor(out.nearest(values.numpy())), 0, size, curve.function)

    def scale(self, gain: np.ndarray, shift: np.ndarray) -> None:
        if self.levels is None:
            self.input_gain = self.input_gain * gain
            self.input_shift = self.input_shift * gain + shift
        else:
            levels = self._finished()
            self.unfinished = lambda out: rounding.scaled(levels, gain, shift, out)

    def add(self, branches: Sequence["Integers"], size: int) -> None:
        all_levels = [branch._finished() for branch in branches]
        paths: list[Stage] = [Chain(branch.stages) for branch in branches]

        def added(out: Bytes) -> Stage:
            gains, rescale = rounding.of_a_sum(all_levels, size, out)
            return IntAdd(paths, gains, size, rescale)

        self.unfinished = added

    def join(self, branches: Sequence["Integers"], sizes: list[int]) -> None:
        def joined(out: Bytes) -> Stage:
            for branch, size in zip(branches, sizes):
                branch.bounds = self.bounds
                branch.round_to(out.levels, size)
            return Parallel([Chain(branch.stages) for branch in branches], sum(sizes), side_by_side=True)

        self.unfinished = joined

    def scores(self, is_single: bool) -> Chain:
        """Returns all the stages. A single output is the second class's score, and the first class gets 0."""
        if self.unfinished or self.levels is None or self.bounds != NO_CLAMP:
            raise Unconvertible(f"ends {IN_FLOATS}, which ecc cannot convert")
        stages = list(self.stages)
        if is_single:
            as_two = rounding.scaled(
                self.levels, np.array([0.0, 1.0]), np.zeros(2), Bytes.within(self.levels, NO_CLAMP)
            )
            stages += [Select(torch.tensor([0, 0])), as_two]
        return Chain([*stages, Dequantise(self.levels.scale, BYTE)])
