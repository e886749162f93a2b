"""The layers of a convolutional net, on images or along time. Each convolution is batch-normalised while it trains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from ecc.convert.layers import Residual
from ecc.learners.descent import random_weight
from ecc.stages import Activation, Conv, Conv1d, Pad1d

TAPS = 3  # along each axis, of every filter but the first
FIRST_BANDS = 5  # under a filter of the first layer over bands and time
LAST_GAIN = 0.2  # with which a residual block's last normalisation starts, so that a deep net starts as a shallow one


@dataclass
class Body:
    """The `layers` so far, and the `shape` of what they give: planes × height × width, or channels × time."""

    shape: list[int]
    depthwise: bool
    generator: torch.Generator
    layers: list[nn.Module] = field(default_factory=list)

    @property
    def along_time(self) -> bool:
        return len(self.shape) == 2

    def grow(self, sizes: Sequence[tuple[int, int, int]], first: int, background: float = 0.0) -> None:
        """Adds a layer for each of the `sizes`: its planes, its stride, and the residual blocks that follow it."""
        for number, (planes, stride, blocks) in enumerate(sizes):
            taps = TAPS if number else first
            if self.along_time:  # no filter skips readings, or outgrows its input
                taps = min(max(taps, stride), self.shape[1])
            if number:
                self._filter(planes, taps, stride)
            else:
                self._convolve(planes, self.shape[0], taps, stride, background)
            self._rectify()
            for _ in range(blocks):
                self._add_residual_block()

    def filter_bands(self, planes: Sequence[int]) -> None:
        """Adds for each of the `planes` a layer over both bands and time, which halves the bands.

        Its filters find a pattern at any pitch. Each band of each last plane is then a channel.
        """
        shape = [1, *self.shape]
        for number, count in enumerate(planes):
            height = TAPS if number else FIRST_BANDS
            filters = random_weight(self.generator, count, shape[0], height, min(TAPS, shape[2]))
            conv = Conv(filters, None, shape, [2, 1], [height // 2, 0, height // 2, 0])
            shape = conv.out_shape
            self.layers += [conv, nn.BatchNorm2d(count), Activation("relu", math.prod(shape))]
        self.shape = [shape[0] * shape[1], shape[2]]

    def _add_residual_block(self) -> None:
        """Adds two filterings that keep the shape, and whose result is added to their input."""
        inner = Body(self.shape, self.depthwise, self.generator)
        inner._filter_in_place()
        inner._rectify()
        inner._filter_in_place()
        last = inner.layers[-1]
        assert isinstance(last.weight, Tensor)
        nn.init.constant_(last.weight, LAST_GAIN)
        self.layers.append(Residual(inner.layers, math.prod(self.shape)))
        self._rectify()

    def _filter_in_place(self) -> None:
        if self.along_time:
            padding = Pad1d(torch.zeros(self.shape[0]), self.shape, TAPS // 2, TAPS // 2)
            self.layers.append(padding)
            self.shape = padding.out_shape
        self._filter(self.shape[0], TAPS, 1)

    def _filter(self, planes: int, taps: int, stride: int) -> None:
        """Adds a convolution or, if `depthwise`, one of each plane alone and then one that mixes the planes."""
        if self.depthwise:
            self._convolve(self.shape[0], 1, taps, stride, apart=True)
            self._rectify()
            taps = stride = 1
        self._convolve(planes, self.shape[0], taps, stride)

    def _convolve(
        self, planes: int, reads: int, taps: int, stride: int, background: float = 0.0, apart: bool = False
    ) -> None:
        conv: Conv | Conv1d
        if self.along_time:
            conv = Conv1d(random_weight(self.generator, planes, reads, taps), None, self.shape, stride)
            self.layers += [conv, nn.BatchNorm1d(planes)]
        else:
            filters = random_weight(self.generator, planes, reads, taps, taps)
            wiring = torch.arange(planes)[:, None] if apart else None
            conv = Conv(filters, None, self.shape, stride, taps // 2, background, wiring)
            self.layers += [conv, nn.BatchNorm2d(planes)]
        self.shape = conv.out_shape

    def _rectify(self) -> None:
        self.layers.append(Activation("relu", math.prod(self.shape)))
