"""Merging neighbouring stages, so that nobody is charged for work that they would not deploy."""

import math

import numpy as np
import torch
from torch import Tensor

from ecc.stages.base import Chain, Stage
from ecc.stages.conv import Conv
from ecc.stages.elementwise import LARGE_OFFSET, Encode, Scale, Select
from ecc.stages.linear import Affine, SparseAffine
from ecc.stages.nodes import Nodes
from ecc.stages.signal.conv import Conv1d
from ecc.stages.signal.narrowing import only_read
from ecc.stages.signal.sharing import hoisted
from ecc.stages.trees import Walker


def fold(stage: Stage) -> Chain:
    """Returns the cheapest chain that gives the outputs of `stage`. Stages that no rule here names stay as they are."""
    sharing = Chain([hoisted(part) for part in Chain([stage]).stages])
    stages = _merged(list(sharing.stages))
    if stages and stages[0].is_front_end:
        stages = _merged(only_read(stages))
    return Chain(stages)


def _merged(stages: list[Stage]) -> list[Stage]:
    # From the end, so that a narrow last matrix swallows all that it can.
    i = len(stages) - 2
    while i >= 0:
        merged = _merge(stages[i], stages[i + 1])
        if merged is None:
            i -= 1
        else:
            stages[i : i + 2] = merged
            i = min(i + len(merged) - 1, len(stages) - 2)
    return stages


def _merge(first: Stage, second: Stage) -> list[Stage] | None:
    """Returns the stages that take the place of these two neighbours, or None if they stay."""
    if getattr(first, "step", None) is not None or getattr(second, "step", None) is not None:
        return None  # 8-bit weights would become floats again
    match first, second:
        case Scale(), Select():
            return [second, first.for_outputs(second.columns).stage]
        case Encode(), Select() if bool((second.columns.diff() > 0).all()):
            return [_narrowed(first, second.columns)]
        case _, Walker() if (nodes := _absorbing(first, second.nodes)) is not None:
            return [second.replace(nodes=nodes)]
        case (Scale(pinned=True), _) | (_, Scale(pinned=True)):
            return _one_shift(first, second)
        case Scale(gain=Tensor(), shift=Tensor() as shifts), Affine() | SparseAffine() if _large(shifts):
            return _centred_first(first, second)
        case Scale(), Scale():
            gain = first.gain if second.gain is None else second.gain * _or(first.gain, 1)
            return [Scale(gain, _scaled(first.shift, second))]
        case Scale(), Affine() | SparseAffine():
            weight = second.dense().double() * _or(first.gain, 1)
            return _if_cheaper(first, second, _like(second, weight, _bias(second, first.shift)))
        case Scale(), Conv():
            return _scaled_pixels(first, second)
        case Scale(), Conv1d():
            return _scaled_channels(first, second)
        case Affine(), Scale():
            return [Affine((first.weight.T * _or(second.gain, 1)).T, _scaled(first.bias, second))]
        case Affine(), Affine() | SparseAffine():
            return _one_matrix(first, second)
    return None


def _absorbing(stage: Stage, nodes: Nodes) -> Nodes | None:
    """Returns nodes that go the same ways on the input of `stage` as these do on its output, if there are any."""
    plain = nodes.test is None
    match stage:
        case Select():
            return nodes.replace(feature=stage.columns[nodes.feature])
        case Encode() if plain:
            return _unencoded(stage, nodes)
        case Scale() if plain and (stage.gain is None or bool((stage.gain > 0).all())):
            return nodes.replace(threshold=_raw_thresholds(stage, nodes))
    return None


def _scaled(offsets: Tensor | None, scale: Scale) -> Tensor | None:
    """Returns what an earlier stage's shift or bias becomes behind `scale`."""
    return scale.shift if offsets is None else scale(offsets[None])[0]


def _one_matrix(first: Affine, second: Affine | SparseAffine) -> list[Stage] | None:
    outputs = len(second.dense())
    inputs = first.weight.shape[1]
    if outputs * inputs > first.weight.numel() + second.weight.numel():
        return None
    weight = second.dense().double() @ first.weight.double()
    return _if_cheaper(first, second, Affine(weight, _bias(second, first.bias)))


def _scaled_pixels(scale: Scale, conv: Conv) -> list[Stage] | None:
    """Moves the scaling into the filters, if it is the same for every pixel."""
    if scale.gain is None or scale.shift is None or not (_uniform(scale.gain) and _uniform(scale.shift)):
        return None
    gain = scale.gain[0]
    shift = scale.shift[0]
    bias = conv.per_output(conv.weight.sum(dim=(1, 2, 3)) * shift) + _or(conv.bias, 0)
    background = round(float((conv.background - shift) / gain), 6)
    return [conv.replace(weight=conv.weight * gain, bias=bias, background=background)]


def _scaled_channels(scale: Scale, conv: Conv1d) -> list[Stage] | None:
    """Moves the scaling into the filters, if it is the same all along each channel."""
    if scale.gain is None or scale.shift is None or _large(scale.shift):
        return None
    gains = scale.gain.view(conv.shape)
    shifts = scale.shift.view(conv.shape)
    if not (_uniform(gains.T) and _uniform(shifts.T)):
        return None
    bias = (conv.weight * conv.by_input(shifts[:, 0])).sum(dim=(1, 2))[:, None] + _or(conv.bias, 0)
    return [conv.replace(weight=conv.weight * conv.by_input(gains[:, 0]), bias=bias)]


