"""A convolution or a pooling, as the C that runs a row of pixels at a time sees it.

Each layer keeps a band: the few input rows that its window covers. A band is stored column by column, so the patch
under the window is one run of values, by column, row and plane.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ecc.exports.c.integer_products import kind_after
from ecc.exports.c.products import LANES, MOST_SUMS
from ecc.exports.c.writer import CType, Routine, Row
from ecc.stages import Conv, Pool, Stage
from ecc.stages.integer import IntPool, IntProducts

MOST_PIXELS = 8  # that are worked out at once


@dataclass(frozen=True)
class ImageLayer:
    """A stage, the convolution or pooling in it, and the routines that then change its outputs in place."""

    stage: Stage
    window: Conv | Pool
    kind: CType
    after: tuple[Routine, ...] = ()

    @classmethod
    def of(cls, stage: Stage, kind: CType) -> "ImageLayer | None":
        """Returns the stage as a layer that takes values of this type, or None if it is no convolution or pooling."""
        window = stage
        if isinstance(stage, IntProducts):
            window = stage.layer
        elif isinstance(stage, IntPool):
            window = stage.pool
        return cls(stage, window, kind) if isinstance(window, Conv | Pool) else None

    @property
    def size(self) -> int:
        return self.window.size if isinstance(self.window, Pool) else self.window.weight.shape[-1]

    @property
    def stride(self) -> int:
        return self.window.size if isinstance(self.window, Pool) else self.window.stride

    @property
    def padding(self) -> int:
        return 0 if isinstance(self.window, Pool) else self.window.padding

    @property
    def column(self) -> int:
        """Returns how many values a column of its band holds."""
        return self.size * self.window.shape[0]

    @property
    def pixels(self) -> int:
        """Returns how many of a row's pixels are worked out at once, so that float filters read each weight once."""
        if not isinstance(self.stage, Conv):
            return 1
        filters = len(self.stage.weight) // len(wiring(self.stage))
        sums_per_pixel = min(filters, LANES)
        width = self.stage.out_shape[2]
        divisors = [count for count in range(1, MOST_PIXELS + 1) if width % count == 0]
        return max(count for count in divisors if count * sums_per_pixel <= MOST_SUMS)

    @property
    def band(self) -> Row:
        return Row((self.window.shape[2] + 2 * self.padding) * self.column, self.kind)

    @property
    def row(self) -> Row:
        return Row(math.prod(self.window.shape), self.kind)

    @property
    def out(self) -> Row:
        kind = kind_after(self.stage.rescale) if isinstance(self.stage, IntProducts) else self.kind
        return Row(math.prod(self.window.out_shape), kind)

    def can_follow(self, other: "ImageLayer") -> bool:
        """Tells whether it asks for every row of the other layer, in order, so that the two can be fused."""
        return self.stride <= self.size and self.window.shape == other.window.out_shape


def wiring(conv: Conv) -> Tensor:
    """Returns the planes that each group of filters reads."""
    if conv.planes is None:
        return torch.arange(conv.shape[0])[None]
    _, runs = conv.planes.unique_consecutive(dim=0, return_counts=True)
    return conv.planes[:: math.gcd(*runs.tolist())]
