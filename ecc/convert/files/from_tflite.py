"""Reading a .tflite file, through LiteRT's classes for its schema."""

from typing import Any

import numpy as np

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
from ecc.errors import EccError

PLANES_FIRST = View.transposing(0, 3, 1, 2)
PLANES_LAST = View.transposing(0, 2, 3, 1)
TYPES = {"FLOAT32": "<f4", "FLOAT16": "<f2", "INT32": "<i4", "INT64": "<i8", "INT8": "i1", "UINT8": "u1"}
SIGNED_ZERO = 128  # the byte that stands for an int8 of 0
ACTIVATIONS: dict[str, Step] = {
    "RELU": Clamp(0),
    "RELU6": Clamp(0, 6),
    "TANH": Curve("tanh"),
    "LOGISTIC": Curve("sigmoid"),
    "HARD_SWISH": Curve("hardswish"),
}


def read_tflite(content: bytes) -> Network:
    try:
        from ai_edge_litert import schema_py_generated as schema
    except ImportError:
        raise EccError("A .tflite file needs LiteRT. In ecc's folder, run: pip install '.[tflite]'") from None
    if not schema.Model.ModelBufferHasIdentifier(content, 0):
        raise Unconvertible("is damaged, or is no .tflite file: it does not begin as one")
    return _Reader(schema, schema.ModelT.InitFromPackedBuf(content, 0)).network()


def _name(enumeration: type, code: int) -> str:
    return next((name for name, value in vars(enumeration).items() if value == code), f"code {code}")


