"""Reading an .onnx file: in floats, or in int8 as pairs of QuantizeLinear and DequantizeLinear.

ONNX Runtime runs it once on zeros. That checks the file, and gives every tensor's shape and every constant's value.
"""

import copy
import math
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from ecc.convert.checking import Unconvertible
from ecc.convert.files.network import (
    NOTHING,
    ZERO,
    Clamp,
    Convolution,
    Curve,
    Dense,
    Joining,
    Levels,
    Network,
    Operator,
    Pooling,
    Scaling,
    Step,
    View,
    Weights,
    needed_operators,
    same_borders,
    unsupported,
)

ONLY_FATAL = 4  # of ONNX Runtime's messages, since we raise its errors
MOST_INPUT_VALUES = 2**24
SIMPLE: dict[str, list[Step]] = {
    "Relu": [Clamp(0)],
    "Tanh": [Curve("tanh")],
    "Sigmoid": [Curve("sigmoid")],
    "HardSwish": [Curve("hardswish")],
    "GlobalAveragePool": [Pooling("mean")],
    "GlobalMaxPool": [Pooling("max")],
    "Softmax": ["softmax"],
    "LogSoftmax": ["softmax"],
    "Identity": [],
    "Dropout": [],
    "DequantizeLinear": [],
}


def read_onnx(content: bytes) -> Network:
    model = onnx.load_from_string(content)
    graph = model.graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    inputs = [tensor for tensor in graph.input if tensor.name not in stored]
    if len(inputs) != 1 or len(graph.output) != 1:
        raise Unconvertible(f"has {len(inputs)} inputs and {len(graph.output)} outputs, not one of each")
    for node in graph.node:
        if node.domain not in ("", "ai.onnx"):
            raise unsupported(f"the operator {node.domain}.{node.op_type}")
    first = inputs[0].name
    zeros = _zeros_for(inputs[0])
    reader = _Reader(graph, first, stored | {first: zeros} | _all_tensors(model, {first: zeros}))
    operators = needed_operators(first, graph.output[0].name, reader.operator)
    return Network(first, zeros.shape[1:], graph.output[0].name, channels_last=False, operators=operators)


def _zeros_for(described: onnx.ValueInfoProto) -> np.ndarray:
    tensor = described.type.tensor_type
    batch, *shape = (side.dim_value for side in tensor.shape.dim)
    if not all(shape):
        raise Unconvertible("has an input of no fixed size. Export it with only its batch left open")
    if tensor.elem_type != onnx.TensorProto.FLOAT:
        raise unsupported(f"an input of the type {onnx.TensorProto.DataType.Name(tensor.elem_type)}")
    if max(batch, 1) * math.prod(shape) > MOST_INPUT_VALUES:
        raise Unconvertible(f"has an input of more than {MOST_INPUT_VALUES:,} values")
    return np.zeros((max(batch, 1), *shape), np.float32)


