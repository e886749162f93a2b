"""A conversion to stages is kept only if it answers as the original does."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ecc.stages import Chain, Forest, Select, Stage, Trees
from ecc.stages.elementwise import MarkBlanks
from ecc.stages.fold import fold

CHECKED_ROWS = 2000
ALTERED_ALONE = 128  # columns that each get rows in which only they are blank
ROWS_PER_COLUMN = 16
MIXED_ROWS = 256  # that are blank in many columns at once
MIXED_SHARE = 0.2  # of the cells of those rows
AGREEMENT = 0.999  # float32 may turn a near-tie


class Unconvertible(Exception):
    """A model has no stages. The message finishes the sentence "This model …"."""


def checked(
    stage: Stage,
    original: Callable[[Tensor], Tensor],
    x: Tensor,
    blanks: Sequence[int] = (),
    coded: Sequence[int] = (),
) -> Stage:
    """Returns `stage`, folded and on the device of the training rows `x`, if it labels rows as `original` does.

    The columns `blanks` may hold NaN, and the columns `coded` hold categories.
    """
    chain = fold(stage.to(x.device))
    rows = _trial_rows(chain, x[:: math.ceil(len(x) / CHECKED_ROWS)], blanks, list(coded))
    agrees = chain.map(rows).argmax(dim=1) == original(rows).argmax(dim=1)
    agreement = float(agrees.float().mean())
    if agreement < AGREEMENT:
        raise Unconvertible(f"agrees with its conversion to stages on only {agreement:.1%} of rows")
    return chain


def _trial_rows(chain: Chain, sample: Tensor, blanks: Sequence[int], coded: list[int]) -> Tensor:
    """Returns the sample, and rows made from it on which a faulty conversion is likely to show."""
    emptied = _with_value(sample, blanks, math.nan)
    if isinstance(first := chain.stages[0], MarkBlanks):
        emptied += _with_value(sample, first.columns.tolist(), first.marker)
    neighbours = sample.roll(1, dims=0)
    blends = 0.63 * sample + 0.37 * neighbours  # these lie near the boundaries between classes
    blends[:, coded] = neighbours[:, coded]
    on_thresholds = _on_thresholds(chain, sample)
    for moved in on_thresholds:
        moved[:, coded] = sample[:, coded]
    return torch.cat([sample, *emptied, blends, *on_thresholds])


def _with_value(sample: Tensor, columns: Sequence[int], value: float) -> list[Tensor]:
    """Returns rows that hold `value` in one of the `columns` at a time, and rows that hold it in several."""
    if not columns:
        return []
    places = torch.tensor(columns, device=sample.device)
    alone = [sample[:ROWS_PER_COLUMN].index_fill(1, place, value) for place in places[:ALTERED_ALONE].split(1)]
    mixed = sample[:MIXED_ROWS].clone()
    chosen = torch.rand(len(mixed), len(places), generator=torch.Generator().manual_seed(0)) < MIXED_SHARE
    mixed[:, places] = mixed[:, places].masked_fill(chosen.to(sample.device), value)
    return [*alone, mixed]


def _on_thresholds(chain: Chain, rows: Tensor) -> list[Tensor]:
    """Returns the rows moved onto their nearest thresholds, and just above, if trees read the input's own values."""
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
        candidates = thresholds[columns == column].unique()
        midpoints = candidates[:-1] / 2 + candidates[1:] / 2
        moved[:, column] = candidates[torch.bucketize(rows[:, column].contiguous(), midpoints)]
    return moved
