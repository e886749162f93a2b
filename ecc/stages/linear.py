"""Matrix products, dense and sparse, with float32 or 8-bit weights."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ecc.cost.ops import Ops, dot
from ecc.stages.base import Stage
from ecc.stages.hardware import linear


class Weighted(Stage):
    """Each output is a dot product, times `step` if the weights are 8-bit, plus an optional `bias`."""

    weight: Tensor
    bias: Tensor | None
    step: Tensor | None

    def finishing(self, outputs: int) -> Ops:
        """Counts the work of `finish` on so many sums."""
        return Ops(mul=0 if self.step is None else outputs, add=0 if self.bias is None else outputs)

    def finish(self, sums: Tensor) -> Tensor:
        sums = sums if self.step is None else sums * self.step
        return sums if self.bias is None else sums + self.bias

    def dense(self) -> Tensor:
        """Returns the weights with their steps multiplied in. A sparse matrix gets its zeros back."""
        return self.weight if self.step is None else self.weight * self.step[..., None]

    def per_output(self, values: Tensor) -> Tensor:
        """Shapes a value for each filter or row of weights as `bias` and `step` are, to broadcast over the output."""
        axes = self.window_geometry.axes if self.window_geometry else 0
        return values.reshape(-1, *[1] * axes)


class Affine(Weighted):
    """weight @ x + bias."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, step: Tensor | None = None) -> None:
        super().__init__(weight=weight, bias=bias, step=step)

    def forward(self, x: Tensor) -> Tensor:
        if self.step is None:
            return linear(x.flatten(1), self.weight, self.bias)
        return self.finish(linear(x.flatten(1), self.weight.float()))

    def ops(self) -> Ops:
        outputs, inputs = self.weight.shape
        return dot(inputs) * outputs + self.finishing(outputs)

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [len(self.weight)]

    def on_inputs_read(self) -> tuple[Stage, Tensor] | None:
        read = self.weight.any(dim=0).nonzero()[:, 0]
        return (self.replace(weight=self.weight[:, read]), read) if len(read) else None

    @property
    def width(self) -> int:
        return max(self.weight.shape)

    def describe(self) -> str:
        return f"Affine {self.weight.shape[1]}→{len(self.weight)}"


class SparseAffine(Weighted):
    """An affine map that stores and multiplies only its non-zero weights, in compressed rows."""

    columns: Tensor
    starts: Tensor
    inputs: int

    def __init__(
        self,
        weight: Tensor,
        columns: Tensor,
        starts: Tensor,
        inputs: int,
        bias: Tensor | None = None,
        step: Tensor | None = None,
    ) -> None:
        super().__init__(weight=weight, columns=columns, starts=starts, inputs=inputs, bias=bias, step=step)

    @classmethod
    def of(cls, matrix: Tensor, bias: Tensor | None, step: Tensor | None = None) -> "SparseAffine":
        kept = matrix != 0
        starts = torch.nn.functional.pad(kept.sum(dim=1).cumsum(dim=0), (1, 0))
        return cls(matrix[kept], kept.nonzero()[:, 1], starts, matrix.shape[1], bias, step)

    @property
    def outputs(self) -> int:
        return self.starts.numel() - 1

    def forward(self, x: Tensor) -> Tensor:
        x = x.flatten(1)
        if not torch.jit.is_tracing():
            # For a batch, multiplying the zeros too is faster than gathering, and gives the same sums.
            return linear(x, self.dense(), self.bias)
        # Python lists keep the index arithmetic, which no deployed model does, out of the trace.
        starts = self.starts.tolist()
        rows = torch.tensor([row for row in range(len(starts) - 1) for _ in range(starts[row], starts[row + 1])])
        products = x.index_select(1, self.columns) * self.weight
        return self.finish(x.new_zeros(1, len(starts) - 1).index_add(1, rows.to(x.device, torch.int64), products))

    def ops(self) -> Ops:
        return dot(len(self.weight)) + self.finishing(self.outputs)

    def dense(self) -> Tensor:
        matrix = torch.zeros(self.outputs, self.inputs, device=self.weight.device)
        rows = torch.repeat_interleave(self.starts.diff(), output_size=len(self.weight))
        matrix = matrix.index_put((rows, self.columns), self.weight.float())
        return matrix if self.step is None else matrix * self.step[:, None]

    def output_shape(self, input_shape: Sequence[int]) -> list[int]:
        return [self.outputs]

    def inputs_read(self, size: int) -> list[int]:
        return self.columns.unique().tolist()

    def on_inputs_read(self) -> tuple[Stage, Tensor] | None:
        read, places = self.columns.unique(return_inverse=True)
        return (self.replace(columns=places, inputs=len(read)), read) if len(read) else None

    @property
    def width(self) -> int:
        return max(self.inputs, self.outputs)

    def describe(self) -> str:
        return f"SparseAffine {self.inputs}→{self.outputs}"


def affine(weight: Tensor, bias: Tensor | None) -> Affine | SparseAffine:
    """Returns the sparse form if at least a quarter of the weights are zero, which pays for its indices."""
    return SparseAffine.of(weight, bias) if (weight != 0).float().mean() <= 0.75 else Affine(weight, bias)
