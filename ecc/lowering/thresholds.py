"""Moving the thresholds of trees that read the model's own input onto its levels, and back."""

import math

import torch
from torch import Tensor

from ecc.stages.elementwise import BLANK
from ecc.stages.integer import Quantise
from ecc.stages.nodes import Nodes

COLUMN = 2**33  # room in a sorting key for the values of one column
BEYOND_ALL = 3e38  # a threshold past this only parts the blanks from all values
MOST_VALUES = 2**18  # that are sorted


def on_levels(nodes: Nodes, inputs: Quantise, x: Tensor) -> Nodes:
    """Gives float `nodes` whole thresholds. `x` is a sample of raw rows. Categories go in as their codes."""
    levels = threshold_levels(nodes.threshold, nodes.feature, inputs, x)
    return nodes.replace(threshold=torch.where(nodes.numeric, levels, nodes.threshold.long()))


def in_values(nodes: Nodes, inputs: Quantise) -> Nodes:
    """Gives integer `nodes` float thresholds, half way between the values of the levels on either side."""
    coding = inputs.of_columns(nodes.feature)
    levels = nodes.threshold[None]
    between = (coding.values(levels) / 2 + coding.values(levels + 1) / 2)[0]
    between = torch.where(nodes.threshold < inputs.low, -torch.inf, between)
    between = torch.where(nodes.threshold >= inputs.high, torch.inf, between)
    return nodes.replace(threshold=torch.where(nodes.numeric, between, nodes.threshold.float()))


def threshold_levels(thresholds: Tensor, columns: Tensor, inputs: Quantise, x: Tensor) -> Tensor:
    """Gives the highest level that goes left at each threshold.

    The level in which a threshold lies goes to the side that most of its values in `x` go to. Where those don't tell,
    it goes with its own middle.
    """
    if not len(thresholds):
        return thresholds.long()
    coding = inputs.of_columns(columns)
    levels = coding(thresholds[None])
    left, right = _values_on_each_side(thresholds, levels[0], columns, inputs, x)
    goes_right = torch.where(left == right, coding.values(levels)[0] > thresholds, right > left)
    return levels[0] - goes_right.long()


def _values_on_each_side(
    thresholds: Tensor, levels: Tensor, columns: Tensor, inputs: Quantise, x: Tensor
) -> tuple[Tensor, Tensor]:
    """Counts the values that share each threshold's level: those up to the threshold, and those above it."""
    read = columns.unique()
    values = x[:: math.ceil(len(x) * len(read) / MOST_VALUES)][:, read]
    value_levels = inputs.of_columns(read)(values)
    known = value_levels != BLANK
    by_value, order = (COLUMN * read + _rank(values))[known].sort()
    by_level = (COLUMN * read + value_levels)[known][order]
    first = torch.searchsorted(by_level, COLUMN * columns + levels)
    cut = torch.searchsorted(by_value, COLUMN * columns + _rank(thresholds), right=True)
    end = torch.searchsorted(by_level, COLUMN * columns + levels, right=True)
    return cut - first, end - cut


def _rank(values: Tensor) -> Tensor:
    """Gives integers that are in the same order as these float32 values."""
    return values.abs().view(torch.int32).long() * torch.where(values < 0, -1, 1)