def _narrowed(encode: Encode, kept: Tensor) -> Encode:
    """Returns an encoding that works out only the outputs at the places `kept`."""
    sizes = [len(columns) for columns in encode.column_groups]
    mask = torch.zeros(sum(sizes), dtype=torch.bool, device=kept.device).index_fill_(0, kept, True)
    plain, blank, coded, flagged = mask.split(sizes)
    numbers = encode.plain[plain], encode.blank[blank], encode.fill[blank]
    return Encode(*numbers, encode.coded[coded], encode.codes[coded], encode.flagged[flagged])


def _unencoded(encode: Encode, nodes: Nodes) -> Nodes:
    """Returns nodes that test the table's own columns, so that a row pays only for those on its way."""
    sizes = [len(columns) for columns in encode.column_groups]
    feature = nodes.feature.cpu().numpy()
    threshold = nodes.threshold.cpu().numpy()
    # For each node: which of the encoding's four parts it tests, and which place in that part.
    part = np.repeat(np.arange(len(sizes)), sizes)[feature]
    place = np.concatenate([np.arange(size) for size in sizes])[feature]
    _, blank, coded, flagged = (part == i for i in range(len(sizes)))

    encoded_blank = np.where(flagged, 1, np.where(coded, 0, -np.inf))
    encoded_blank[blank] = encode.fill.cpu().numpy()[place[blank]]

    # A test of an indicator becomes one for a set of a single code, or for the empty set, which comes last.
    sets = [*encode.codes.long().cpu().numpy()[:, None], np.zeros(0, dtype=np.int64)]
    splits = (threshold >= 0) & (threshold < 1)  # any other threshold sends all of an indicator's values one way
    set_of = np.where(coded, np.where(splits, place, len(sets) - 1), -1)

    beyond_all = np.where(threshold < 0, -1, 1).astype(np.float32) * np.finfo(np.float32).max
    limits = torch.from_numpy(np.where(flagged, beyond_all, threshold)).to(nodes.threshold.device)
    raw = nodes.replace(feature=torch.cat(encode.column_groups)[nodes.feature], threshold=limits)
    return raw.with_tests(encoded_blank > threshold, set_of, sets)


def _raw_thresholds(scale: Scale, nodes: Nodes) -> Tensor:
    """Finds for each node the largest float32 that goes left once it is scaled.

    Dividing by the gain can be a rounding off, which sends a value on the threshold the wrong way. Scaling keeps
    the order of floats, so bisection over all of them is exact.
    """
    gain = 1 if scale.gain is None else scale.gain[nodes.feature]
    shift = 0 if scale.shift is None else scale.shift[nodes.feature]
    infinity = int(torch.tensor(math.inf).view(torch.int32))
    left = torch.full_like(nodes.feature, -infinity)
    right = torch.full_like(nodes.feature, infinity)
    for _ in range(torch.finfo(torch.float32).bits):
        middle = (left + right) >> 1
        goes_right = _float_at(middle) * gain + shift > nodes.threshold
        left = torch.where(goes_right, left, middle)
        right = torch.where(goes_right, middle, right)
    return _float_at(left)


def _float_at(place: Tensor) -> Tensor:
    """Returns the float32 that is so many steps above or below zero."""
    return place.abs().int().view(torch.float32) * place.sign()


def _one_shift(first: Stage, second: Stage) -> list[Stage] | None:
    """Merges two shifts, if their sum needs no rounding."""
    match first, second:
        case Scale(gain=None, shift=Tensor() as earlier), Scale(gain=None, shift=Tensor() as later):
            total = earlier + later
            if bool((total.double() == earlier.double() + later.double()).all()):
                return [Scale(shift=total, pinned=True)] if bool(total.any()) else []
    return None


def _large(shift: Tensor) -> bool:
    """Tells whether any column has a large offset. Beside a gain, a shift is about that in standard deviations."""
    return bool((shift.abs() > LARGE_OFFSET).any())


def _centred_first(scale: Scale, stage: Affine | SparseAffine) -> list[Stage] | None:
    """Subtracts the offsets, and folds only the rest of the scaling into the weights."""
    gain, shift = (torch.as_tensor(values).double() for values in (scale.gain, scale.shift))
    offset = torch.where(gain == 0, 0, shift / gain).float()
    merged = _like(stage, stage.dense().double() * gain, _bias(stage, shift - offset * gain))
    return _if_cheaper(scale, stage, Chain([Scale(shift=offset, pinned=True), merged]))


def _uniform(values: Tensor) -> bool:
    return bool((values == values[0]).all())


def _or(values: Tensor | None, default: float) -> Tensor | float:
    return default if values is None else values


def _bias(stage: Affine | SparseAffine, shift: Tensor | None) -> Tensor | None:
    """Returns the bias that `stage` needs when `shift` is no longer added to its input."""
    return stage.bias if shift is None else torch.mv(stage.dense().double(), shift.double()) + _or(stage.bias, 0)


def _like(stage: Stage, weight: Tensor, bias: Tensor | None) -> Stage:
    return SparseAffine.of(weight, bias) if isinstance(stage, SparseAffine) else Affine(weight, bias)


def _if_cheaper(first: Stage, second: Stage, merged: Stage) -> list[Stage] | None:
    return list(Chain([merged]).stages) if merged.ops().flops <= (first.ops() + second.ops()).flops else None
