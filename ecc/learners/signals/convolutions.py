"""The layers of a convolutional net along time."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import nn

from ecc.learners.base import Rows
from ecc.learners.descent import random_weight
from ecc.stages import Activation, Conv1d, Scale


def channel_standardiser(train: Rows, shape: Sequence[int], each: bool) -> Scale:
    """Returns a stage that centres every channel, and divides `each` by its own deviation, or all by one."""
    sample = train.sample(1024).view(-1, *shape).double()
    mean = sample.mean(dim=(0, 2))
    variance = sample.var(dim=(0, 2), correction=0)
    variance = variance if each else variance.mean().expand(shape[0])
    gain = torch.where(variance > 0, variance.rsqrt(), 1)
    return Scale(gain.repeat_interleave(shape[1]), (-mean * gain).repeat_interleave(shape[1]))


def convolutions(
    shape: Sequence[int], sizes: Iterable[tuple[int, int]], first: int, depthwise: bool, generator: torch.Generator
) -> tuple[list[nn.Module], list[int]]:
    """Returns layers for `sizes` of channels and stride, and their output's shape. No filter outgrows its input."""
    layers: list[nn.Module] = []
    for channels, stride in sizes:
        taps = min(max(3 if layers else first, stride), shape[1])
        filters = [((channels, shape[0], taps), stride)]
        if depthwise and layers:
            filters = [((shape[0], 1, taps), stride), ((channels, shape[0], 1), 1)]
        for weight_shape, step in filters:
            conv = Conv1d(random_weight(generator, *weight_shape), None, shape, step)
            shape = conv.out_shape
            layers += [conv, nn.BatchNorm1d(shape[0]), Activation("relu", math.prod(shape))]
    return layers, list(shape)
