"""A conversion to stages is kept only if it answers as the original does."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ecc.learners.base import Rows
from ecc.stages import Chain, Encode, Forest, Select, Stage, Trees
from ecc.stages.fold import fold

CHECKED_ROWS = 2000
AGREEMENT = 0.999  # float32 may turn a near-tie


class Unconvertible(Exception):
    """Finishes the sentence "This model …"."""


def checked(stage: Stage, original: Callable[[Tensor], Tensor], train: Rows, blanks: Sequence[int] = ()) -> Stage:
    """`stage`, folded and on the rows' device. `blanks` are the columns that may hold NaN."""
    stage = fold(stage.to(train.x.device))
    sample = train.sample(CHECKED_ROWS)
    blends = 0.63 * sample + 0.37 * sample.roll(1, dims=0)  # these lie near the boundaries between classes
    emptied = [sample[:16].index_fill(1, torch.tensor([i], device=sample.device), math.nan) for i in blanks]
    rows = torch.cat([sample, blends, *emptied, *_on_thresholds(stage, sample)])
    agreement = float((stage.map(rows).argmax(dim=1) == original(rows).argmax(dim=1)).float().mean())
    if agreement < AGREEMENT:
        raise Unconvertible(f"agrees with its conversion to stages on only {agreement:.1%} of rows")
    return stage


def _on_thresholds(chain: Chain, rows: Tensor) -> list[Tensor]:
    """For trees that read the input's own values: the rows moved onto their nearest thresholds, and just above."""
    columns = torch.arange(rows.shape[1], device=rows.device)
    for stage in chain.stages:
        if isinstance(stage, Forest | Trees):
            on = _moved_to_nearest(rows, columns[stage.nodes.feature], stage.nodes.threshold)
            return [on, on.nextafter(torch.full_like(on, math.inf))]
        if not isinstance(stage, Select | Encode):
            break
        columns = columns[stage.columns if isinstance(stage, Select) else torch.cat([stage.plain, stage.blank])]
    return []


def _moved_to_nearest(rows: Tensor, columns: Tensor, thresholds: Tensor) -> Tensor:
    moved = rows.clone()
    for column in columns.unique().tolist():
        own = thresholds[columns == column].unique()
        moved[:, column] = own[torch.bucketize(rows[:, column].contiguous(), own[:-1] / 2 + own[1:] / 2)]
    return moved
