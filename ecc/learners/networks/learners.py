"""Logistic regression, multilayer perceptrons and small convolutional nets."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from ecc.convert.layers import deployed
from ecc.cost import Ops, paper
from ecc.errors import at_least, one_of, require
from ecc.learners import naming
from ecc.learners.base import Context, Rows
from ecc.learners.descent import SMALL_STEP, Descent, Standardised, random_affine, random_weight, standardiser
from ecc.learners.networks import spaces
from ecc.learners.networks.pruning import Pruner, compact
from ecc.learners.networks.stack import Untrained
from ecc.learners.networks.together import trained
from ecc.learners.signals.convolutions import channel_standardiser, convolutions
from ecc.learners.traits import Traits
from ecc.stages import Activation, Affine, Chain, Conv, Pool, Pool1d, Scale, Stage


@dataclass(frozen=True, kw_only=True)
class _Network(Descent):
    """`prune` is the share of the dense layers' weights that training takes away."""

    prune: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.prune < 1, f"model.prune={self.prune} must be a share from 0 to below 1.")

    def _train(self, scale: Scale, layers: list[nn.Module], train: Rows, context: Context) -> Stage:
        flops = sum((layer.ops() for layer in layers if isinstance(layer, Stage)), Ops()).flops
        module = Standardised(scale, *layers).to(train.x.device)
        weights: list[Tensor] = [layer.weight for layer in layers if isinstance(layer, Affine)]
        self.descend(module, train, context, flops, after_step=Pruner(weights, self.prune) if self.prune else None)
        return self._deployed(scale, layers)

    def _train_dense(self, layers: list[nn.Module], dropout: float, train: Rows, context: Context) -> Stage:
        """A small network may be trained in a stack with others."""
        scale, dense = standardiser(train, each=True), [layer for layer in layers if isinstance(layer, Affine)]
        key = train.key, naming.cache_key(self), context.seed, context.weight_bits
        network = Untrained(key, self, dense, scale, train, context.seed, context.weight_bits, dropout, self.prune)
        batch, steps = self.plan(train, network.flops)
        if network.flops * batch >= SMALL_STEP:
            return self._train(scale, layers, train, context)
        ready = iter(trained(network, context))
        layers = [next(ready) if isinstance(layer, Affine) else layer for layer in layers]
        self.conclude(list(nn.ModuleList(layers).parameters()), steps, context)
        return self._deployed(scale, layers)

    def _deployed(self, scale: Scale, layers: list[nn.Module]) -> Stage:
        stages = deployed(layers)
        return Chain([scale, *(compact(stages) if self.prune else stages)])


@dataclass(frozen=True)
class Logistic(_Network):
    """Multinomial logistic regression."""

    traits = Traits(space=spaces.logistic)

    def fit(self, train: Rows, context: Context) -> Stage:
        layer = Affine(torch.zeros(train.classes, train.features), torch.zeros(train.classes))
        return self._train_dense([layer], 0, train, context)


@dataclass(frozen=True)
class MLP(_Network):
    """Layers of `hidden` rectified units."""

    traits = Traits(headline=("hidden",), space=spaces.mlp)
    hidden: int | tuple[int, ...] = 32
    dropout: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_head(self.hidden, self.dropout)

    def fit(self, train: Rows, context: Context) -> Stage:
        layers = _head(train.features, self.hidden, train.classes, self.dropout, context.generator())
        if not self.prune:
            matrices = [layer.weight for layer in layers if isinstance(layer, Affine)]
            context.note(flops_paper=paper.network(sum(w.numel() for w in matrices), sum(map(len, matrices))))
        return self._train_dense(layers, self.dropout, train, context)


