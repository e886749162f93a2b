"""A user's trained module as stages, where it is a straight chain of layers that stages can express."""

import copy
import math
import operator
from typing import Any

import torch
import torch.nn.functional as F
from torch import fx, nn

from ecc.learners.convert.checking import Unconvertible
from ecc.learners.networks.learners import deployed
from ecc.stages import Activation, Affine, Chain, Conv, Pool, Scale, Stage
from ecc.stages.conv import Reduction
from ecc.stages.elementwise import Function

_FUNCTIONS: dict[Any, Function] = {
    **dict.fromkeys([nn.ReLU, F.relu, torch.relu, "relu"], "relu"),
    **dict.fromkeys([nn.Tanh, F.tanh, torch.tanh, "tanh"], "tanh"),
}
_POOLS: dict[Any, Reduction] = {nn.MaxPool2d: "max", F.max_pool2d: "max", nn.AvgPool2d: "mean", F.avg_pool2d: "mean"}
_IDLE = {nn.Flatten, nn.Unflatten, nn.Identity, nn.Dropout, nn.Dropout2d, F.dropout, torch.flatten, torch.reshape}
_IDLE |= {"flatten", "view", "reshape", "contiguous"}  # type: ignore[arg-type]
_SIZES = {"size", getattr, operator.getitem}
_LAST = {nn.LogSoftmax, nn.Softmax, F.log_softmax, F.softmax, "log_softmax", "softmax"}  # these keep the order


def module_stages(module: nn.Module, shape: tuple[int, ...]) -> Stage:
    from torch.fx.passes.shape_prop import ShapeProp

    try:
        graph = fx.symbolic_trace(nn.Sequential(copy.deepcopy(module)).cpu().eval())
    except Exception as error:
        raise Unconvertible("branches on its input, or cannot be traced") from error
    ShapeProp(graph).propagate(torch.zeros(1, *shape))
    previous, *nodes, _ = (
        node for node in graph.graph.nodes if node.target not in _SIZES or "tensor_meta" in node.meta
    )
    layers: list[nn.Module] = []
    for node in nodes:
        layer = graph.get_submodule(node.target) if node.op == "call_module" else None
        kind = node.target if layer is None else type(layer)
        if not node.args or node.args[0] is not previous or "tensor_meta" not in previous.meta:
            raise Unconvertible("is not a straight chain of layers")
        before, previous = list(previous.meta["tensor_meta"].shape[1:]), node
        if kind not in _IDLE and not (kind in _LAST and node is nodes[-1]):
            layers.append(_layer(kind, layer, node, before, layers[-1] if layers else None))
    device = next(iter(module.state_dict().values()), torch.zeros(0)).device
    return Chain(deployed(layers)).to(device)


def _layer(kind: Any, layer: Any, node: fx.Node, shape: list[int], last: nn.Module | None) -> nn.Module:
    if kind in _FUNCTIONS:
        return Activation(_FUNCTIONS[kind], math.prod(shape))
    if kind is nn.Linear and len(shape) == 1:
        return Affine(layer.weight, layer.bias)
    if kind is nn.Conv2d:
        size, stride = layer.kernel_size[0], layer.stride[0]
        padding = {"same": (size // 2,) * 2, "valid": (0, 0)}.get(layer.padding, layer.padding)
        square = all(pair[0] == pair[1] for pair in (layer.kernel_size, layer.stride, padding))
        if square and (layer.groups, layer.dilation, layer.padding_mode) == (1, (1, 1), "zeros"):
            conv = Conv(
                layer.weight, None if layer.bias is None else layer.bias[:, None, None], shape, stride, padding[0]
            )
            if conv.out_shape == list(node.meta["tensor_meta"].shape[1:]):
                return conv
    if kind in (nn.BatchNorm1d, nn.BatchNorm2d) and layer.track_running_stats:
        if isinstance(last, Conv if len(shape) == 3 else Affine):
            return layer
        gain = (layer.running_var + layer.eps).rsqrt() * (layer.weight if layer.affine else 1)
        shift = (layer.bias if layer.affine else 0) - layer.running_mean * gain
        return Scale(*(values.repeat_interleave(math.prod(shape[1:])) for values in (gain, shift)))
    if kind in _POOLS and len(shape) == 3:
        tile: Any = layer.kernel_size if layer else node.kwargs.get("kernel_size") or node.args[1]
        pool = Pool(shape, tile if isinstance(tile, int) else tile[0], _POOLS[kind])
        probe = torch.arange(float(math.prod(shape))).sin().view(1, *shape)
        theirs = layer(probe) if layer else kind(probe, *node.args[1:], **node.kwargs)
        if torch.equal(theirs, pool(probe)):
            return pool
    raise Unconvertible(f"uses {getattr(kind, '__name__', kind)} in a way that no stage expresses")
