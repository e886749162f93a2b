"""A stored model as one ONNX file.

A graph runs all its nodes on all rows, so trees and cascades give their early exits' answers but do all the work.
"""

import json
from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from ecc import stages
from ecc.errors import EccError, require
from ecc.exports import onnx_signals
from ecc.exports.inputs import column_metadata, describe_input
from ecc.runs.classifier import Model
from ecc.stages import Stage
from ecc.stages.elementwise import EXP_FLOOR, TINY
from ecc.stages.linear import Weighted
from ecc.stages.nodes import Nodes
from ecc.stages.search import ROUNDING

OPSET, IR_VERSION = 17, 8
MOST_BYTES = 2**31 - 2**20  # what one protobuf file can hold
OUTPUTS = {
    "label": "An index into the metadata's list of classes, from 0, not the class itself. -1 is a rejection.",
    "scores": "A score for each class, in that order.",
    "probabilities": "A calibrated probability for each class, in that order.",
    "class": "The class itself. It is empty for a rejection.",
}


class Graph:
    """`g.Add(a, b)` adds a node and returns its output's name. Any argument that is not a name becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        return partial(self.node, operator)

    def node(self, operator: str, *inputs: Any, outputs: int = 1, name: str | None = None, **attributes: Any) -> Any:
        names = [name or f"{operator}_{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(operator, [*map(self.constant, inputs)], names, **attributes))
        return names[0] if outputs == 1 else names

    def constant(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def float(self, x: Any) -> str:
        return self.Cast(x, to=TensorProto.FLOAT)

    def squares(self, x: str) -> str:
        return self.ReduceSumSquare(x, axes=[-1])

    def margin(self, scores: str) -> str:
        first, second = self.Split(self.TopK(scores, [2], outputs=2)[0], axis=-1, outputs=2)
        return self.Sub(first, second)

    def one_hot(self, labels: str, classes: int) -> str:
        return self.float(self.Equal(self.Unsqueeze(labels, [-1]), np.arange(classes)))


def to_onnx(model: Model) -> bytes:
    require(
        model.quantiser is None,
        f"{model.run.label} is an integer model, which is made for C. Use format=c, or for ONNX train it with floats.",
    )
    g, features, classes = Graph(), model.run.result["data"]["features"], len(model.classes)
    x = g.Where(g.IsNaN("features"), model.guard, "features") if model.schema.columns else "features"
    scores = g.Identity(nodes(model.stages, g, x), name="scores")
    logits = g.Add(g.Mul(scores, float(model.calibration.gain)), model.calibration.offsets)
    label = g.Identity(_decision(model, g, scores, g.Softmax(logits, name="probabilities")), name="label")
    g.Gather(names := _class_names(model), label, name="class")
    require(
        sum(len(c.raw_data) for c in g.constants) < MOST_BYTES,
        f"{model.run.label} is over the 2 GB that one ONNX file can hold.",
    )
    outputs = [
        _port("label", TensorProto.INT64, [], OUTPUTS["label"]),
        *(_port(name, TensorProto.FLOAT, [classes], OUTPUTS[name]) for name in ("scores", "probabilities")),
        _port("class", helper.np_dtype_to_tensor_dtype(names.dtype), [], OUTPUTS["class"]),
    ]
    inputs = [_port("features", TensorProto.FLOAT, [features], "Raw values, as the model's description lists them.")]
    graph = helper.make_graph(g.nodes, "ecc", inputs, outputs, g.constants)
    proto = helper.make_model(
        graph, producer_name="ecc", opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
    )
    about_outputs = [f"Output {name}: {meaning}" for name, meaning in OUTPUTS.items()]
    proto.doc_string = "\n".join([model.run.label, *describe_input(model), *about_outputs])
    metadata = {"classes": model.classes, "columns": column_metadata(model), "outputs": OUTPUTS}
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in metadata.items()})
    onnx.checker.check_model(proto)
    return proto.SerializeToString()


def _port(name: str, kind: int, shape: list[int], meaning: str) -> Any:
    return helper.make_tensor_value_info(name, kind, ["batch", *shape], meaning)


def _decision(model: Model, g: Graph, scores: str, probabilities: str) -> str:
    if model.rule is None:
        return g.ArgMax(scores, axis=1, keepdims=0)
    if model.rule.offsets:
        return g.ArgMax(g.Add(scores, model.rule.offsets), axis=1, keepdims=0)
    expected = g.MatMul(probabilities, model.rule.costs)
    label = g.ArgMin(expected, axis=1, keepdims=0)
    if model.rule.reject_cost is None:
        return label
    return g.Where(g.Greater(g.ReduceMin(expected, axes=[1], keepdims=0), float(model.rule.reject_cost)), -1, label)


def _class_names(model: Model) -> np.ndarray:
    """Whole numbers if the labels came as such, and otherwise text. Index -1, a rejection, gives the empty text."""
    rejects = model.rule is not None and model.rule.reject_cost is not None
    if not rejects and all(type(label) is int and abs(label) < 2**63 for label in model.labels):
        return np.array(model.labels, dtype=np.int64)
    return np.array([*model.classes, ""], dtype=object)


@singledispatch
def nodes(stage: Stage, g: Graph, x: str) -> str:
    """Adds the nodes of `stage` on the flat rows `x`. Register a new stage with `@nodes.register`."""
    match stage:
        case stages.Chain():
            for part in stage.stages:
                x = nodes(part, g, x)
            return x
        case stages.Affine():
            return _finish(stage, g, g.MatMul(x, g.float(stage.weight.T)))
        case stages.SparseAffine():  # runtimes multiply dense matrices faster
            return nodes(
                stages.Affine(stage.replace(step=None).dense().to(stage.weight.dtype), stage.bias, stage.step), g, x
            )
        case stages.Scale():
            x = x if stage.gain is None else g.Mul(x, stage.gain)
            return x if stage.shift is None else g.Add(x, stage.shift)
        case stages.Select():
            return g.Gather(x, stage.columns, axis=1)
        case stages.Encode():
            places = stage.plain, stage.blank, stage.coded, stage.flagged
            plain, blank, coded, flagged = (g.Gather(x, at, axis=1) if len(at) else None for at in places)
            parts = (
                plain,
                blank and g.Where(g.IsNaN(blank), stage.fill, blank),
                coded and g.float(g.Equal(coded, stage.codes)),
                flagged and g.float(g.IsNaN(flagged)),
            )
            return g.Concat(*filter(None, parts), axis=1)
        case stages.Activation(function="exp"):
            return g.Exp(g.Max(g.Mul(x, float(stage.amount)), EXP_FLOOR))
        case stages.Activation(function="pow"):
            return g.Pow(x, float(stage.amount))
        case stages.Activation(function="step"):
            return g.float(g.Greater(x, 0.0))
        case stages.Activation():
            return g.node(stage.function.capitalize(), x)
        case stages.Normalise():
            x = g.Pad(x, [0, 0, 0, 1], float(stage.extra)) if stage.extra else x
            return g.Div(x, g.Sqrt(g.Add(g.squares(x), TINY)))
        case stages.Powers():
            return g.Concat(*(g.Pow(x, float(power + 1)) for power in range(stage.degree)), axis=1)
        case stages.SumSquares():
            return g.Sub(stage.bias, g.Flatten(g.squares(g.Reshape(x, [0, len(stage.bias), stage.size]))))
        case stages.Maxima():
            return g.ReduceMax(g.Reshape(x, [0, stage.runs, stage.size]), axes=[2], keepdims=0)
        case stages.Conv():
            x = g.Pad(
                g.Reshape(x, [0, *stage.shape]), [0, 0, stage.padding, stage.padding] * 2, float(stage.background)
            )
            return g.Flatten(
                _finish(stage, g, g.Conv(x, g.float(stage.spread(stage.weight)), strides=[stage.stride] * 2))
            )
        case stages.Pool():
            pool = g.AveragePool if stage.function == "mean" else g.MaxPool
            return g.Flatten(
                pool(g.Reshape(x, [0, *stage.shape]), kernel_shape=[stage.size] * 2, strides=[stage.size] * 2)
            )
        case stages.Distances():
            squares = g.Add(nodes(stage.products, g, x), norm := g.squares(x))
            return g.Where(g.Greater(squares, g.Mul(norm, ROUNDING)), squares, 0.0)
        case stages.Neighbours():
            nearest = g.TopK(nodes(stage.products, g, x), [stage.k], largest=0, outputs=2)[1]
            return g.ReduceSum(g.one_hot(g.Gather(stage.labels, nearest), stage.classes), [1], keepdims=0)
        case stages.Aesa():
            raise EccError(
                "ONNX cannot express k-AESA's search, which depends on each row. Use format=c, "
                "or export knnc: its answers are the same."
            )
        case stages.Forest():
            return _at_exit(
                g, g.one_hot(_leaves(stage.nodes, g, x), stage.classes), [float(lead) for lead in stage.needed()]
            )
        case stages.Trees():
            return _trees(stage, g, x)
        case stages.Parallel():
            results = [nodes(path, g, x) for path in stage.paths]
            return g.Concat(*results, axis=1) if stage.side_by_side else g.Sum(*results)
        case stages.Sum():
            return g.Sum(*(g.Mul(nodes(member, g, x), gain) for member, gain in zip(stage.members, stage.gains)))
        case stages.Cascade():
            answer = g.Mul(nodes(stage.members[-1], g, x), stage.gains[-1])
            for i in reversed(range(len(stage.thresholds))):
                own = nodes(stage.members[i], g, x)
                answer = g.Where(g.Less(g.margin(own), stage.thresholds[i]), answer, g.Mul(own, stage.gains[i]))
            return answer
    raise EccError(
        f"The stage {type(stage).__name__} has no ONNX form. docs/adding-a-model.md says how to give it one."
    )


nodes.register(stages.Conv1d, onnx_signals.convolution)
nodes.register(stages.Pad1d, onnx_signals.padding)
nodes.register(stages.Pool1d, onnx_signals.pooling)
nodes.register(stages.Spectrogram, onnx_signals.spectrogram)
nodes.register(stages.Statistics, onnx_signals.statistics)


def _finish(stage: Weighted, g: Graph, sums: str) -> str:
    sums = sums if stage.step is None else g.Mul(sums, stage.step)
    return sums if stage.bias is None else g.Add(sums, stage.bias)


def _leaves(trees: Nodes, g: Graph, x: str) -> str:
    """rows × trees. Every tree takes as many steps as the deepest, standing still once it is at a leaf."""
    node = g.Expand(trees.roots[None], g.Shape(g.Slice(x, [0], [1], [1])))
    if len(trees.feature):
        feature, branch, passes = g.constant(trees.feature), g.constant(trees.branch.flatten()), _test(trees, g)
        for _ in range(int(trees.depths().max())):
            at = g.Max(node, 0)
            right = passes(g.GatherElements(x, g.Gather(feature, at), axis=1), at)
            node = g.Where(
                g.Less(node, 0), node, g.Gather(branch, g.Add(g.Mul(at, 2), g.Cast(right, to=TensorProto.INT64)))
            )
    return g.Sub(-1, node)


def _test(trees: Nodes, g: Graph) -> Callable[[str, str], str]:
    """As `Nodes.passes`."""
    if trees.test is None:
        threshold = g.constant(trees.threshold)
        return lambda values, at: g.Greater(values, g.Gather(threshold, at))
    tests = trees.tests()
    low, high, members, row = map(g.constant, (tests.low, tests.high, tests.members.flatten(), tests.row))

    def passes(values: str, at: str) -> str:
        between = g.And(g.Greater(values, g.Gather(low, at)), g.LessOrEqual(values, g.Gather(high, at)))
        code = g.Cast(g.Clip(g.Where(between, values, 0.0), 0.0, tests.members.shape[1] - 1.0), to=TensorProto.INT64)
        return g.And(between, g.Gather(members, g.Add(code, g.Gather(row, at))))

    return passes


def _trees(stage: stages.Trees, g: Graph, x: str) -> str:
    count, classes = len(stage.column), len(stage.bias)
    steps = g.Gather(stage.values, _leaves(stage.nodes, g, x))
    if stage.values.shape[1] < classes:
        steps = g.Mul(steps, torch.eye(classes)[stage.column])
    if stage.lead is None:
        return g.Add(g.ReduceSum(steps, [1], keepdims=0), stage.bias)
    start = torch.nn.functional.pad(stage.bias[None], (0, 0, 0, count - 1))
    return _at_exit(
        g, g.Add(steps, start), [np.inf if (tree + 1) % stage.stride else float(stage.lead) for tree in range(count)]
    )


def _at_exit(g: Graph, steps: str, leads: list[float]) -> str:
    """The running sums of `steps` (rows × trees × classes) at the first tree where the margin reaches its lead."""
    sums = g.CumSum(steps, 1)
    settled = g.GreaterOrEqual(g.margin(sums), np.array([*leads[:-1], -1.0])[:, None])
    return g.GatherND(sums, g.ArgMax(g.float(settled), axis=1, keepdims=0), batch_dims=1)