@dataclass(frozen=True)
class ConvNet(_Network):
    """Convolutions with these `channels` and `strides`, each batch-normalised and rectified, then `hidden` units.

    The first is `first` pixels wide, the others 3. Images wider than `side` are pooled down to it first.
    With `depthwise`, each after the first filters every plane alone, and then mixes the planes pixel by pixel.
    On a signal they run along time, unpadded, and the `over_time` of each channel goes on to the hidden units.
    """

    traits = Traits(headline=("channels",), space=spaces.convnet)
    channels: tuple[int, ...] = (8, 16)
    strides: int | tuple[int, ...] = 2
    first: int = 5
    hidden: int | tuple[int, ...] = 32
    side: int = 32
    dropout: float = 0.0
    depthwise: bool = False
    over_time: Literal["max", "mean"] = "max"

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_head(self.hidden, self.dropout)
        at_least(1, channels=min(self.channels, default=0), strides=min(_sizes(self.strides), default=0))
        at_least(1, first=self.first, side=self.side)
        one_of("model.over_time", self.over_time, ("max", "mean"))
        paired = isinstance(self.strides, int) or len(self.strides) == len(self.channels)
        require(paired, "model.strides must be one number, or one for each of model.channels.")

    def fit(self, train: Rows, context: Context) -> Stage:
        strides = [self.strides] * len(self.channels) if isinstance(self.strides, int) else self.strides
        fit = self._along_time if train.signal_shape else self._on_images
        return fit(list(zip(self.channels, strides)), train, context)

    def _along_time(self, sizes: list[tuple[int, int]], train: Rows, context: Context) -> Stage:
        assert train.signal_shape
        generator, signal = context.generator(), context.schema.signal
        raw = signal is not None and signal.shape == train.signal_shape  # so its channels may differ in their units
        layers, shape = convolutions(train.signal_shape, sizes, self.first, self.depthwise, generator)
        layers += [Pool1d.over_time(shape, self.over_time)]
        layers += _head(shape[0], self.hidden, train.classes, self.dropout, generator)
        return self._train(channel_standardiser(train, train.signal_shape, each=raw), layers, train, context)

    def _on_images(self, sizes: list[tuple[int, int]], train: Rows, context: Context) -> Stage:
        shape, front, generator = list(train.images("convnet")), [], context.generator()
        if (tile := min(-(-max(shape[1:]) // self.side), min(shape[1:]))) > 1:
            front = [pool := Pool(shape, tile)]
            shape, train = pool.out_shape, train.through(pool, ("pool", tile))
        scale = standardiser(train, each=False)
        layers: list[nn.Module] = []
        for planes, stride in sizes:
            size, border = (3, 0.0) if layers else (self.first, background(scale(train.sample(512)), shape))
            if self.depthwise and layers:
                own = torch.arange(shape[0])[:, None]
                apart = Conv(random_weight(generator, shape[0], 1, size, size), None, shape, stride, 1, planes=own)
                layers += [apart, nn.BatchNorm2d(shape[0]), Activation("relu", math.prod(apart.out_shape))]
                shape, size, stride = apart.out_shape, 1, 1
            conv = Conv(random_weight(generator, planes, shape[0], size, size), None, shape, stride, size // 2, border)
            shape = conv.out_shape
            layers += [conv, nn.BatchNorm2d(planes), Activation("relu", math.prod(shape))]
        layers += _head(math.prod(shape), self.hidden, train.classes, self.dropout, generator)
        return Chain([*front, self._train(scale, layers, train, context)])


def background(x: Tensor, shape: Iterable[int]) -> float:
    """The usual value at the images' borders."""
    images = x.view(-1, *shape)
    edges = images[:, :, 0], images[:, :, -1], images[..., 0], images[..., -1]
    return float(torch.cat([edge.flatten() for edge in edges]).median())


def _sizes(sizes: int | tuple[int, ...]) -> tuple[int, ...]:
    return (sizes,) if isinstance(sizes, int) else tuple(sizes)


def _check_head(hidden: int | tuple[int, ...], dropout: float) -> None:
    at_least(1, hidden=min(_sizes(hidden), default=1))
    require(0 <= dropout < 1, f"model.dropout={dropout} must be a share from 0 to below 1.")


def _head(
    inputs: int, hidden: int | tuple[int, ...], classes: int, dropout: float, generator: torch.Generator
) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for units in _sizes(hidden):
        layers += [random_affine(generator, inputs, units), Activation("relu", units)]
        layers += [nn.Dropout(dropout)] if dropout else []
        inputs = units
    return [*layers, random_affine(generator, inputs, classes)]
