"""The filling, encoding and scaling that come first on a table."""

import torch

from ecc.data.core import Schema
from ecc.errors import require
from ecc.learners.base import Rows
from ecc.stages import Chain, Encode, Scale, Stage


def preprocessing(train: Rows, schema: Schema) -> Chain:
    """Fills blanks with medians, gives each category an indicator, and standardises the numbers."""
    x = train.x[: train.originals]
    plain, blank, coded, codes = list[int](), list[int](), list[int](), list[float]()
    for i, column in enumerate(schema.columns):
        if column.categories is None:
            (blank if column.blanks else plain).append(i)
            continue
        # A category met once says nothing about other rows, and an identifier would give one for every row.
        values, counts = x[:, i][x[:, i] >= 0].unique(return_counts=True)
        common = values[counts > (1 if len(values) > 20 else 0)].tolist()
        coded += [i] * len(common)
        codes += common
    numbers = len(plain) + len(blank)
    require(numbers + len(coded), "No column is left to learn from: every value of every column is different.")

    stages: list[Stage] = []
    if len(plain) < len(schema.columns):
        plain_at, blank_at, coded_at = (
            torch.tensor(i, dtype=torch.int64, device=x.device) for i in (plain, blank, coded)
        )
        fill = x[:, blank_at].nanmedian(dim=0).values.nan_to_num() if blank else x.new_zeros(0)
        stages.append(Encode(plain_at, blank_at, fill, coded_at, torch.tensor(codes, device=x.device)))
        x = stages[0].map(x)
    if schema.scale and numbers:
        deviation, mean = (torch.cat(part) for part in zip(*map(_moments, x.split(64, dim=1))))
        deviation[numbers:], mean[numbers:] = 1, 0
        deviation = torch.where(deviation > 0, deviation, 1)
        stages.append(Scale(1 / deviation, -mean / deviation))
    return Chain(stages)


def _moments(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.std_mean(x.double(), dim=0, correction=0)
