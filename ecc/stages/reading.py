"""Which of a table's columns a model reads, row by row. The exported C fetches exactly these."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ecc.stages.base import Chain, Stage
from ecc.stages.combine import Combination
from ecc.stages.integer import Quantise
from ecc.stages.trees import Walker

ON_DEMAND = Walker | Combination  # until its importers ask `fetches_on_demand`


@torch.no_grad()
def columns_read(model: Stage, x: Tensor) -> Tensor:
    """Returns a mask like `x`. An integer model's columns are turned into integers one by one, as they are fetched."""
    first, *rest = Chain([model]).stages
    if isinstance(first, Quantise):
        return Chain(rest).cells_read(first.map(x))
    return Chain([model]).cells_read(x)


def columns_needed(stages: Sequence[Stage], width: int) -> list[int]:
    """Lists the places in a row of this width that can matter to the stages' result."""
    return Chain(list(stages)).inputs_read(width)
