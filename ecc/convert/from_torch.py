"""A user's trained module as stages, where it is a chain of layers and skip connections that stages can express."""

import copy
import math
import operator
from typing import Any

import torch
import torch.nn.functional as F
from torch import fx, nn

from ecc.convert.checking import Unconvertible
from ecc.convert.layers import deployed
from ecc.convert.paths import Paths
from ecc.convert.torch_signals import along_time
from ecc.stages import Activation, Affine, Chain, Conv, Parallel, Pool, Scale, Stage
from ecc.stages.conv import Reduction, grouped_planes
from ecc.stages.elementwise import Function
from ecc.stages.fold import fold
from ecc.stages.linear import Weighted

_FUNCTIONS: dict[Any, Function] = {
    **dict.fromkeys([nn.ReLU, F.relu, torch.relu, "relu"], "relu"),
    **dict.fromkeys([nn.Tanh, F.tanh, torch.tanh, "tanh"], "tanh"),
}
_POOLS: dict[Any, Reduction] = {nn.MaxPool2d: "max", F.max_pool2d: "max", nn.AvgPool2d: "mean", F.avg_pool2d: "mean"}
_NO_WORK = {nn.Flatten, nn.Unflatten, nn.Identity, nn.Dropout, nn.Dropout2d, F.dropout, torch.flatten, torch.reshape}
_NO_WORK |= {"flatten", "view", "reshape", "contiguous", "squeeze", "unsqueeze"}  # type: ignore[arg-type]
_NO_WORK |= {nn.Dropout1d, torch.squeeze, torch.unsqueeze}
_SUMS = {operator.add, operator.iadd, torch.add, "add", "add_"}
_JOINS = {torch.cat, torch.concat}
_AVERAGES = {nn.AdaptiveAvgPool2d, F.adaptive_avg_pool2d, torch.mean, "mean"}
# As the last layer these change no label, and are dropped.
_SOFTMAXES = {nn.LogSoftmax, nn.Softmax, F.log_softmax, F.softmax, "log_softmax", "softmax"}


def module_stages(module: nn.Module, shape: tuple[int, ...]) -> Stage:
    """Converts a trained module. `shape` is that of one input, without the batch."""
    from torch.fx.passes.shape_prop import ShapeProp

    try:
        graph = fx.symbolic_trace(nn.Sequential(copy.deepcopy(module)).cpu().eval())
        ShapeProp(graph).propagate(torch.zeros(1, *shape))
    except Exception as error:
        raise Unconvertible("branches on its input, or cannot be traced") from error
    last = next(iter(reversed(graph.graph.nodes))).args[0]
    if not isinstance(last, fx.Node):
        raise Unconvertible("gives more than its scores")
    return _Graph(graph, last).stages(last, next(iter(graph.graph.nodes)))


class _Graph:
    """Reads a traced module backwards from its `last` node."""

    def __init__(self, module: fx.GraphModule, last: fx.Node) -> None:
        self.module = module
        self.last = last
        self.paths = Paths(module.graph.nodes, _inputs)

    def stages(self, end: fx.Node, start: fx.Node) -> Chain:
        """Converts what is done to the result of `start`, up to and including `end`."""
        layers: list[nn.Module] = []
        for before, node in self.paths.take(start, end):
            layer = self.module.get_submodule(str(node.target)) if node.op == "call_module" else None
            kind = node.target if layer is None else type(layer)
            if len(_inputs(node)) > 1:
                layers.append(self._parallel(node, before))
            elif kind not in _NO_WORK and not (kind in _SOFTMAXES and node is self.last):
                converted = _layer(kind, layer, node, _shape(before), layers[-1] if layers else None)
                layers += converted.stages if isinstance(converted, Chain) else [converted]
        return Chain(deployed(layers))

    def _parallel(self, node: fx.Node, fork: fx.Node) -> Parallel:
        sources = _inputs(node)
        shape = _shape(node)
        added = node.target in _SUMS and not node.kwargs and all(_shape(source) == shape for source in sources)
        joined = node.target in _JOINS and sum(_shape(source)[0] for source in sources) == shape[0]
        if not (added or joined):
            raise _inexpressible(node.target)
        return Parallel([fold(self.stages(source, fork)) for source in sources], math.prod(shape), side_by_side=joined)


