"""The shared-weight network of LeCun et al. (1989), "Backpropagation applied to handwritten zip code recognition"."""

import math
from dataclasses import dataclass

import torch

from ecc.cost import paper
from ecc.learners.base import Context, Rows
from ecc.learners.descent import Descent, Standardised, random_affine, random_weight, standardiser
from ecc.learners.networks import spaces
from ecc.learners.networks.banded import banded
from ecc.learners.networks.learners import background
from ecc.learners.traits import Traits
from ecc.stages import Activation, Affine, Chain, Conv, Stage
from ecc.stages.hardware import tuned_for_cpu

PLANES = 12  # in each convolution
READ = 8  # the planes of the first that each plane of the second reads
HIDDEN = 30


@dataclass(frozen=True, kw_only=True)
class LeNet(Descent):
    """Two layers of twelve 5×5 planes at stride 2, 30 units, and the outputs, with tanh throughout.

    Weights are shared within a plane, but each unit has its own bias. It is trained by cross-entropy before the
    last tanh.
    """

    traits = Traits(revision=2, space=spaces.lenet)
    epochs: float = 20
    batch: int = 256
    lr: float = 0.03
    weight_decay: float = 0.45
    smoothing: float = 0.05

    def fit(self, train: Rows, context: Context) -> Stage:
        shape = train.images("lenet")
        scale = standardiser(train, each=False)
        border = background(scale(train.sample(512)), shape)
        layers = untrained(shape, train.classes, border, context.generator())
        quick = banded(layers) if tuned_for_cpu(train.x) else layers
        self.descend(Standardised(scale, *quick), train, context, Chain(layers).ops().flops)

        # Shrinking the logits keeps the last tanh from rounding two of them to the same 1.0.
        last = layers.pop()
        assert isinstance(last, Affine) and last.bias is not None
        reach = float((last.weight.abs().sum(dim=1) + last.bias.abs()).max())
        layers += [Affine(last.weight / reach, last.bias / reach), Activation("tanh", train.classes)]

        units = [layer.size for layer in layers if isinstance(layer, Activation)]
        fan_ins = [layer.weight[0].numel() for layer in layers if isinstance(layer, Affine | Conv)]
        connections = sum(count * fan_in for count, fan_in in zip(units, fan_ins))
        context.note(flops_paper=paper.network(connections, sum(units)))
        return Chain([scale, *layers])


def untrained(shape: tuple[int, ...], classes: int, border: float, generator: torch.Generator) -> list[Stage]:
    """Returns the layers, with random weights, up to but not including the last tanh."""
    # The paper does not say which 8 planes each reads. Here, three groups of four read three overlapping runs.
    read = (torch.arange(PLANES)[:, None] // 4 * 4 + torch.arange(READ)) % PLANES
    first = Conv(random_weight(generator, PLANES, shape[0], 5, 5), None, shape, 2, 2, border)
    second = Conv(random_weight(generator, PLANES, READ, 5, 5), None, first.out_shape, 2, 2, -1.0, read)
    layers: list[Stage] = []
    for conv in (first, second):
        layers += [conv.replace(bias=torch.zeros(conv.out_shape)), Activation("tanh", math.prod(conv.out_shape))]
    hidden = random_affine(generator, math.prod(second.out_shape), HIDDEN)
    return [*layers, hidden, Activation("tanh", HIDDEN), random_affine(generator, HIDDEN, classes)]
