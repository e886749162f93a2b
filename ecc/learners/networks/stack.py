"""Small dense networks, trained as one batched model, since each alone would spend its time on starting operations.

They may differ in seed, rows, widths, learning rate, decay, dropout and pruning. Narrower ones are padded with units
whose weights are zero and stay so. Each takes the steps that `Descent.descend` would take, up to rounding.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ecc.learners.base import Rows
from ecc.learners.descent import Descent, batches, cross_entropy_backward, steps_taken
from ecc.learners.networks.pruning import Pruner
from ecc.learners.optimisers import AdamW
from ecc.learners.rounded_weights import RoundedWeights
from ecc.learners.shared import Progress
from ecc.stages import Affine, Scale
from ecc.stages.hardware import one_thread

LANES = 16  # widths fill whole vector registers, so that a network rounds alike in any place of any stack
MASKS_AT_ONCE = 16  # steps whose dropout masks go to the device together


@dataclass(frozen=True, eq=False)
class Untrained:
    """A network of dense `layers` with rectifiers between them, and all that its training depends on."""

    key: Hashable
    settings: Descent
    layers: list[Affine]
    scale: Scale
    train: Rows
    seed: int
    weight_bits: int | None
    dropout: float
    prune: float

    @property
    def flops(self) -> int:
        return dense_flops(self.layers)

    @property
    def kind(self) -> Hashable:
        """Returns a value that is equal for networks that can share a stack."""
        train = self.train
        plan = self.settings.plan(train, self.flops)
        return plan, train.x.shape, train.x.device, train.classes, len(self.layers), self.weight_bits


def dense_flops(layers: Sequence[Affine]) -> int:
    return sum(2 * layer.weight.numel() for layer in layers)


def train_stack(networks: Sequence[Untrained], progress: Progress) -> list[list[Affine]]:
    """Returns each network's trained layers. The networks must be of one `kind`."""
    first = networks[0]
    count = len(networks)
    batch, steps = first.settings.plan(first.train, first.flops)
    stack = _Stack(networks).requires_grad_()
    x, targets, starts = _rows(networks)
    optimiser = _StackedAdamW(stack, networks)
    rounded = RoundedWeights(stack, first.weight_bits)
    pruners = [
        Pruner([weight for weight, _ in stack.layers_of(place)], network.prune)
        for place, network in enumerate(networks)
        if network.prune
    ]
    draws = batches(len(first.train), batch, [network.seed for network in networks], x.device)
    with torch.enable_grad(), one_thread(count == 1):
        for (done, rate), rows, masks in zip(steps_taken(steps, progress), draws, _masks(networks, stack, batch)):
            rows = (rows + starts).flatten()
            with rounded.in_place(done):
                logits = stack(x.index_select(0, rows).view(count, batch, -1).mT, masks)
                wanted = targets.index_select(0, rows).view(count, batch, -1).mT
                cross_entropy_backward(logits, wanted, batch)
            optimiser.step(rate)
            for pruner in pruners:
                pruner(done)
    return [[Affine(weight.clone(), bias.clone()) for weight, bias in stack.layers_of(place)] for place in range(count)]


class _Stack(nn.Module):
    """The batched model. A layer holds all networks' units, one network after another.

    Its inputs and outputs are networks × units × batch.
    """

    def __init__(self, networks: Sequence[Untrained]) -> None:
        super().__init__()
        self.count = len(networks)
        self.shapes = [[layer.weight.shape for layer in network.layers] for network in networks]
        by_depth = list(zip(*(network.layers for network in networks)))
        most_units = [max(len(layer.weight) for layer in layers) for layers in by_depth]
        self.widths = [math.ceil(units / LANES) * LANES for units in most_units]
        inputs = [networks[0].train.features, *self.widths]
        joined = [part for sizes in zip(by_depth, self.widths, inputs) for part in _joined(*sizes)]
        # All parameters are views of `values`, so that one operation moves them all.
        self.values = torch.cat([part.flatten() for part in joined]).to(networks[0].train.x.device)
        parts = _views(self.values, joined)
        self.layers = [Affine(weight, bias) for weight, bias in zip(parts[::2], parts[1::2])]
        self.registered = nn.ModuleList(self.layers)

    def forward(self, x: Tensor, masks: Sequence[Tensor]) -> Tensor:
        for depth, layer in enumerate(self.layers):
            if depth:
                x = x.relu_() * masks[depth - 1] if masks else x.relu_()
            assert layer.bias is not None
            x = torch.baddbmm(layer.bias.view(self.count, -1, 1), layer.weight.view(self.count, -1, x.shape[1]), x)
        classes, _ = self.shapes[0][-1]
        return x[:, :classes]

    def layers_of(self, place: int) -> list[tuple[Tensor, Tensor]]:
        """Returns views of one network's weights and biases, without their padding."""
        parts = [parameter.detach().chunk(self.count)[place] for parameter in self.parameters()]
        layers = zip(parts[::2], parts[1::2], self.shapes[place])
        return [(weight[:units, :inputs], bias[:units]) for weight, bias, (units, inputs) in layers]


