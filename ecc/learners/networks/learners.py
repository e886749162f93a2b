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
from ecc.learners.networks.stack import Untrained, dense_flops
from ecc.learners.networks.together import trained_layers
from ecc.learners.signals.convolutions import channel_standardiser, convolutions
from ecc.learners.signals.masking import Masking
from ecc.learners.traits import Traits
from ecc.stages import Activation, Affine, Chain, Conv, Pool, Pool1d, Scale, Stage


@dataclass(frozen=True, kw_only=True)
class _Network(Descent):
    """The settings that all networks have. `prune` is the share of dense weights that training takes away."""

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
        """Trains a small network as a stack, perhaps with others, and a large one by the plain loop."""
        network = self._stackable(layers, dropout, train, context)
        if network is None:
            return self._train(standardiser(train, each=True), layers, train, context)
        trained = iter(trained_layers(network, context))
        layers = [next(trained) if isinstance(layer, Affine) else layer for layer in layers]
        _, steps = self.plan(train, network.flops)
        self.conclude(list(nn.ModuleList(layers).parameters()), steps, context)
        return self._deployed(network.scale, layers)

    def _stackable(self, layers: list[nn.Module], dropout: float, train: Rows, context: Context) -> Untrained | None:
        """Returns the network as a stack takes it, or None if it is too large to gain from one."""
        dense = [layer for layer in layers if isinstance(layer, Affine)]
        flops = dense_flops(dense)
        batch, _ = self.plan(train, flops)
        if flops * batch >= SMALL_STEP:
            return None
        key = train.key, naming.cache_key(self), context.seed, context.weight_bits
        scale = standardiser(train, each=True)
        return Untrained(key, self, dense, scale, train, context.seed, context.weight_bits, dropout, self.prune)

    def _deployed(self, scale: Scale, layers: list[nn.Module]) -> Stage:
        stages = deployed(layers)
        return Chain([scale, *(compact(stages) if self.prune else stages)])


@dataclass(frozen=True)
class Logistic(_Network):
    """Multinomial logistic regression."""

    traits = Traits(space=spaces.logistic)

    def fit(self, train: Rows, context: Context) -> Stage:
        return self._train_dense(self._layers(train), 0, train, context)

    def for_stack(self, train: Rows, context: Context) -> Untrained | None:
        """Returns the network that `fit` would train, if it is small enough for `fit_many`."""
        return self._stackable(self._layers(train), 0, train, context)

    def _layers(self, train: Rows) -> list[nn.Module]:
        return [Affine(torch.zeros(train.classes, train.features), torch.zeros(train.classes))]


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
        layers = self._layers(train, context)
        if not self.prune:
            matrices = [layer.weight for layer in layers if isinstance(layer, Affine)]
            weights = sum(matrix.numel() for matrix in matrices)
            units = sum(map(len, matrices))
            context.note(flops_paper=paper.network(weights, units))
        return self._train_dense(layers, self.dropout, train, context)

    def for_stack(self, train: Rows, context: Context) -> Untrained | None:
        """Returns the network that `fit` would train, if it is small enough for `fit_many`."""
        return self._stackable(self._layers(train, context), self.dropout, train, context)

    def _layers(self, train: Rows, context: Context) -> list[nn.Module]:
        return _head(train.features, self.hidden, train.classes, self.dropout, context.generator())


@dataclass(frozen=True)
class ConvNet(_Network):
    """Convolutions with these `channels` and `strides`, each batch-normalised and rectified, then `hidden` units.

    The first is `first` pixels wide, the others 3. Images wider than `side` are pooled down to it first.
    With `depthwise`, each after the first filters every plane alone, and then mixes the planes pixel by pixel.
    On a signal they run along time, unpadded, and the `over_time` of each channel goes on to the hidden units: its
    maximum, its mean, or all of its steps. `masking` is how strongly each step of training alters its rows.
    """

    traits = Traits(headline=("channels",), space=spaces.convnet)
    channels: tuple[int, ...] = (8, 16)
    strides: int | tuple[int, ...] = 2
    first: int = 5
    hidden: int | tuple[int, ...] = 32
    side: int = 32
    dropout: float = 0.0
    depthwise: bool = False
    over_time: Literal["max", "mean", "all"] = "max"
    masking: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_head(self.hidden, self.dropout)
        at_least(1, channels=min(self.channels, default=0), strides=min(_sizes(self.strides), default=0))
        at_least(1, first=self.first, side=self.side)
        at_least(0, masking=self.masking)
        one_of("model.over_time", self.over_time, ("max", "mean", "all"))
        paired = isinstance(self.strides, int) or len(self.strides) == len(self.channels)
        require(paired, "model.strides must be one number, or one for each of model.channels.")

    def fit(self, train: Rows, context: Context) -> Stage:
        strides = [self.strides] * len(self.channels) if isinstance(self.strides, int) else self.strides
        fit = self._along_time if train.signal_shape else self._on_images
        return fit(list(zip(self.channels, strides)), train, context)

    def _along_time(self, sizes: list[tuple[int, int]], train: Rows, context: Context) -> Stage:
        assert train.signal_shape
        generator = context.generator()
        signal = context.schema.signal
        raw = signal is not None and signal.shape == train.signal_shape  # so its channels may differ in their units
        layers, shape = convolutions(train.signal_shape, sizes, self.first, self.depthwise, generator)
        if self.masking:
            layers.insert(0, Masking(train.signal_shape, self.masking))
        if self.over_time != "all":
            layers.append(Pool1d.over_time(shape, self.over_time))
            shape = shape[:1]
        layers += _head(math.prod(shape), self.hidden, train.classes, self.dropout, generator)
        return self._train(channel_standardiser(train, train.signal_shape, each=raw), layers, train, context)

    def _on_images(self, sizes: list[tuple[int, int]], train: Rows, context: Context) -> Stage:
        shape = list(train.images("convnet"))
        generator = context.generator()
        front = []
        tile = min(math.ceil(max(shape[1:]) / self.side), min(shape[1:]))
        if tile > 1:
            pool = Pool(shape, tile)
            front.append(pool)
            shape = pool.out_shape
            train = train.through(pool, ("pool", tile))
        scale = standardiser(train, each=False)
        layers: list[nn.Module] = []
        for planes, stride in sizes:
            size = 3 if layers else self.first
            border = 0.0 if layers else background(scale(train.sample(512)), shape)
            if self.depthwise and layers:
                same_plane = torch.arange(shape[0])[:, None]
                filters = random_weight(generator, shape[0], 1, size, size)
                apart = Conv(filters, None, shape, stride, 1, planes=same_plane)
                layers += [apart, nn.BatchNorm2d(shape[0]), Activation("relu", math.prod(apart.out_shape))]
                shape = apart.out_shape
                size = stride = 1  # the next convolution only mixes the planes
            conv = Conv(random_weight(generator, planes, shape[0], size, size), None, shape, stride, size // 2, border)
            shape = conv.out_shape
            layers += [conv, nn.BatchNorm2d(planes), Activation("relu", math.prod(shape))]
        layers += _head(math.prod(shape), self.hidden, train.classes, self.dropout, generator)
        return Chain([*front, self._train(scale, layers, train, context)])


def background(x: Tensor, shape: Iterable[int]) -> float:
    """Returns the usual value at the images' borders."""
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
        if dropout:
            layers.append(nn.Dropout(dropout))
        inputs = units
    return [*layers, random_affine(generator, inputs, classes)]