def _inexpressible(operation: Any) -> Unconvertible:
    return Unconvertible(f"uses {getattr(operation, '__name__', operation)} in a way that no stage expresses")


def _inputs(node: fx.Node) -> list[fx.Node]:
    """Returns the tensors that a node takes, in order. A size that it is told is no tensor."""
    arguments: list[fx.Node] = []
    fx.node.map_arg((node.args, node.kwargs), arguments.append)
    return [argument for argument in arguments if hasattr(argument.meta.get("tensor_meta"), "shape")]


def _shape(node: fx.Node) -> list[int]:
    return list(node.meta["tensor_meta"].shape[1:])


def _layer(kind: Any, layer: Any, node: fx.Node, shape: list[int], last: nn.Module | None) -> nn.Module:
    """Converts one node of the graph, whose input has `shape` and comes from the layer `last`."""
    converted: nn.Module | None = None
    if kind in _FUNCTIONS:
        converted = Activation(_FUNCTIONS[kind], math.prod(shape))
    elif kind is nn.Linear and len(shape) == 1:
        converted = Affine(layer.weight, layer.bias)
    elif kind is nn.Conv2d and len(shape) == 3:
        converted = _convolution(layer, node, shape)
    elif kind in (nn.BatchNorm1d, nn.BatchNorm2d) and layer.track_running_stats:
        converted = _batch_norm(layer, shape, last)
    elif kind in _POOLS and len(shape) == 3:
        converted = _pool(kind, layer, node, shape)
    elif kind in _AVERAGES and len(shape) == 3 and shape[1] == shape[2]:
        converted = _average(shape, _shape(node))
    elif len(shape) == 2:
        converted = along_time(kind, layer, node, shape)
    if converted is None:
        raise _inexpressible(kind)
    return converted


def _average(shape: list[int], out_shape: list[int]) -> Pool | None:
    """Converts a mean of square planes, if it keeps the planes apart and its tiles cover them exactly."""
    planes, side, _ = shape
    out_side = math.isqrt(math.prod(out_shape) // planes)
    if not out_side or out_shape[0] != planes or side % out_side:
        return None
    return Pool(shape, side // out_side)


def _convolution(layer: Any, node: fx.Node, shape: list[int]) -> Conv | None:
    padding = {"same": (layer.kernel_size[0] // 2,) * 2, "valid": (0, 0)}.get(layer.padding, layer.padding)
    square = all(pair[0] == pair[1] for pair in (layer.kernel_size, layer.stride, padding))
    if not square or (layer.dilation, layer.padding_mode) != ((1, 1), "zeros"):
        return None
    bias = None if layer.bias is None else layer.bias[:, None, None]
    planes = grouped_planes(shape[0], len(layer.weight), layer.groups)
    conv = Conv(layer.weight, bias, shape, layer.stride[0], padding[0], planes=planes)
    return conv if conv.out_shape == list(node.meta["tensor_meta"].shape[1:]) else None


def _batch_norm(layer: Any, shape: list[int], last: nn.Module | None) -> nn.Module:
    """Returns the layer itself if `deployed` can fold it into the one before, and otherwise a gain and a shift."""
    if isinstance(last, Weighted) and last.output_shape(shape) == shape:
        return layer
    gain = (layer.running_var + layer.eps).rsqrt() * (layer.weight if layer.affine else 1)
    shift = (layer.bias if layer.affine else 0) - layer.running_mean * gain
    return Scale(*(values.repeat_interleave(math.prod(shape[1:])) for values in (gain, shift)))


def _pool(kind: Any, layer: Any, node: fx.Node, shape: list[int]) -> Pool | None:
    """Converts a pooling if it gives the same on one image, which covers every stride, padding and rounding."""
    tile: Any = layer.kernel_size if layer else node.kwargs.get("kernel_size") or node.args[1]
    size = tile if isinstance(tile, int | fx.Node) else tile[0]
    if not isinstance(size, int):
        return None  # the module works the size out while it runs
    pool = Pool(shape, size, _POOLS[kind])
    probe = torch.arange(float(math.prod(shape))).sin().view(1, *shape)
    theirs = layer(probe) if layer else kind(probe, *node.args[1:], **node.kwargs)
    return pool if size <= min(shape[1:]) and torch.equal(theirs, pool(probe)) else None
