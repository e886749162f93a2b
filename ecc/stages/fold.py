"""Merging neighbouring stages, so that nobody is charged for work that they would not deploy."""

import torch
from torch import Tensor

from ecc.stages.base import Chain, Stage
from ecc.stages.conv import Conv
from ecc.stages.elementwise import Scale, Select
from ecc.stages.linear import Affine, SparseAffine
from ecc.stages.trees import Forest, Trees


def fold(stage: Stage) -> Chain:
    stages = list(Chain([stage]).stages)
    # From the end, so that a narrow last matrix swallows all that it can.
    i = len(stages) - 2
    while i >= 0:
        merged = _merge(stages[i], stages[i + 1])
        if merged is None:
            i -= 1
        else:
            stages[i : i + 2] = merged
            i = min(i + len(merged) - 1, len(stages) - 2)
    return Chain(stages)


def _merge(first: Stage, second: Stage) -> list[Stage] | None:
    if getattr(first, "step", None) is not None or getattr(second, "step", None) is not None:
        return None  # 8-bit weights would become floats again
    match first, second:
        case Scale(), Scale():
            gain = first.gain if second.gain is None else second.gain * _or(first.gain, 1)
            return [Scale(gain, second.shift if first.shift is None else second(first.shift[None])[0])]
        case Scale(), Select():
            return [second, Scale(*(t if t is None else t[second.columns] for t in (first.gain, first.shift)))]
        case Scale(), Affine() | SparseAffine():
            weight = second.dense().double()
            return _if_cheaper(first, second, _like(second, weight * _or(first.gain, 1), _bias(second, first.shift)))
        case Scale(gain=Tensor() as gains, shift=Tensor() as shifts), Conv() if _uniform(gains) and _uniform(shifts):
            moved = (second.weight.sum(dim=(1, 2, 3)) * shifts[0])[:, None, None] + _or(second.bias, 0)
            background = round(float((second.background - shifts[0]) / gains[0]), 6)
            return [second.replace(weight=second.weight * gains[0], bias=moved, background=background)]
        case Affine(), Scale():
            bias = second.shift if first.bias is None else second(first.bias[None])[0]
            return [Affine((first.weight.T * _or(second.gain, 1)).T, bias)]
        case Affine(), Affine() | SparseAffine():
            outputs, inputs = len(second.dense()), first.weight.shape[1]
            if outputs * inputs > first.weight.numel() + second.weight.numel():
                return None
            weight = second.dense().double() @ first.weight.double()
            return _if_cheaper(first, second, Affine(weight, _bias(second, first.bias)))
        case Scale(), Forest() | Trees() if first.gain is None or bool((first.gain > 0).all()):
            nodes = second.nodes
            threshold = nodes.threshold.double() - (0 if first.shift is None else first.shift[nodes.feature])
            threshold = threshold / (1 if first.gain is None else first.gain[nodes.feature])
            return [second.replace(nodes=nodes.replace(threshold=threshold))]
        case Select(), Forest() | Trees():
            return [second.replace(nodes=second.nodes.replace(feature=first.columns[second.nodes.feature]))]
    return None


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
    return [merged] if merged.ops().flops <= (first.ops() + second.ops()).flops else None
