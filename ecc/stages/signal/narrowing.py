"""Cutting a front end down to the features that its model reads."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ecc.stages.base import Chain, Stage
from ecc.stages.elementwise import Scale, Select
from ecc.stages.linear import Affine, SparseAffine
from ecc.stages.signal.conv import Conv1d, Pool1d
from ecc.stages.signal.spectrogram import Spectrogram
from ecc.stages.signal.statistics import Statistics
from ecc.stages.trees import Walker

FrontEnd = Statistics | Spectrogram


def only_read(stages: Sequence[Stage]) -> list[Stage]:
    """The same outputs, from a front end that works out no more than they need."""
    if not stages or not isinstance(stages[0], FrontEnd):
        return list(stages)
    passing = [isinstance(stage, Scale | Select | Pool1d) or _mixes_channels(stage) for stage in stages[1:]]
    place = 1 + [*passing, False].index(False)
    found = _reader(stages[place]) if stages[place:] else None
    if found is None:
        if not (selecting := [i for i in range(place) if isinstance(stages[i], Select)]):
            return list(stages)
        place = selecting[-1]
        found = _reader(stages[place])
        assert found
    narrowed, needed = [found[0], *stages[place + 1 :]], found[1]
    for stage in reversed(stages[:place]):
        stage, given, inputs = _only(stage, needed)
        picking = [Select(torch.searchsorted(given, needed))] if len(given) > len(needed) else []
        narrowed, needed = [stage, *picking, *narrowed], inputs
    return list(Chain(narrowed).stages)


def _mixes_channels(stage: Stage) -> bool:
    return isinstance(stage, Conv1d) and (stage.taps, stage.stride) == (1, 1) and stage.step is None


def _reader(stage: Stage) -> tuple[Stage, Tensor] | None:
    """`stage` for a row that holds only the inputs which it reads, and their places in the whole row."""
    match stage:
        case Select():
            read, places = stage.columns.unique(return_inverse=True)
            return _renumbered(places), read
        case Walker() if len(stage.nodes.feature):
            read, places = stage.nodes.feature.unique(return_inverse=True)
            return stage.replace(nodes=stage.nodes.replace(feature=places)), read
        case SparseAffine() if len(stage.columns):
            read, places = stage.columns.unique(return_inverse=True)
            return stage.replace(columns=places, inputs=len(read)), read
        case Affine() if stage.weight.any():
            read = stage.weight.any(dim=0).nonzero()[:, 0]
            return stage.replace(weight=stage.weight[:, read]), read
    return None


def _only(stage: Stage, needed: Tensor) -> tuple[Stage, Tensor, Tensor]:
    """A narrower stage; the outputs that it still gives, `needed` among them; and the inputs that it still takes."""
    match stage:
        case Statistics():
            return stage.replace(statistics=[stage.statistics[i] for i in needed.tolist()]), needed, needed
        case Scale():
            gain, shift = (own if own is None else own[needed] for own in (stage.gain, stage.shift))
            return stage.replace(gain=gain, shift=shift), needed, needed
        case Select():
            read, places = stage.columns[needed].unique(return_inverse=True)
            return _renumbered(places), needed, read
    assert isinstance(stage, Spectrogram | Pool1d | Conv1d)
    length = stage.out_shape[1]
    rows = (needed // length).unique()
    if isinstance(stage, Pool1d):
        return stage.replace(shape=[len(rows), stage.shape[1]]), _runs(rows, length), _runs(rows, stage.shape[1])
    if isinstance(stage, Conv1d):
        (outputs, inputs), each = stage.weight.shape[:2], len(stage.weight) // stage.groups
        groups = (rows // each).unique()
        rows = _runs(groups, each) if each < outputs else rows  # every group keeps the same size
        bias, shape = stage.bias if stage.bias is None else stage.bias[rows], [len(groups) * inputs, length]
        narrower = stage.replace(weight=stage.weight[rows], bias=bias, shape=shape)
        return narrower, _runs(rows, length), _runs(groups, inputs * length)
    count = stage.bands.outputs
    channels, bands = (rows // count).unique(), (rows % count).unique()
    fewer = stage.replace(channels=stage.channels[channels], bands=SparseAffine.of(stage.bands.dense()[bands], None))
    return fewer, _runs((channels[:, None] * count + bands).flatten(), length), needed


def _runs(rows: Tensor, length: int) -> Tensor:
    return (rows[:, None] * length + torch.arange(length, device=rows.device)).flatten()


def _renumbered(places: Tensor) -> Stage:
    """For a row in which every value is one of those picked."""
    return Chain([]) if places.tolist() == list(range(len(places))) else Select(places)
