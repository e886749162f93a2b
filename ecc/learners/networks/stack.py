"""Small dense networks, trained as one batched model, since each alone would spend its time on starting operations.

They may differ in seed, rows, widths, learning rate, decay, dropout and pruning. Narrower ones are padded with units
whose weights are zero and stay so. Each takes the steps that `Descent.descend` would take, up to rounding.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ecc.learners.base import Rows
from ecc.learners.descent import AdamW, Descent, batches, cross_entropy_backward, steps_taken
from ecc.learners.networks.pruning import Pruner
from ecc.learners.rounded_weights import RoundedWeights
from ecc.learners.shared import Progress
from ecc.stages import Affine, Scale
from ecc.stages.hardware import one_thread

LANES = 16  # widths fill whole vector registers, so that a network rounds alike in any place of any stack
MASKS_AT_ONCE = 16  # steps whose dropout masks go to the device together


@dataclass(frozen=True, eq=False)
class Untrained:
    """`layers`, with rectifiers between them, and all that their training depends on."""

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
        return sum(2 * layer.weight.numel() for layer in self.layers)

    @property
    def kind(self) -> Hashable:
        """Equal for those that can share a stack."""
        train, plan = self.train, self.settings.plan(self.train, self.flops)
        return plan, train.x.shape, train.x.device, train.classes, len(self.layers), self.weight_bits


def train_stack(networks: Sequence[Untrained], progress: Progress) -> list[list[Affine]]:
    """Each network's trained layers. They must be of one `kind`."""
    first, device = networks[0], networks[0].train.x.device
    batch, steps = first.settings.plan(first.train, first.flops)
    stack, (x, targets, starts) = _Stack(networks).requires_grad_(), _rows(networks)
    optimiser, rounded = _StackedAdamW(stack, networks), RoundedWeights(stack, first.weight_bits)
    pruners = [Pruner([weight for weight, _ in stack.own(i)], net.prune) for i, net in enumerate(networks) if net.prune]
    draws = zip(
        batches(len(first.train), batch, [net.seed for net in networks], device), _masks(networks, stack, batch)
    )
    with torch.enable_grad(), one_thread(len(networks) == 1):
        for (done, rate), (rows, masks) in zip(steps_taken(steps, progress), draws):
            rows = (rows + starts).flatten()
            with rounded.in_place(done):
                logits = stack(x.index_select(0, rows).view(len(networks), batch, -1).mT, masks)
                wanted = targets.index_select(0, rows).view(len(networks), batch, -1).mT
                cross_entropy_backward(logits, wanted, batch)
            optimiser.step(rate)
            for pruner in pruners:
                pruner(done)
    return [[Affine(weight.clone(), bias.clone()) for weight, bias in stack.own(i)] for i in range(len(networks))]


