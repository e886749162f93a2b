"""A user's layers along time as stages. Each function gives None for what no stage expresses."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import fx, nn

from ecc.stages import Chain, Conv1d, Pad1d, Pool1d, Stage
from ecc.stages.signal.conv import Reduction

_POOLS: dict[Any, Reduction] = {
    **dict.fromkeys(
        [nn.MaxPool1d, F.max_pool1d, nn.AdaptiveMaxPool1d, F.adaptive_max_pool1d, torch.amax, "amax"], "max"
    ),
    **dict.fromkeys(
        [nn.AvgPool1d, F.avg_pool1d, nn.AdaptiveAvgPool1d, F.adaptive_avg_pool1d, torch.mean, "mean"], "mean"
    ),
    **dict.fromkeys([torch.sum, "sum"], "sum"),
}


def along_time(kind: Any, layer: Any, node: fx.Node, shape: list[int]) -> Stage | None:
    """Converts one node of a traced module. `shape` is that of its input: channels × time."""
    if kind is nn.Conv1d:
        return _convolution(layer, shape)
    if kind in (nn.ConstantPad1d, nn.ZeroPad1d):
        return _padding(shape, layer.padding, layer.value)
    if kind is F.pad and node.kwargs.get("mode", "constant") == "constant":
        return _padding(shape, node.kwargs.get("pad") or node.args[1], node.kwargs.get("value") or 0)
    return _pooling(kind, layer, node, shape) if kind in _POOLS else None


def _padding(shape: list[int], sides: Any, value: Any = 0) -> Pad1d | None:
    plain = len(sides) == 2 and all(isinstance(side, int) and side >= 0 for side in sides)
    return Pad1d(torch.full((shape[0],), float(value)), shape, *sides) if plain else None


def _convolution(layer: Any, shape: list[int]) -> Stage | None:
    reach = layer.dilation[0] * (layer.kernel_size[0] - 1)
    sides = {"same": (reach // 2, reach - reach // 2), "valid": (0, 0)}.get(layer.padding, layer.padding * 2)
    if any(sides) and layer.padding_mode != "zeros":
        return None
    padding = _padding(shape, sides) if any(sides) else None
    bias = None if layer.bias is None else layer.bias[:, None]
    conv = Conv1d(layer.weight, bias, padding.out_shape if padding else shape, layer.stride[0], layer.dilation[0])
    return Chain([padding, conv]) if padding else conv


def _pooling(kind: Any, layer: Any, node: fx.Node, shape: list[int]) -> Pool1d | None:
    """Searches for the size and stride that give the same outputs on one window, which covers every option."""
    if any(isinstance(argument, fx.Node) for argument in (*node.args[1:], *node.kwargs.values())):
        return None
    probe = torch.arange(float(math.prod(shape))).square().sin().view(1, *shape)
    function = layer or (getattr(torch.Tensor, kind) if isinstance(kind, str) else kind)
    theirs = function(probe, *node.args[1:], **node.kwargs)
    if not isinstance(theirs, torch.Tensor) or theirs.numel() % shape[0]:
        return None
    length = theirs.numel() // shape[0]
    for stride in range(shape[1] // max(length - 1, 1), 0, -1) if length > 1 else [shape[1]]:
        most = shape[1] - (length - 1) * stride
        for size in range(most, max(most - stride, 0), -1):
            pool = Pool1d(shape, size, stride, _POOLS[kind])
            if torch.allclose(pool(probe).flatten(), theirs.flatten(), atol=1e-6):
                return pool
    return None
