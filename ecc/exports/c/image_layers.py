"""A convolution or a pooling, as the C that runs a row of pixels at a time sees it.

Each layer keeps a band: the few input rows that its window covers. A band is stored column by column, so the patch
under the window is one run of values, by column, row and plane. So the band moves down a row if all its values move
back by a pixel's planes. One that `slides` moves its start forward instead, which takes room for a column of the image.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ecc.exports.c.products import LANES, MOST_SUMS
from ecc.exports.c.rescaling import kind_after
from ecc.exports.c.writer import CType, Routine, Row
from ecc.stages import Conv, Pool, Stage
from ecc.stages.base import WindowGeometry
from ecc.stages.integer import IntPool, IntProducts

MOST_PIXELS = 8  # that are worked out at once


@dataclass(frozen=True)
class ImageLayer:
    """A stage, the convolution or pooling in it, and the routines that then change its outputs in place."""

    stage: Stage
    window: Conv | Pool
    kind: CType
    slides: bool
    after: tuple[Routine, ...] = ()

    @classmethod
    def of(cls, stage: Stage, kind: CType, fast: bool) -> "ImageLayer | None":
        """Returns the stage as a layer that takes values of this type, or None if it is no convolution or pooling."""
        window = stage
        if isinstance(stage, IntProducts):
            window = stage.layer
        elif isinstance(stage, IntPool):
            window = stage.pool
        return cls(stage, window, kind, fast and kind != CType.FLOAT) if isinstance(window, Conv | Pool) else None

    @property
    def geometry(self) -> WindowGeometry:
        return self.window.window_geometry

    @property
    def height(self) -> int:
        """Returns how many rows its window covers."""
        return self.geometry.size[0]

    @property
    def down(self) -> int:
        """Returns by how many rows its window moves."""
        return self.geometry.stride[0]

    @property
    def taps(self) -> int:
        return math.prod(self.geometry.size)

    @property
    def patch_distance(self) -> int:
        """Returns how far apart in its band the patches of two neighbouring pixels begin."""
        return self.geometry.stride[1] * self.column

    @property
    def slide(self) -> int:
        """Returns how far its band's start moves from each output row to the next."""
        return self.down * self.window.shape[0] if self.slides and self.down < self.height else 0

    @property
    def padded_width(self) -> int:
        return self.geometry.before[1] + self.window.shape[2] + self.geometry.after[1]

    @property
    def column(self) -> int:
        """Returns how many values a column of its band holds."""
        return self.height * self.window.shape[0]

    @property
    def filters(self) -> Tensor:
        """Returns a convolution's weights as filters × the values of a patch, in its band's order."""
        assert isinstance(self.window, Conv)
        return self.window.weight.permute(0, 3, 2, 1).flatten(1)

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
        return Row(self.padded_width * self.column + (self.window.out_shape[1] - 1) * self.slide, self.kind)

    @property
    def row(self) -> Row:
        return Row(math.prod(self.window.shape), self.kind)

    @property
    def out(self) -> Row:
        kind = kind_after(self.stage.rescale) if isinstance(self.stage, IntProducts) else self.kind
        return Row(math.prod(self.window.out_shape), kind)

    def can_follow(self, other: "ImageLayer") -> bool:
        """Tells whether it asks for every row of the other layer, in order, so that the two can be fused."""
        return self.down <= self.height and self.window.shape == other.window.out_shape


def wiring(conv: Conv) -> Tensor:
    """Returns the planes that each group of filters reads."""
    if conv.planes is None:
        return torch.arange(conv.shape[0])[None]
    _, runs = conv.planes.unique_consecutive(dim=0, return_counts=True)
    return conv.planes[:: math.gcd(*runs.tolist())]