def _joined(layers: Sequence[Affine], outputs: int, inputs: int) -> tuple[Tensor, Tensor]:
    """Pads the layers to one size, and returns their weights one below another, with biases of zero."""
    weights = [layer.weight for layer in layers]
    padded = [F.pad(weight, (0, inputs - weight.shape[1], 0, outputs - len(weight))) for weight in weights]
    return torch.cat(padded), torch.zeros(len(layers) * outputs)


def _views(flat: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    pieces = flat.split([tensor.numel() for tensor in like])
    return [piece.view(tensor.shape) for piece, tensor in zip(pieces, like)]


class _StackedAdamW:
    """AdamW with a learning rate and a decay for each network.

    torch's has one rate for a whole tensor. So it only finds the directions, and we take the steps along them.
    """

    def __init__(self, stack: _Stack, networks: Sequence[Untrained]) -> None:
        self.parameters = list(stack.parameters())
        self.values = stack.values
        self.direction = torch.zeros_like(self.values)
        self.directions = _views(self.direction, self.parameters)
        self.adam = AdamW(self.directions, 1.0)  # at a rate of 1, this decay wipes out the last direction
        sizes = [parameter.numel() for parameter in self.parameters]
        settings = [network.settings for network in networks]
        by_network = torch.tensor([[descent.lr, descent.lr * descent.weight_decay] for descent in settings]).T
        by_value = [by_network.repeat_interleave(size // len(networks), dim=1) for size in sizes]
        for of_biases in by_value[1::2]:
            of_biases[1] = 0  # biases do not decay
        factors = torch.cat(by_value, dim=1).to(self.values.device)
        self.rates, self.decays = factors
        self.factors_by_parameter = factors.split(sizes, dim=1)

    def step(self, rate: float) -> None:
        for parameter, direction, factors in zip(self.parameters, self.directions, self.factors_by_parameter):
            if parameter.grad is None:
                factors.zero_()
            direction.grad = parameter.grad
            parameter.grad = None
        self.adam.step(1.0)
        self.values.addcmul_(self.values, self.decays, value=-rate).addcmul_(self.direction, self.rates, value=rate)


def _rows(networks: Sequence[Untrained]) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the distinct sets of scaled rows joined, their wanted probabilities, and where each network's begin."""
    keys = [(network.train.key, network.settings.smoothing) for network in networks]
    distinct = dict(zip(keys, networks))
    rows = networks[0].train.x
    x = rows.new_empty(len(distinct) * len(rows), rows.shape[1])
    for network, block in zip(distinct.values(), x.split(len(rows))):
        network.scale.map(network.train.x, out=block)
    targets = torch.cat([network.settings.targets(network.train) for network in distinct.values()])
    starts = [[list(distinct).index(key) * len(rows)] for key in keys]
    return x, targets, torch.tensor(starts, device=x.device)


def _masks(networks: Sequence[Untrained], stack: _Stack, batch: int) -> Iterator[Sequence[Tensor]]:
    """Yields every hidden layer's dropout factors for each step, or none if no network has dropout.

    They are drawn on the host, each network's from its seed.
    """
    dropping = [
        (place, network, torch.Generator().manual_seed(network.seed))
        for place, network in enumerate(networks)
        if network.dropout
    ]
    while not dropping or len(stack.layers) == 1:
        yield ()
    device = networks[0].train.x.device
    while True:
        masks = [torch.ones(MASKS_AT_ONCE, len(networks), batch, width) for width in stack.widths[:-1]]
        for place, network, generator in dropping:
            kept = 1 - network.dropout
            unpadded = [mask[:, place, :, : len(layer.weight)] for mask, layer in zip(masks, network.layers)]
            for step in zip(*unpadded):
                for mask in step:
                    mask.bernoulli_(kept, generator=generator).div_(kept)
        yield from zip(*(mask.to(device).mT for mask in masks))
