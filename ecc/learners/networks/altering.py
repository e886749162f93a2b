"""Altering images anew at each step of training, which takes no memory for copies."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ecc.learners.augment import warp


class Cropping(nn.Module):
    """While it trains, moves each image by up to a `share` of its sides and, with `flips`, mirrors half of them.

    The pixels at an edge fill the gap.
    """

    def __init__(self, shape: Sequence[int], share: float, flips: bool) -> None:
        super().__init__()
        self.planes, self.height, self.width = shape
        self.share = share
        self.flips = flips

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        down, across, mirrored = torch.rand(3, len(x), 1, device=x.device) * 2 - 1
        rows = self._moved(self.height, down)
        columns = self._moved(self.width, across)
        if self.flips:
            columns = torch.where(mirrored > 0, self.width - 1 - columns, columns)
        pixels = (rows[:, :, None] * self.width + columns[:, None, :]).view(len(x), 1, -1)
        return x.view(len(x), self.planes, -1).gather(2, pixels.expand(-1, self.planes, -1)).flatten(1)

    def _moved(self, side: int, draws: Tensor) -> Tensor:
        """Returns for each image the place that each of a side's pixels is taken from."""
        shifts = (draws * (round(self.share * side) + 0.49)).round().long()
        return (torch.arange(side, device=draws.device) + shifts).clamp(0, side - 1)


class Warping(nn.Module):
    """While it trains, warps a `share` of the images as `augment` does."""

    def __init__(self, shape: Sequence[int], share: float) -> None:
        super().__init__()
        self.shape = shape
        self.share = share

    def forward(self, x: Tensor) -> Tensor:
        count = round(self.share * len(x))  # the rows come in random order, so the first will do
        if not (self.training and count):
            return x
        warped = warp(x[:count].view(count, *self.shape), torch.default_generator)
        return torch.cat([warped.flatten(1), x[count:].flatten(1)])
