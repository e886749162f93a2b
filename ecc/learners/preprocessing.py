"""The filling, encoding and scaling that come first on a table."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from ecc.data.core import Data, Schema
from ecc.errors import require
from ecc.learners.base import Rows
from ecc.stages import Chain, Encode, Scale, Stage
from ecc.stages.elementwise import LARGE_OFFSET

SIGNIFICANCE = 0.01  # of the test that blanks depend on the class
SAMPLE_ROWS = 2048  # the most rows on which offsets are looked for
MANY_CATEGORIES = 20  # in a column with more, one that is met only once gets no indicator
LARGEST_EXPONENT = 126  # of a float32 gain whose inverse is a normal number too
MAGNIFIED_BITS = 80  # of a column's largest value, for trees. Sums of all values still fit float32.


def preprocessing(train: Rows, schema: Schema) -> Chain:
    """Fills blanks with medians, gives categories and telling blanks an indicator, and standardises the numbers."""
    x = train.x[: train.originals]
    encode = _encoder(x, train.y[: train.originals], schema)
    numbers = torch.cat([encode.plain, encode.blank])
    require(encode.width, "No column is left to learn from: every value of every column is different.")
    stages: list[Stage] = [encode] if len(encode.plain) < len(schema.columns) else []
    offsets = _large_offsets(x, numbers, LARGE_OFFSET)
    if schema.scale and len(numbers):
        stages += _standardiser(encode.map(x) if stages else x, len(numbers), bool(offsets.any()))
    elif offsets.any():
        # These two cancel. Folding moves the second into a learner's bias, or else removes both.
        offsets = torch.nn.functional.pad(offsets, (0, encode.width - len(numbers)))
        stages += [Scale(shift=-offsets, pinned=True), Scale(shift=offsets)]
    return Chain(stages)


def for_trees(train: Rows, schema: Schema) -> Chain:
    """Fills and encodes as `preprocessing` does, and multiplies each column of numbers by a large power of two.

    scikit-learn's trees never split values that are less than 1e-7 apart. Standardising would bring most of a
    long-tailed column that close together. A power of two rounds nothing, and folds into the thresholds.
    """
    stages = [stage for stage in preprocessing(train, replace(schema, scale=False)).stages if isinstance(stage, Encode)]
    numbers = torch.cat([stages[0].plain, stages[0].blank]) if stages else slice(None)
    largest = torch.cat([block.nan_to_num().abs().amax(dim=0) for block in train.x.split(16, dim=1)])[numbers]
    exponents = (MAGNIFIED_BITS - torch.frexp(largest.cpu()).exponent).clamp(max=LARGEST_EXPONENT)
    gain = torch.ones(stages[0].width if stages else train.features)
    gain[: len(exponents)] = 2 ** exponents.double()
    return Chain([*stages, Scale(gain.to(train.x.device))])


def revision(data: Data) -> int:
    """Returns a number that tells apart data whose equal rows a model takes differently. A plain table has 0."""
    columns = data.schema.columns
    x = torch.from_numpy(data.train.x)
    y = torch.from_numpy(data.train.y)
    numbers = torch.tensor([i for i, column in enumerate(columns) if column.categories is None], dtype=torch.int64)
    # Folds and `per_class` fit on some of the rows, which may call for a stage that all of them together do not.
    subsets = data.folds is not None or "per_class" in data.variant
    flags = (  # each is one bit of stored runs' identities, so a new one goes last
        any(column.blanks and (subsets or _blanks_tell(x[:, i], y)) for i, column in enumerate(columns)),
        bool(_large_offsets(x, numbers, LARGE_OFFSET / (10 if subsets else 1)).any()),
        any(column.boolean for column in columns),
        any(column.decimal == "," for column in columns),
        any(column.unit == "%" for column in columns),
        any(column.unit and column.unit != "%" for column in columns),
        *(any(column.dayfirst is order for column in columns) for order in (True, False)),
        bool(data.schema.signal and data.schema.signal.padding),
    )
    return sum(2**i for i, present in enumerate(flags) if present)


def _encoder(x: Tensor, y: Tensor, schema: Schema) -> Encode:
    """Returns the stage that fills blanks, and that gives indicators to categories and to telling blanks."""
    plain: list[int] = []  # columns of numbers without blanks
    blank: list[int] = []  # and those with some
    coded: list[int] = []  # the column of each category's indicator
    codes: list[float] = []  # and the code that it indicates
    for i, column in enumerate(schema.columns):
        if column.categories is None:
            (blank if column.blanks else plain).append(i)
            continue
        # A category met once says nothing about other rows, and an identifier would give one for every row.
        values, counts = x[:, i][x[:, i] >= 0].unique(return_counts=True)
        least_count = 2 if len(values) > MANY_CATEGORIES else 1
        common = values[counts >= least_count].tolist()
        coded += [i] * len(common)
        codes += common
    flagged = [i for i in blank if _blanks_tell(x[:, i], y)]
    plain_at, blank_at, coded_at, flagged_at = (
        torch.tensor(places, dtype=torch.int64, device=x.device) for places in (plain, blank, coded, flagged)
    )
    fill = x[:, blank_at].nanmedian(dim=0).values.nan_to_num() if blank else x.new_zeros(0)
    return Encode(plain_at, blank_at, fill, coded_at, torch.tensor(codes, device=x.device), flagged_at)


def _blanks_tell(column: Tensor, y: Tensor) -> bool:
    """Tells whether being blank depends on the class, by a G-test of independence."""
    counts = torch.bincount(2 * y.cpu() + column.isnan().cpu(), minlength=2 * int(y.max()) + 2).view(-1, 2).double()
    counts = counts[counts.sum(dim=1) > 0]
    expected = counts.sum(dim=1, keepdim=True) * counts.sum(dim=0) / counts.sum()
    half_g = torch.xlogy(counts, counts / expected).nansum().clamp_min(0)
    return bool(torch.special.gammaincc(half_g.new_tensor((len(counts) - 1) / 2), half_g) < SIGNIFICANCE)


def _large_offsets(x: Tensor, columns: Tensor, deviations: float) -> Tensor:
    """Returns each column's median if that is so many standard deviations from zero, and otherwise 0."""
    if not len(columns):
        return x.new_zeros(0)
    sample = x[:: math.ceil(len(x) / SAMPLE_ROWS)][:, columns]
    least, most = sample.aminmax(dim=0)
    least_spread = (most - least) / (2 * math.sqrt(len(sample)))
    if (torch.maximum(most, -least) <= deviations * least_spread).all():  # far quicker than finding the medians
        return x.new_zeros(len(columns))
    median = sample.nanmedian(dim=0).values.nan_to_num()
    spread = (sample.double() - median).square().nanmean(dim=0).sqrt()
    return torch.where(median.abs() > deviations * torch.where(spread > 0, spread, 1), median, 0)


def _standardiser(x: Tensor, numbers: int, large_offsets: bool) -> list[Stage]:
    """Returns stages that standardise the first `numbers` columns. The rest are indicators, and stay as they are."""
    deviation, mean = (torch.cat(part) for part in zip(*map(_moments, x.split(64, dim=1))))
    deviation[numbers:] = 1
    mean[numbers:] = 0
    deviation = torch.where(deviation > 0, deviation, 1)
    if large_offsets:
        return [Scale(shift=-mean, pinned=True), Scale(gain=1 / deviation)]
    return [Scale(1 / deviation, -mean / deviation)]


def _moments(x: Tensor) -> tuple[Tensor, Tensor]:
    return torch.std_mean(x.double(), dim=0, correction=0)
