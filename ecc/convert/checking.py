"""A conversion to stages is kept only if it answers as the original does."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ecc.stages import Chain, Forest, Select, Stage, Trees
from ecc.stages.elementwise import MarkBlanks
from ecc.stages.fold import fold

CHECKED_ROWS = 2000
ALTERED_ALONE = 128  # columns
AGREEMENT = 0.999  # float32 may turn a near-tie


class Unconvertible(Exception):
    """Finishes the sentence "This model …"."""


def checked(
    stage: Stage,
    original: Callable[[Tensor], Tensor],
    x: Tensor,
    blanks: Sequence[int] = (),
    coded: Sequence[int] = (),
) -> Stage:
    """`stage`, folded and on the rows' device. The columns `blanks` may hold NaN, and `coded` hold categories."""
    stage = fold(stage.to(x.device))
    sample = x[:: math.ceil(len(x) / CHECKED_ROWS)]
    blends = 0.63 * sample + 0.37 * sample.roll(1, dims=0)  # these lie near the boundaries between classes
    emptied = _with_value(sample, blanks, math.nan)
    if isinstance(first := stage.stages[0], MarkBlanks):
        emptied += _with_value(sample, first.columns.tolist(), first.marker)
    altered = [blends, *_on_thresholds(stage, sample)]
    for own, other in zip(altered, (sample.roll(1, dims=0), sample, sample)):
        own[:, list(coded)] = other[:, list(coded)]
    rows = torch.cat([sample, *emptied, *altered])
    agreement = float((stage.map(rows).argmax(dim=1) == original(rows).argmax(dim=1)).float().mean())
    if agreement < AGREEMENT:
        raise Unconvertible(f"agrees with its conversion to stages on only {agreement:.1%} of rows")
    return stage


def _with_value(sample: Tensor, columns: Sequence[int], value: float) -> list[Tensor]:
    """Gives rows that hold `value` in one of the `columns` at a time, and rows that hold it in a random fifth."""
    if not columns:
        return []
    places = torch.tensor(columns, device=sample.device)
    alone = [sample[:16].index_fill(1, place, value) for place in places[:ALTERED_ALONE].split(1)]
    mixed = sample[:256].clone()
    chosen = torch.rand(len(mixed), len(places), generator=torch.Generator().manual_seed(0)) < 0.2
    mixed[:, places] = mixed[:, places].masked_fill(chosen.to(sample.device), value)
    return [*alone, mixed]


def _on_thresholds(chain: Chain, rows: Tensor) -> list[Tensor]:
    """For trees that read the input's own values: the rows moved onto their nearest thresholds, and just above."""
    columns = torch.arange(rows.shape[1], device=rows.device)
    for stage in chain.stages:
        if isinstance(stage, Forest | Trees):
            nodes = stage.nodes
            numeric = (nodes.threshold.abs() < 1e38) & nodes.numeric
            on = _moved_to_nearest(rows, columns[nodes.feature[numeric]], nodes.threshold[numeric])
            return [on, torch.where(on == rows, on, on.nextafter(torch.full_like(on, math.inf)))]
        if isinstance(stage, Select):
            columns = columns[stage.columns]
        elif not isinstance(stage, MarkBlanks):
            break
    return []


def _moved_to_nearest(rows: Tensor, columns: Tensor, thresholds: Tensor) -> Tensor:
    moved = rows.clone()
    for column in columns.unique().tolist():
        own = thresholds[columns == column].unique()
        moved[:, column] = own[torch.bucketize(rows[:, column].contiguous(), own[:-1] / 2 + own[1:] / 2)]
    return moved