class _Stack(nn.Module):
    """A layer holds all networks' units, one network after another. Values are networks × units × batch."""

    def __init__(self, networks: Sequence[Untrained]) -> None:
        super().__init__()
        self.count, self.shapes = len(networks), [[own.weight.shape for own in net.layers] for net in networks]
        self.widths = [-(-max(rows for rows, _ in shapes) // LANES) * LANES for shapes in zip(*self.shapes)]
        sizes = zip(self.widths, [networks[0].train.features, *self.widths])
        joined = [_joined(layers, *size) for layers, size in zip(zip(*(net.layers for net in networks)), sizes)]
        # All parameters are views of `values`, so that one operation moves them all.
        self.values = torch.cat([part.flatten() for layer in joined for part in layer]).to(networks[0].train.x.device)
        parts = _views(self.values, [part for layer in joined for part in layer])
        self.layers = [Affine(weight, bias) for weight, bias in zip(parts[::2], parts[1::2])]
        self.registered = nn.ModuleList(self.layers)

    def forward(self, x: Tensor, masks: Sequence[Tensor]) -> Tensor:
        for depth, layer in enumerate(self.layers):
            if depth:
                x = x.relu_() * masks[depth - 1] if masks else x.relu_()
            assert layer.bias is not None
            x = torch.baddbmm(layer.bias.view(self.count, -1, 1), layer.weight.view(self.count, -1, x.shape[1]), x)
        return x[:, : self.shapes[0][-1][0]]

    def own(self, place: int) -> list[tuple[Tensor, Tensor]]:
        """Views of one network's weights and biases."""
        parts = [own.detach().chunk(self.count)[place] for own in self.parameters()]
        layers = zip(parts[::2], parts[1::2], self.shapes[place])
        return [(weight[:rows, :inputs], bias[:rows]) for weight, bias, (rows, inputs) in layers]


def _joined(layers: Sequence[Affine], outputs: int, inputs: int) -> tuple[Tensor, Tensor]:
    weights = [F.pad(own.weight, (0, inputs - own.weight.shape[1], 0, outputs - len(own.weight))) for own in layers]
    return torch.cat(weights), torch.zeros(len(layers) * outputs)


def _views(flat: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    return [part.view(own.shape) for part, own in zip(flat.split([own.numel() for own in like]), like)]


class _StackedAdamW:
    """torch's AdamW has one rate for a tensor. So it finds the directions, and each network goes its own way along."""

    def __init__(self, stack: _Stack, networks: Sequence[Untrained]) -> None:
        self.parameters, self.values = list(stack.parameters()), stack.values
        self.direction, sizes = torch.zeros_like(self.values), [own.numel() for own in self.parameters]
        self.directions = _views(self.direction, self.parameters)
        self.adam = AdamW(self.directions, 1.0)  # at a rate of 1, this decay wipes out the last direction
        each = torch.tensor([[net.settings.lr, net.settings.lr * net.settings.weight_decay] for net in networks]).T
        parts = [each.repeat_interleave(size // len(networks), dim=1) for size in sizes]
        for part in parts[1::2]:  # biases do not decay
            part[1] = 0
        self.factors = torch.cat(parts, dim=1).to(self.values.device)
        self.own_factors, (self.rates, self.decays) = self.factors.split(sizes, dim=1), self.factors

    def step(self, rate: float) -> None:
        for own, direction, factors in zip(self.parameters, self.directions, self.own_factors):
            if own.grad is None:
                factors.zero_()
            direction.grad, own.grad = own.grad, None
        self.adam.step(1.0)
        self.values.addcmul_(self.values, self.decays, value=-rate).addcmul_(self.direction, self.rates, value=rate)


def _rows(networks: Sequence[Untrained]) -> tuple[Tensor, Tensor, Tensor]:
    """Each distinct set of scaled rows, their wanted probabilities, and where each network's begin."""
    keys = [(net.train.key, net.settings.smoothing) for net in networks]
    distinct = dict(zip(keys, networks))
    rows = networks[0].train.x
    x = rows.new_empty(len(distinct) * len(rows), rows.shape[1])
    for net, place in zip(distinct.values(), x.split(len(rows))):
        net.scale.map(net.train.x, out=place)
    targets = torch.cat([net.settings.targets(net.train) for net in distinct.values()])
    starts = [[list(distinct).index(key) * len(networks[0].train)] for key in keys]
    return x, targets, torch.tensor(starts, device=x.device)


def _masks(networks: Sequence[Untrained], stack: _Stack, batch: int) -> Iterator[Sequence[Tensor]]:
    """For each step, every hidden layer's dropout factors; or none. They are drawn on the host, each from its seed."""
    dropping = [(i, net, torch.Generator().manual_seed(net.seed)) for i, net in enumerate(networks) if net.dropout]
    while not dropping or len(stack.layers) == 1:
        yield ()
    while True:
        masks = [torch.ones(MASKS_AT_ONCE, len(networks), batch, width) for width in stack.widths[:-1]]
        for place, net, generator in dropping:
            own = [mask[:, place, :, : len(layer.weight)] for mask, layer in zip(masks, net.layers)]
            for step in zip(*own):
                for mask in step:
                    mask.bernoulli_(1 - net.dropout, generator=generator).div_(1 - net.dropout)
        yield from zip(*(mask.to(net.train.x.device).mT for mask in masks))
