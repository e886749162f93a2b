"""Logistic regression, multilayer perceptrons and small convolutional nets."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from ecc.convert.layers import deployed
from ecc.cost import Ops, paper
from ecc.errors import at_least, one_of, require
from ecc.learners import naming
from ecc.learners.base import Context, Rows
from ecc.learners.descent import SMALL_STEP, WORK, Descent, Standardised, random_affine, standardiser
from ecc.learners.networks import spaces
from ecc.learners.networks.altering import Cropping, Warping
from ecc.learners.networks.blocks import Body
from ecc.learners.networks.pruning import Pruner, compact
from ecc.learners.networks.stack import Untrained, dense_flops
from ecc.learners.networks.together import trained_layers
from ecc.learners.optimisers import AdamW, Muon
from ecc.learners.signals.masking import Masking
from ecc.learners.signals.noise import Noise
from ecc.learners.traits import Traits
from ecc.stages import Activation, Affine, Chain, Pool, Pool1d, Scale, Stage


@dataclass(frozen=True, kw_only=True)
class _Network(Descent):
    """The settings that all networks have. `prune` is the share of dense weights that training takes away."""

    prune: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.prune < 1, f"model.prune={self.prune} must be a share from 0 to below 1.")

    def _train(self, scale: Scale, layers: list[nn.Module], train: Rows, context: Context) -> Stage:
        flops = sum((layer.ops() for layer in nn.ModuleList(layers).modules() if isinstance(layer, Stage)), Ops()).flops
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
    So many residual `blocks` follow each. The `over_image` of each plane goes on to the hidden units: its maximum, its
    mean, or all of its pixels. Each step of training moves its images by up to the share `crops` of a side, and with
    `flips` mirrors half of them. It also `warps` that share of them.

    On a signal they run along time, padded only within blocks, and `over_time` says what is kept of each channel.
    `masking` is how strongly each step of training alters its rows. Where those are decibels, as `LogMel` gives, it
    adds `noise` to that share of them. Convolutions over both bands and time, with these `planes`, may come first.

    With `muon`, the filters that mix planes are trained by that rule and not by AdamW, and learn more in each epoch.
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
    blocks: int | tuple[int, ...] = 0
    over_image: Literal["max", "mean", "all"] = "all"
    crops: float = 0.0
    flips: bool = False
    max_flops: float = WORK
    muon: bool = False
    noise: float = 0.0
    planes: tuple[int, ...] = ()
    warps: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_head(self.hidden, self.dropout)
        at_least(1, channels=min(self.channels, default=0), strides=min(_sizes(self.strides), default=0))
        at_least(1, planes=min(self.planes, default=1), first=self.first, side=self.side, max_flops=self.max_flops)
        at_least(0, masking=self.masking, blocks=min(_sizes(self.blocks), default=0))
        require(0 <= self.crops <= 0.5, f"model.crops={self.crops} must be a share of a side, from 0 to 0.5.")
        for name, share in {"noise": self.noise, "warps": self.warps}.items():
            require(0 <= share <= 1, f"model.{name}={share} must be a share of the rows, from 0 to 1.")
        one_of("model.over_image", self.over_image, ("max", "mean", "all"))
        one_of("model.over_time", self.over_time, ("max", "mean", "all"))
        for name, each in {"strides": self.strides, "blocks": self.blocks}.items():
            paired = isinstance(each, int) or len(each) == len(self.channels)
            require(paired, f"model.{name} must be one number, or one for each of model.channels.")

    def fit(self, train: Rows, context: Context) -> Stage:
        return self._along_time(train, context) if train.signal_shape else self._on_images(train, context)

    @property
    def most_flops(self) -> float:
        return self.max_flops

    def optimisers(self, decaying: list[Tensor], others: list[Tensor]) -> list[AdamW | Muon]:
        def mixes_planes(weight: Tensor) -> bool:
            return self.muon and weight.dim() > 2 and weight.shape[1] > 1

        rest = [weight for weight in decaying if not mixes_planes(weight)]
        return [Muon(list(filter(mixes_planes, decaying)), self.weight_decay), *super().optimisers(rest, others)]

    @property
    def _layer_sizes(self) -> list[tuple[int, int, int]]:
        count = len(self.channels)
        strides, blocks = ((each,) * count if isinstance(each, int) else each for each in (self.strides, self.blocks))
        return list(zip(self.channels, strides, blocks))

    def _along_time(self, train: Rows, context: Context) -> Stage:
        assert train.signal_shape
        signal = context.schema.signal
        raw = signal is not None and signal.shape == train.signal_shape  # so its channels may differ in their units
        body = Body(list(train.signal_shape), self.depthwise, context.generator())
        require(not (raw and (self.noise or self.planes)), "model.noise and model.planes need features=logmel.")
        if self.planes:
            body.filter_bands(self.planes)
            scale = standardiser(train, each=False)
        else:
            scale = _channel_standardiser(train, train.signal_shape, each=raw)
        body.grow(self._layer_sizes, self.first)
        altering: list[nn.Module] = [Noise(train.signal_shape, self.noise, scale)] if self.noise else []
        altering += [Masking(train.signal_shape, self.masking)] if self.masking else []
        pooling = [] if self.over_time == "all" else [Pool1d.over_time(body.shape, self.over_time)]
        layers = [*altering, *body.layers, *pooling, *self._head_after(body, pooled=bool(pooling), train=train)]
        return self._train(scale, layers, train, context)

    def _on_images(self, train: Rows, context: Context) -> Stage:
        shape = list(train.images("convnet"))
        front = []
        tile = min(math.ceil(max(shape[1:]) / self.side), min(shape[1:]))
        if tile > 1:
            pool = Pool(shape, tile)
            front.append(pool)
            shape = pool.out_shape
            train = train.through(pool, ("pool", tile))
        scale = standardiser(train, each=False)
        body = Body(shape, self.depthwise, context.generator())
        body.grow(self._layer_sizes, self.first, background(scale(train.sample(512)), shape))
        altering: list[nn.Module] = [Warping(shape, self.warps)] if self.warps else []
        altering += [Cropping(shape, self.crops, self.flips)] if self.crops or self.flips else []
        pooling = [] if self.over_image == "all" else [Pool.whole(body.shape, self.over_image)]
        layers = [*altering, *body.layers, *pooling, *self._head_after(body, pooled=bool(pooling), train=train)]
        return Chain([*front, self._train(scale, layers, train, context)])

    def _head_after(self, body: Body, pooled: bool, train: Rows) -> list[nn.Module]:
        inputs = body.shape[0] if pooled else math.prod(body.shape)
        return _head(inputs, self.hidden, train.classes, self.dropout, body.generator)


def _channel_standardiser(train: Rows, shape: Sequence[int], each: bool) -> Scale:
    """Returns a stage that centres every channel, and divides `each` by its own deviation, or all by one."""
    sample = train.sample(1024).view(-1, *shape).double()
    mean = sample.mean(dim=(0, 2))
    variance = sample.var(dim=(0, 2), correction=0)
    variance = variance if each else variance.mean().expand(shape[0])
    gain = torch.where(variance > 0, variance.rsqrt(), 1)
    return Scale(gain.repeat_interleave(shape[1]), (-mean * gain).repeat_interleave(shape[1]))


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
