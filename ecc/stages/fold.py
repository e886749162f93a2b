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
from ecc.stages.trees import Forest, Trees


def fold(stage: Stage) -> Chain:
    stages = _merged(list(Chain([*map(hoisted, Chain([stage]).stages)]).stages))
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
    if getattr(first, "step", None) is not None or getattr(second, "step", None) is not None:
        return None  # 8-bit weights would become floats again
    match first, second:
        case Scale(), Select():
            gain, shift = (t if t is None else t[second.columns] for t in (first.gain, first.shift))
            return [second, first.replace(gain=gain, shift=shift)]
        case Encode(), Select() if bool((second.columns.diff() > 0).all()):
            return [_narrowed(first, second.columns)]
        case Scale() | Encode(), Forest() | Trees() if second.nodes.test is not None:
            return None
        case Encode(), Forest() | Trees():
            return [second.replace(nodes=_unencoded(first, second.nodes))]
        case Scale(), Forest() | Trees() if first.gain is None or bool((first.gain > 0).all()):
            return [second.replace(nodes=second.nodes.replace(threshold=_raw_thresholds(first, second.nodes)))]
        case (Scale(pinned=True), _) | (_, Scale(pinned=True)):
            return _one_shift(first, second)
        case Scale(gain=Tensor(), shift=Tensor() as shifts), Affine() | SparseAffine() if _large(shifts):
            return _centred_first(first, second)
        case Scale(), Scale():
            gain = first.gain if second.gain is None else second.gain * _or(first.gain, 1)
            return [Scale(gain, second.shift if first.shift is None else second(first.shift[None])[0])]
        case Scale(), Affine() | SparseAffine():
            weight = second.dense().double()
            return _if_cheaper(first, second, _like(second, weight * _or(first.gain, 1), _bias(second, first.shift)))
        case Scale(gain=Tensor() as gains, shift=Tensor() as shifts), Conv() if _uniform(gains) and _uniform(shifts):
            moved = (second.weight.sum(dim=(1, 2, 3)) * shifts[0])[:, None, None] + _or(second.bias, 0)
            background = round(float((second.background - shifts[0]) / gains[0]), 6)
            return [second.replace(weight=second.weight * gains[0], bias=moved, background=background)]
        case Scale(), Conv1d():
            return _scaled_channels(first, second)
        case Affine(), Scale():
            bias = second.shift if first.bias is None else second(first.bias[None])[0]
            return [Affine((first.weight.T * _or(second.gain, 1)).T, bias)]
        case Affine(), Affine() | SparseAffine():
            outputs, inputs = len(second.dense()), first.weight.shape[1]
            if outputs * inputs > first.weight.numel() + second.weight.numel():
                return None
            weight = second.dense().double() @ first.weight.double()
            return _if_cheaper(first, second, Affine(weight, _bias(second, first.bias)))
        case Select(), Forest() | Trees():
            return [second.replace(nodes=second.nodes.replace(feature=first.columns[second.nodes.feature]))]
    return None


def _scaled_channels(scale: Scale, conv: Conv1d) -> list[Stage] | None:
    """The scaling goes into the filters, if it is the same all along each channel."""
    if scale.gain is None or scale.shift is None or _large(scale.shift):
        return None
    gains, shifts = (own.view(conv.shape) for own in (scale.gain, scale.shift))
    if not (_uniform(gains.T) and _uniform(shifts.T)):
        return None
    bias = (conv.weight * conv.by_input(shifts[:, 0])).sum(dim=(1, 2))[:, None] + _or(conv.bias, 0)
    return [conv.replace(weight=conv.weight * conv.by_input(gains[:, 0]), bias=bias)]


def _narrowed(encode: Encode, kept: Tensor) -> Encode:
    """Works out only these of its outputs."""
    sizes = [len(own) for own in (encode.plain, encode.blank, encode.coded, encode.flagged)]
    mask = torch.zeros(sum(sizes), dtype=torch.bool, device=kept.device).index_fill_(0, kept, True)
    plain, blank, coded, flagged = mask.split(sizes)
    numbers = encode.plain[plain], encode.blank[blank], encode.fill[blank]
    return Encode(*numbers, encode.coded[coded], encode.codes[coded], encode.flagged[flagged])


