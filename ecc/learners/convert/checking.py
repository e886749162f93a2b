"""A conversion to stages is kept only if it answers as the original does."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ecc.learners.base import Rows
from ecc.stages import Chain, Forest, Select, Stage, Trees
from ecc.stages.fold import fold
from ecc.stages.nodes import EQUAL

CHECKED_ROWS = 2000
AGREEMENT = 0.999  # float32 may turn a near-tie


class Unconvertible(Exception):
    """Finishes the sentence "This model …"."""


def checked(
    stage: Stage,
    original: Callable[[Tensor], Tensor],
    train: Rows,
    blanks: Sequence[int] = (),
    coded: Sequence[int] = (),
) -> Stage:
    """`stage`, folded and on the rows' device. The columns `blanks` may hold NaN, and `coded` hold categories."""
    stage = fold(stage.to(train.x.device))
    sample = train.sample(CHECKED_ROWS)
    blends = 0.63 * sample + 0.37 * sample.roll(1, dims=0)  # these lie near the boundaries between classes
    emptied = [sample[:16].index_fill(1, torch.tensor([i], device=sample.device), math.nan) for i in blanks]
    altered = [blends, *_on_thresholds(stage, sample)]
    for own, other in zip(altered, (sample.roll(1, dims=0), sample, sample)):
        own[:, list(coded)] = other[:, list(coded)]
    rows = torch.cat([sample, *emptied, *altered])
    agreement = float((stage.map(rows).argmax(dim=1) == original(rows).argmax(dim=1)).float().mean())
    if agreement < AGREEMENT:
        raise Unconvertible(f"agrees with its conversion to stages on only {agreement:.1%} of rows")
    return stage


def _on_thresholds(chain: Chain, rows: Tensor) -> list[Tensor]:
    """For trees that read the input's own values: the rows moved onto their nearest thresholds, and just above."""
    columns = torch.arange(rows.shape[1], device=rows.device)
    for stage in chain.stages:
        if isinstance(stage, Forest | Trees):
            nodes = stage.nodes
            numeric = (nodes.threshold.abs() < 1e38) & (True if nodes.test is None else nodes.test < EQUAL)
            on = _moved_to_nearest(rows, columns[nodes.feature[numeric]], nodes.threshold[numeric])
            return [on, torch.where(on == rows, on, on.nextafter(torch.full_like(on, math.inf)))]
        if not isinstance(stage, Select):
            break
        columns = columns[stage.columns]
    return []


def _moved_to_nearest(rows: Tensor, columns: Tensor, thresholds: Tensor) -> Tensor:
    moved = rows.clone()
    for column in columns.unique().tolist():
        own = thresholds[columns == column].unique()
        moved[:, column] = own[torch.bucketize(rows[:, column].contiguous(), own[:-1] / 2 + own[1:] / 2)]
    return moved