def _all_tensors(model: onnx.ModelProto, feed: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    model = copy.deepcopy(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = ONLY_FATAL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return dict(zip(names, session.run(names, feed)))


class _Reader:
    def __init__(self, graph: onnx.GraphProto, first: str, tensors: dict[str, np.ndarray]) -> None:
        self.tensors = tensors
        self.producers = {name: node for node in graph.node for name in node.output}
        self.varying = {first}  # the tensors whose values depend on the input's
        for node in graph.node:
            if node.op_type != "Shape" and self.varying.intersection(node.input):
                self.varying.update(node.output)

    def operator(self, tensor: str) -> Operator:
        node = self.producers[tensor]
        inputs = tuple(name for name in node.input if name in self.varying)
        if len(inputs) > 1 and node.op_type not in ("Add", "Concat"):
            raise unsupported(node.op_type, "of two tensors")
        return Operator(node.op_type, inputs, self._steps(node, len(inputs)))

    def _operand(self, node: onnx.NodeProto, place: int, default: Any = None) -> Any:
        return self.tensors[node.input[place]] if len(node.input) > place and node.input[place] else default

    def _steps(self, node: onnx.NodeProto, n_inputs: int) -> list[Step]:
        name = node.op_type
        settings = _settings(node)
        reshaping = View.reshaping(self.tensors[node.output[0]].shape)
        match name:
            case "Conv":
                weights = self._weights(node)
                size = weights.values.shape[2:]
                return [self._border(node, size, ZERO), Convolution(weights, settings.get("strides", [1] * len(size)))]
            case "MaxPool" | "AveragePool":
                size = settings["kernel_shape"]
                pooling = Pooling(
                    "max" if name == "MaxPool" else "mean", size, settings.get("strides", [1] * len(size))
                )
                return [self._border(node, size, NOTHING), pooling]
            case "ReduceMean" | "ReduceMax":
                rank = self._operand(node, 0).ndim
                axes = sorted(int(axis) % rank for axis in settings.get("axes", self._operand(node, 1, [])))
                if rank not in (3, 4) or len(axes) != rank - 2 or 0 in axes:
                    raise unsupported(name, f"over the axes {axes}")
                [planes] = set(range(1, rank)) - set(axes)
                return [
                    View.transposing(0, planes, *axes),
                    Pooling("mean" if name == "ReduceMean" else "max"),
                    reshaping,
                ]
            case "Gemm" | "MatMul":
                plain = settings.get("alpha", 1) == settings.get("beta", 1) == 1 and not settings.get("transA")
                if not plain or node.input[0] not in self.varying or self._operand(node, 1).ndim != 2:
                    raise unsupported(name, "as other than a dense layer")
                return [Dense(self._weights(node, transposed=not settings.get("transB"))), reshaping]
            case "BatchNormalization":
                gain, shift, mean, variance = (self._operand(node, place).astype(float) for place in range(1, 5))
                gain = gain / np.sqrt(variance + settings.get("epsilon", 1e-5))
                by_plane = -1, *[1] * (self._operand(node, 0).ndim - 2)
                return [Scaling(gain.reshape(by_plane), (shift - mean * gain).reshape(by_plane))]
            case "Add" if n_inputs == 2:
                return [Joining()]
            case "Add" | "Sub" | "Mul" | "Div":
                return [self._with_a_constant(node)]
            case "Concat" if n_inputs == len(node.input):
                return [Joining(settings["axis"])]
            case "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze":
                return [reshaping]
            case "Transpose":
                return [View.transposing(*settings["perm"])]
            case "Pad":
                filling = settings.get("value") or self._operand(node, 2, 0)
                if settings.get("mode", b"constant") != b"constant" or filling or len(node.input) > 3:
                    raise unsupported(name, "with other than zeros on every axis")
                return [View.padding(*np.reshape(settings.get("pads", self._operand(node, 1)), (2, -1)).tolist())]
            case "Clip":
                low = settings.get("min", self._operand(node, 1, -math.inf))
                return [Clamp(float(low), float(settings.get("max", self._operand(node, 2, math.inf))))]
            case "LeakyRelu":
                return [Curve("leaky_relu", settings.get("alpha", 0.01))]
            case "HardSigmoid" if np.allclose([settings.get("alpha", 0.2), settings.get("beta", 0.5)], [1 / 6, 0.5]):
                return [Curve("hardsigmoid")]
            case "QuantizeLinear":
                return [self._levels(node)]
        if name not in SIMPLE:
            raise unsupported(f"the operator {name}")
        return SIMPLE[name]

    def _levels(self, node: onnx.NodeProto) -> Levels:
        kind = self.tensors[node.output[0]].dtype
        scale = self._operand(node, 1)
        if kind not in (np.int8, np.uint8) or scale.size != 1:
            raise unsupported(node.op_type, "to other than bytes with one scale")
        return Levels(scale.item(), int(self._operand(node, 2, np.array(0)).item()) - int(np.iinfo(kind).min))

    def _whole_numbers(self, tensor: str) -> tuple[np.ndarray, np.ndarray] | None:
        """Returns the integers behind a constant, less their zero point, and the scale of each."""
        node = self.producers.get(tensor)
        if node is None or node.op_type != "DequantizeLinear":
            return None
        codes = self._operand(node, 0).astype(np.int64)
        scales = self._operand(node, 1)
        shape = [1] * codes.ndim
        if scales.size > 1:
            shape[_settings(node).get("axis", 1)] = -1
        zeros = self._operand(node, 2, np.array(0)).reshape(shape)
        return codes - zeros, np.broadcast_to(scales.reshape(shape), codes.shape)

    def _weights(self, node: onnx.NodeProto, transposed: bool = False) -> Weights:
        bias = self._operand(node, 2)
        if bias is not None and (whole_bias := self._whole_numbers(node.input[2])):
            bias = whole_bias[0] * whole_bias[1].astype(float)  # which float32 may have rounded
        bias = None if bias is None else bias.reshape(-1)
        if (whole := self._whole_numbers(node.input[1])) is None:
            values = self._operand(node, 1)
            return Weights(values.T if transposed else values, None, bias)
        codes, scales = (part.T if transposed else part for part in whole)
        scales = scales.reshape(len(codes), -1)
        if (scales != scales[:, :1]).any():
            raise unsupported(node.op_type, "with more than one scale for an output")
        return Weights(codes, scales[:, 0], bias)

    def _border(self, node: onnx.NodeProto, size: Any, value: int) -> View:
        """Returns the padding of a convolution or a pooling."""
        settings = _settings(node)
        if len(size) > 2 or any(dilation != 1 for dilation in settings.get("dilations", [])):
            raise unsupported(node.op_type, "in three dimensions" if len(size) > 2 else "with dilation")
        sides = self._operand(node, 0).shape[2:]
        stride = settings.get("strides", [1] * len(size))
        before, after = np.reshape(settings.get("pads", [0, 0] * len(size)), (2, -1)).tolist()
        if (automatic := settings.get("auto_pad")) in (b"SAME_UPPER", b"SAME_LOWER"):
            before, after = same_borders(sides, size, stride)[:: 1 if automatic == b"SAME_UPPER" else -1]
        # A pooling that rounds its number of windows up has a last one that reaches further.
        reach = (np.array(self.tensors[node.output[0]].shape[2:]) - 1) * stride + size
        after = np.maximum(after, reach - sides - before).tolist()
        return View.padding([0, 0, *before], [0, 0, *after], value)

    def _with_a_constant(self, node: onnx.NodeProto) -> Scaling:
        comes_first = node.input[0] not in self.varying
        constant = self._operand(node, 0 if comes_first else 1).astype(float)
        if node.op_type == "Div":
            if comes_first:
                raise unsupported("Div", "by a tensor")
            return Scaling(gain=1 / constant)
        if node.op_type == "Sub":
            return Scaling(-1, constant) if comes_first else Scaling(shift=-constant)
        return Scaling(gain=constant) if node.op_type == "Mul" else Scaling(shift=constant)


def _settings(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
