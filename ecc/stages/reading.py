"""Which of a table's columns a model reads, row by row. The exported C fetches exactly these."""

import torch
from torch import Tensor

from ecc.stages.base import Chain, Stage
from ecc.stages.integer import Quantise


@torch.no_grad()
def columns_read(model: Stage, x: Tensor) -> Tensor:
    """Returns a mask like `x`. An integer model's columns are turned into integers one by one, as they are fetched."""
    first, *rest = Chain([model]).stages
    if isinstance(first, Quantise):
        return Chain(rest).cells_read(first.map(x))
    return Chain([model]).cells_read(x)
