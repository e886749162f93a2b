"""A conversion to stages is kept only if it answers as the original does."""

from collections.abc import Callable

import torch
from torch import Tensor

from ecc.learners.base import Rows
from ecc.stages import Stage
from ecc.stages.fold import fold

CHECKED_ROWS = 2000
AGREEMENT = 0.999  # float32 may turn a near-tie


class Unconvertible(Exception):
    """Finishes the sentence "This model …"."""


def checked(stage: Stage, original: Callable[[Tensor], Tensor], train: Rows) -> Stage:
    rows = train.sample(CHECKED_ROWS)
    rows = torch.cat([rows, 0.63 * rows + 0.37 * rows.roll(1, dims=0)])  # blends lie near the boundaries
    stage = fold(stage)
    agreement = float((stage.map(rows).argmax(dim=1) == original(rows).argmax(dim=1)).float().mean())
    if agreement < AGREEMENT:
        raise Unconvertible(f"agrees with its conversion to stages on only {agreement:.1%} of rows")
    return stage