class _Reader:
    def __init__(self, schema: Any, model: Any) -> None:
        self.schema = schema
        self.model = model
        self.graph = model.subgraphs[0]
        self.producers = {int(tensor): operator for operator in self.graph.operators for tensor in operator.outputs}

    def network(self) -> Network:
        graph = self.graph
        if len(graph.inputs) != 1 or len(graph.outputs) != 1:
            raise Unconvertible(f"has {len(graph.inputs)} inputs and {len(graph.outputs)} outputs, not one of each")
        [first] = graph.inputs

        def operator_of(tensor: str) -> Operator:
            if tensor == str(first):
                return Operator("its input", ("input",), self._rounding(first))
            return self._operator(int(tensor))

        output = str(graph.outputs[0])
        operators = needed_operators("input", output, operator_of)
        return Network("input", self._shape(first)[1:], output, channels_last=True, operators=operators)

    def _shape(self, tensor: int) -> tuple[int, ...]:
        return tuple(map(int, self.graph.tensors[tensor].shape))

    def _type(self, tensor: int) -> str:
        return _name(self.schema.TensorType, self.graph.tensors[tensor].type)

    def _rounding(self, tensor: int) -> list[Step]:
        """Returns the step that rounds to a tensor's levels, if it has any."""
        kind = self._type(tensor)
        if kind == "FLOAT32":
            return []
        if kind not in ("INT8", "UINT8"):
            raise unsupported(f"activations of the type {kind}")
        levels = self.graph.tensors[tensor].quantization
        return [Levels(float(levels.scale[0]), int(levels.zeroPoint[0]) + (SIGNED_ZERO if kind == "INT8" else 0))]

    def _operator_name(self, operator: Any) -> str:
        code = self.model.operatorCodes[operator.opcodeIndex]
        if code.customCode:
            return code.customCode.decode(errors="replace")
        return _name(self.schema.BuiltinOperator, max(code.builtinCode, code.deprecatedBuiltinCode))

    def _stored(self, tensor: int) -> int | None:
        """Returns the tensor that holds a constant's numbers, which may be in fewer bits, or None for no constant."""
        if (producer := self.producers.get(tensor)) is None:
            return None if tensor in self.graph.inputs else tensor
        source = producer.inputs[0]
        is_constant = source not in self.producers and source not in self.graph.inputs
        return source if is_constant and self._operator_name(producer) == "DEQUANTIZE" else None

    def _constant(self, tensor: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Returns a constant's numbers less their zero point, and their scales if they have any."""
        stored = self._stored(tensor)
        if stored is None:
            raise unsupported("weights or settings that depend on its input")
        described = self.graph.tensors[stored]
        if self._type(stored) not in TYPES or described.sparsity:
            raise unsupported(f"{'sparse ' if described.sparsity else ''}weights of the type {self._type(stored)}")
        content = bytes(self.model.buffers[described.buffer].data)
        values = np.frombuffer(content, TYPES[self._type(stored)]).reshape(self._shape(stored))
        levels = described.quantization
        if values.dtype.kind == "f" or levels is None or levels.scale is None or not len(levels.scale):
            return values, None
        return values.astype(np.int64) - int(levels.zeroPoint[0]), np.asarray(levels.scale, np.float32)

    def _real(self, tensor: int) -> np.ndarray:
        values, scales = self._constant(tensor)
        return values.astype(np.float64) * (1 if scales is None else scales)

    def _weights(self, operator: Any, *order: int) -> Weights:
        """Returns an operator's weights with their axes in this order, and its bias."""
        values, scales = self._constant(operator.inputs[1])
        values = values.transpose(order)
        has_bias = len(operator.inputs) > 2 and operator.inputs[2] >= 0
        bias = self._real(operator.inputs[2]) if has_bias else None
        return Weights(values, None if scales is None else np.broadcast_to(scales, len(values)), bias)

    def _operator(self, tensor: int) -> Operator:
        operator = self.producers[tensor]
        name = self._operator_name(operator)
        operands = operator.inputs if name in ("ADD", "SUB", "MUL", "CONCATENATION") else operator.inputs[:1]
        inputs = tuple(str(operand) for operand in operands if self._stored(operand) is None)
        steps = self._steps(name, operator, len(inputs))
        if fused := getattr(operator.builtinOptions, "fusedActivationFunction", 0):
            activation = _name(self.schema.ActivationFunctionType, fused)
            if activation not in ACTIVATIONS:
                raise unsupported(name, f"with {activation}")
            steps.append(ACTIVATIONS[activation])
        return Operator(name, inputs, steps + self._rounding(tensor))

    def _steps(self, name: str, operator: Any, n_inputs: int) -> list[Step]:
        options = operator.builtinOptions
        reshaping = View.reshaping(self._shape(operator.outputs[0]))
        match name:
            case "CONV_2D" | "DEPTHWISE_CONV_2D":
                if (options.dilationHFactor, options.dilationWFactor) != (1, 1):
                    raise unsupported(name, "with dilation")
                weights = self._weights(operator, *((0, 3, 1, 2) if name == "CONV_2D" else (3, 0, 1, 2)))
                convolution = Convolution(weights, (options.strideH, options.strideW))
                return self._sliding(operator, convolution, weights.values.shape[2:], ZERO)
            case "AVERAGE_POOL_2D" | "MAX_POOL_2D":
                size = options.filterHeight, options.filterWidth
                stride = options.strideH, options.strideW
                pooling = Pooling("max" if name == "MAX_POOL_2D" else "mean", size, stride, SIGNED_ZERO)
                return self._sliding(operator, pooling, size, NOTHING)
            case "MEAN" | "REDUCE_MAX":
                rank = len(self._shape(operator.inputs[0]))
                axes = sorted(int(axis) % rank for axis in self._constant(operator.inputs[1])[0].flat)
                if rank not in (3, 4) or axes != list(range(1, rank - 1)):
                    raise unsupported(name, f"over the axes {axes}")
                return [View.transposing(0, rank - 1, *axes), Pooling("mean" if name == "MEAN" else "max"), reshaping]
            case "FULLY_CONNECTED":
                return [Dense(self._weights(operator, 0, 1)), reshaping]
            case "ADD" if n_inputs == 2:
                return [Joining()]
            case "ADD" | "SUB" | "MUL":
                return [self._with_a_constant(name, operator, n_inputs)]
            case "CONCATENATION" if n_inputs == len(operator.inputs):
                return [Joining(options.axis)]
            case "RESHAPE" | "SQUEEZE" | "EXPAND_DIMS":
                return [reshaping]
            case "TRANSPOSE":
                return [View.transposing(*self._constant(operator.inputs[1])[0].tolist())]
            case "PAD":
                return [View.padding(*self._constant(operator.inputs[1])[0].T.tolist())]
            case "LEAKY_RELU":
                return [Curve("leaky_relu", float(options.alpha))]
            case "SOFTMAX" | "LOG_SOFTMAX":
                return ["softmax"]
            case "QUANTIZE" | "DEQUANTIZE":
                return []
        if name not in ACTIVATIONS:
            raise unsupported(f"the operator {name}")
        return [ACTIVATIONS[name]]

    def _sliding(self, operator: Any, step: Convolution | Pooling, size: Any, border: int) -> list[Step]:
        """Returns a window's step between those that bring the planes first, pad them, and put them last again."""
        if operator.builtinOptions.padding != self.schema.Padding.SAME:
            return [PLANES_FIRST, step, PLANES_LAST]
        before, after = same_borders(self._shape(operator.inputs[0])[1:3], size, step.stride or size)
        return [PLANES_FIRST, View.padding([0, 0, *before], [0, 0, *after], border), step, PLANES_LAST]

    def _with_a_constant(self, name: str, operator: Any, n_inputs: int) -> Scaling:
        if n_inputs != 1:
            raise unsupported(name, "of two tensors")
        comes_first = self._stored(operator.inputs[0]) is not None
        constant = self._real(operator.inputs[0 if comes_first else 1])
        if name == "SUB":
            return Scaling(-1, constant) if comes_first else Scaling(shift=-constant)
        return Scaling(gain=constant) if name == "MUL" else Scaling(shift=constant)
