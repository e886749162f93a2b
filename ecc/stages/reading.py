"""Which of a table's columns a model reads, row by row. The exported C fetches exactly these."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ecc.stages.base import Chain, Stage
from ecc.stages.combine import Cascade, Sum, margin
from ecc.stages.elementwise import Encode, MarkBlanks, Scale, Select
from ecc.stages.integer import Expand, IntProducts, Quantise, Rescale
from ecc.stages.linear import SparseAffine
from ecc.stages.trees import Walker

ON_DEMAND = Walker | Cascade | Sum  # as a model's first stage, these ask for a column only when they need it
BLOCK = 2048


@torch.no_grad()
def columns_read(model: Stage, x: Tensor) -> Tensor:
    """A mask like `x`. An integer model's columns are turned into integers one by one, as they are fetched."""
    first, *rest = Chain([model]).stages
    return _read(Chain(rest), first.map(x)) if isinstance(first, Quantise) else _read(model, x)


def _read(model: Stage, x: Tensor) -> Tensor:
    stages = list(Chain([model]).stages)
    match stages[0] if stages else None:
        case Walker() as trees:
            trees, blocks = trees.hosted, x.cpu().split(BLOCK)
            return torch.cat([trees.nodes.columns_read(rows, 0, trees.walk(rows)[2]) for rows in blocks]).to(x.device)
        case Sum() as ensemble:
            return torch.stack([_read(member, x) for member in ensemble.members]).any(dim=0)
        case Cascade() as cascade:
            read, rows = torch.zeros_like(x, dtype=torch.bool), torch.arange(len(x), device=x.device)
            for member, threshold in zip(cascade.members, [*cascade.thresholds, None]):
                if len(rows):
                    read[rows] |= _read(member, x[rows])
                    rows = rows if threshold is None else rows[margin(member.map(x[rows])) < threshold]
            return read
    read = torch.zeros_like(x, dtype=torch.bool)
    return read.index_fill_(1, torch.tensor(columns_needed(stages, x.shape[1]), device=x.device).long(), True)


def columns_needed(stages: Sequence[Stage], width: int) -> list[int]:
    """The places in a row of this width that can matter to the stages' result."""
    if not stages:
        return list(range(width))
    first, rest = stages[0], stages[1:]
    match first.layer if isinstance(first, IntProducts) else first:
        case Scale() | Rescale() | Quantise() | Expand() | MarkBlanks():
            return columns_needed(rest, width)
        case Select() as select:
            sources = select.columns
        case Encode() as encode:
            sources = torch.cat([encode.plain, encode.blank, encode.coded, encode.flagged])
        case SparseAffine() as sparse:
            return sparse.columns.unique().tolist()
        case Walker() as trees:
            return trees.nodes.feature.unique().tolist()
        case _:
            return list(range(width))
    places = sources.tolist()
    return sorted({places[i] for i in columns_needed(rest, len(places))})