def _unencoded(encode: Encode, nodes: Nodes) -> Nodes:
    """Nodes that test the table's own columns, so that a row pays only for those on its way."""
    parts = encode.plain, encode.blank, encode.coded, encode.flagged
    feature, threshold = nodes.feature.cpu().numpy(), nodes.threshold.cpu().numpy()
    part = np.repeat(np.arange(len(parts)), [*map(len, parts)])[feature]
    place = np.concatenate([np.arange(len(own)) for own in parts])[feature]
    blank, coded, flagged = part == 1, part == 2, part == 3

    if_blank = np.where(flagged, 1, np.where(coded, 0, -np.inf))
    if_blank[blank] = encode.fill.cpu().numpy()[place[blank]]
    sets = [*encode.codes.long().cpu().numpy()[:, None], np.zeros(0, dtype=np.int64)]
    splits = (threshold >= 0) & (threshold < 1)  # any other threshold sends all of an indicator's values one way
    set_of = np.where(coded, np.where(splits, place, len(sets) - 1), -1)
    beyond_all = np.where(threshold < 0, -1, 1).astype(np.float32) * np.finfo(np.float32).max
    limits = torch.from_numpy(np.where(flagged, beyond_all, threshold)).to(nodes.threshold.device)
    raw = nodes.replace(feature=torch.cat(parts)[nodes.feature], threshold=limits)
    return raw.with_tests(if_blank > threshold, set_of, sets)


def _raw_thresholds(scale: Scale, nodes: Nodes) -> Tensor:
    """For each node, the largest float32 that goes left once it is scaled.

    Dividing by the gain can be a rounding off, which sends a value on the threshold the wrong way. Scaling keeps
    the order of floats, so bisection over all of them is exact.
    """
    gain, shift = (t if t is None else t[nodes.feature] for t in (scale.gain, scale.shift))
    infinity = int(torch.tensor(math.inf).view(torch.int32))
    left, right = torch.full_like(nodes.feature, -infinity), torch.full_like(nodes.feature, infinity)
    for _ in range(32):
        middle = (left + right) >> 1
        goes_right = _float_at(middle) * _or(gain, 1) + _or(shift, 0) > nodes.threshold
        left, right = torch.where(goes_right, left, middle), torch.where(goes_right, middle, right)
    return _float_at(left)


def _float_at(place: Tensor) -> Tensor:
    """The float32 that is so many steps above or below zero."""
    return place.abs().int().view(torch.float32) * place.sign()


def _one_shift(first: Stage, second: Stage) -> list[Stage] | None:
    """Two shifts as one, where their sum is not rounded."""
    match first, second:
        case Scale(gain=None, shift=Tensor() as one), Scale(gain=None, shift=Tensor() as other):
            if bool(((total := one + other).double() == one.double() + other.double()).all()):
                return [Scale(shift=total, pinned=True)] if bool(total.any()) else []
    return None


def _large(shift: Tensor) -> bool:
    """Beside a gain, a shift is about the column's offset in standard deviations."""
    return bool((shift.abs() > LARGE_OFFSET).any())


def _centred_first(scale: Scale, stage: Affine | SparseAffine) -> list[Stage] | None:
    """Subtracts the offsets, and folds only the rest of the scaling into the weights."""
    gain, shift = (torch.as_tensor(t).double() for t in (scale.gain, scale.shift))
    offset = torch.where(gain == 0, 0, shift / gain).float()
    merged = _like(stage, stage.dense().double() * gain, _bias(stage, shift - offset * gain))
    return _if_cheaper(scale, stage, Chain([Scale(shift=offset, pinned=True), merged]))


def _uniform(values: Tensor) -> bool:
    return bool((values == values[0]).all())


def _or(values: Tensor | None, default: float) -> Tensor | float:
    return default if values is None else values


def _bias(stage: Affine | SparseAffine, shift: Tensor | None) -> Tensor | None:
    """The bias of `stage` when `shift` is no longer added to its input."""
    return stage.bias if shift is None else torch.mv(stage.dense().double(), shift.double()) + _or(stage.bias, 0)


def _like(stage: Stage, weight: Tensor, bias: Tensor | None) -> Stage:
    return SparseAffine.of(weight, bias) if isinstance(stage, SparseAffine) else Affine(weight, bias)


def _if_cheaper(first: Stage, second: Stage, merged: Stage) -> list[Stage] | None:
    return list(Chain([merged]).stages) if merged.ops().flops <= (first.ops() + second.ops()).flops else None
