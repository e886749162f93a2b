"""Training a narrow convolution as matrix products. With so few planes, torch's own takes several times as long.

An image row, with all its planes, is one vector. An output row is then one banded matrix times the few input rows that
it reads. The batch comes last, so those rows lie together in memory and need no gathering.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ecc.stages import Conv, Stage

WIDEST = 64  # pixels; in a wider image most of the matrix would be zeros


def banded(layers: list[Stage]) -> list[nn.Module]:
    """Returns modules that compute the same function as `layers`, from the same parameters.

    Each `Conv` has a bias for every unit, and then a tanh. Those after the first have a background of −1.
    Between them go sigmoids, which are several times as quick: tanh(s) = 2σ(2s) − 1.
    """
    convs = [layer for layer in layers if isinstance(layer, Conv)]
    if convs[0].shape[2] > WIDEST:
        return list(layers)
    batch_last = _Permuted(convs[0].shape, (2, 1, 3, 0), gain=1, shift=-convs[0].background)
    body = [_Banded(conv, unit=2 if depth else 1) for depth, conv in enumerate(convs)]
    batch_first = _Permuted(None, (3, 1, 0, 2), gain=2, shift=-1)
    return [batch_last, *body, batch_first, *layers[2 * len(convs) :]]


class _Permuted(nn.Module):
    """Puts the axes in another `order`, and then multiplies by `gain` and adds `shift`."""

    def __init__(self, shape: list[int] | None, order: tuple[int, ...], gain: float, shift: float) -> None:
        super().__init__()
        self.shape = shape
        self.order = order
        self.gain = gain
        self.shift = torch.tensor(shift)

    def forward(self, x: Tensor) -> Tensor:
        x = (x.view(-1, *self.shape) if self.shape else x).permute(self.order).contiguous()
        return self.shift.add(x, alpha=self.gain)


class _Banded(nn.Module):
    """Takes and gives rows × planes × columns × batch. The input is measured from the background, in `unit`s."""

    taps: Tensor

    def __init__(self, conv: Conv, unit: float) -> None:
        super().__init__()
        self.conv = conv
        window = conv.window_geometry
        starts = torch.arange(conv.out_shape[2])[:, None] * window.stride[1] - window.before[1]
        taps = torch.arange(conv.shape[2]) - starts == torch.arange(conv.weight.shape[3])[:, None, None]
        self.register_buffer("taps", 2.0 * unit * taps.flatten(1))  # kernel columns × (output × input columns)
        # For each output row, the part of the matrix and the part of the input that meet inside the image.
        self.runs = []
        size = conv.weight.shape[2]
        length = conv.shape[0] * conv.shape[2]  # of an input row, with all its planes
        for top in range(-window.before[0], conv.shape[1] + window.after[0] - size + 1, window.stride[0]):
            first = max(top, 0)
            end = min(top + size, conv.shape[1])
            self.runs.append((slice((first - top) * length, (end - top) * length), slice(first * length, end * length)))

    def forward(self, x: Tensor) -> Tensor:
        conv = self.conv
        planes, height, width = conv.out_shape
        assert conv.bias is not None
        weight = conv.spread(conv.weight)
        matrix = (weight @ self.taps).unflatten(3, (width, -1)).permute(0, 3, 2, 1, 4).reshape(planes * width, -1)
        bias = 2 * conv.bias.add(weight.sum(dim=(1, 2, 3))[:, None, None], alpha=conv.background)
        sums = _Sigmoids.apply(matrix, x.view(-1, x.shape[3]), bias.transpose(0, 1).reshape(height, -1, 1), self.runs)
        return sums.view(height, planes, width, -1)


class _Sigmoids(torch.autograd.Function):
    """Computes the sigmoids of the banded products.

    Its backward pass is written out, since autograd would give each overlapping run of rows a gradient of its own, and
    then add them up.
    """

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, rows: Tensor, bias: Tensor, runs: list[tuple[slice, slice]]) -> Tensor:
        ctx.runs = runs
        sums = bias.expand(-1, -1, rows.shape[1]).clone(memory_format=torch.contiguous_format)
        for output_row, (columns, read) in zip(sums, runs):
            output_row.addmm_(matrix[:, columns], rows[read])
        ctx.save_for_backward(matrix, rows, sums.sigmoid_())
        return sums

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor | None, Tensor, None]:
        matrix, rows, sigmoids = ctx.saved_tensors
        gradient = torch.ops.aten.sigmoid_backward(gradients[0].contiguous(), sigmoids)
        of_matrix = torch.zeros_like(matrix)
        of_rows = torch.zeros_like(rows) if ctx.needs_input_grad[1] else None
        for of_output_row, (columns, read) in zip(gradient, ctx.runs):
            of_matrix[:, columns].addmm_(of_output_row, rows[read].T)
            if of_rows is not None:
                of_rows[read].addmm_(matrix[:, columns].T, of_output_row)
        return of_matrix, of_rows, gradient.sum(dim=2, keepdim=True), None
