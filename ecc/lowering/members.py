"""Integer members on the input of their cascade or ensemble, which may have other levels than each had alone."""

import torch
from torch import Tensor

from ecc.lowering.thresholds import in_values, on_levels
from ecc.stages import Chain, Stage
from ecc.stages.combine import Combination
from ecc.stages.elementwise import MarkBlanks
from ecc.stages.integer import Expand, Quantise
from ecc.stages.trees import Walker


def on_input(stages: list[Stage], before: Quantise, after: Quantise, even: Quantise, x: Tensor) -> list[Stage]:
    """Makes `stages`, which took the levels of `before`, take those of `after`. `x` is a sample of raw rows.

    All stages but trees compute on the levels of `even`.
    """
    if not after.differs_from(before).any():
        return stages
    match stages:
        case [MarkBlanks() as marking, *rest]:
            return [marks_on_levels(marking, after), *on_input(rest, before, after, even, x)]
        case [Walker() as trees, *rest]:
            moved = on_levels(in_values(trees.nodes, before), after, x).threshold
            thresholds = torch.where(after.differs_from(before)[trees.nodes.feature], moved, trees.nodes.threshold)
            return [trees.replace(nodes=trees.nodes.replace(threshold=thresholds)), *rest]
        case [Combination() as whole, *rest]:
            members = [Chain(on_input(member, before, after, even, x)) for member in whole.member_stages()]
            return [whole.replace(members=members), *rest]
        case [Expand(), *rest]:
            return on_input(rest, even, after, even, x)
    return [_expansion(after, even), *stages]


def marks_on_levels(stage: MarkBlanks, inputs: Quantise) -> MarkBlanks:
    """Returns the stage that finds the marker among the levels of `inputs`."""
    levels = inputs.of_columns(stage.columns)(torch.full((1, len(stage.columns)), stage.marker))
    return stage.replace(levels=levels[0])


def _expansion(inputs: Quantise, even: Quantise) -> Expand:
    """Returns the stage from the levels of `inputs` to those of `even`. Their scales differ by powers of two."""
    assert inputs.bits is not None
    shift = (even.scale.double() / inputs.scale).log2().round().long()
    offset = ((inputs.offset.double() - even.offset) / even.scale).round().long()
    return Expand(inputs.bits, shift, offset)
