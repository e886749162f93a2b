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
    """The same function of the same parameters. Each `Conv` has a bias for every unit, and then one `Activation`."""
    convs = [layer for layer in layers if isinstance(layer, Conv)]
    if convs[0].shape[2] > WIDEST:
        return list(layers)
    body = [_Banded(layer) if isinstance(layer, Conv) else layer for layer in layers[: 2 * len(convs)]]
    return [_Permuted(convs[0].shape, (2, 1, 3, 0)), *body, _Permuted(None, (3, 1, 0, 2)), *layers[len(body) :]]


class _Permuted(nn.Module):
    def __init__(self, shape: list[int] | None, order: tuple[int, ...]) -> None:
        super().__init__()
        self.shape, self.order = shape, order

    def forward(self, x: Tensor) -> Tensor:
        return (x.view(-1, *self.shape) if self.shape else x).permute(self.order).contiguous()


class _Banded(nn.Module):
    """Takes and gives rows × planes × columns × batch."""

    taps: Tensor

    def __init__(self, conv: Conv) -> None:
        super().__init__()
        self.conv = conv
        starts = torch.arange(conv.out_shape[2])[:, None] * conv.stride - conv.padding
        taps = torch.arange(conv.shape[2]) - starts == torch.arange(conv.weight.shape[3])[:, None, None]
        self.register_buffer("taps", taps.float().flatten(1))  # kernel columns × (output columns × input columns)
        # For each output row, the part of the matrix and the part of the input that meet inside the image.
        size, length, self.runs = conv.weight.shape[2], conv.shape[0] * conv.shape[2], []
        for top in range(-conv.padding, conv.shape[1] + conv.padding - size + 1, conv.stride):
            first, end = max(top, 0), min(top + size, conv.shape[1])
            self.runs.append((slice((first - top) * length, (end - top) * length), slice(first * length, end * length)))

    def forward(self, x: Tensor) -> Tensor:
        conv, (planes, height, width) = self.conv, self.conv.out_shape
        assert conv.bias is not None
        weight = conv.spread(conv.weight)
        matrix = (weight @ self.taps).unflatten(3, (width, -1)).permute(0, 3, 2, 1, 4).reshape(planes * width, -1)
        # Measured from the background, the borders are zeros.
        bias = weight.sum(dim=(1, 2, 3), keepdim=True)[:, 0] * conv.background + conv.bias
        rows = x.reshape(-1, x.shape[3]) - conv.background
        sums = _Products.apply(matrix, rows, bias.transpose(0, 1).reshape(height, -1, 1), self.runs)
        return sums.view(height, planes, width, -1)


class _Products(torch.autograd.Function):
    """Autograd would give each overlapping run of rows a gradient of its own, and then add them up."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, rows: Tensor, bias: Tensor, runs: list[tuple[slice, slice]]) -> Tensor:
        ctx.save_for_backward(matrix, rows)
        ctx.runs, sums = runs, bias.expand(-1, -1, rows.shape[1]).clone(memory_format=torch.contiguous_format)
        for own, (columns, read) in zip(sums, runs):
            own.addmm_(matrix[:, columns], rows[read])
        return sums

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor | None, Tensor, None]:
        (matrix, rows), gradient = ctx.saved_tensors, gradients[0].contiguous()
        of_matrix, of_rows = torch.zeros_like(matrix), torch.zeros_like(rows) if ctx.needs_input_grad[1] else None
        for own, (columns, read) in zip(gradient, ctx.runs):
            of_matrix[:, columns].addmm_(own, rows[read].T)
            if of_rows is not None:
                of_rows[read].addmm_(matrix[:, columns].T, own)
        return of_matrix, of_rows, gradient.sum(dim=2, keepdim=True), None
