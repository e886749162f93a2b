"""Small .tflite and .onnx files, and what their own runtimes make of them."""

import warnings

import flatbuffers
import numpy as np
import onnxruntime
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

TYPES = {"float32": schema.TensorType.FLOAT32, "int8": schema.TensorType.INT8, "int32": schema.TensorType.INT32}


class Tflite:
    """Builds a network of random weights, layer by layer. Each method takes tensors' numbers, and returns one."""

    def __init__(self, shape, integer, seed=0):
        self.integer = integer
        self.random = np.random.RandomState(seed)
        self.graph = schema.SubGraphT(tensors=[], operators=[], inputs=[0])
        self.model = schema.ModelT(version=3, subgraphs=[self.graph], operatorCodes=[], buffers=[schema.BufferT()])
        self.input = self._activations(shape, 1.0, -128)

    def _tensor(self, shape, kind, scales=None, zero=0, values=None, axis=0):
        tensor = schema.TensorT(shape=list(shape), type=TYPES[kind], name=str(len(self.graph.tensors)))
        if scales is not None:
            scales = np.ravel(scales).tolist()
            zeros = [zero] * len(scales)
            tensor.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=zeros, quantizedDimension=axis)
        if values is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.astype(kind).tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def _activations(self, shape, scale, zero):
        return self._tensor([1, *shape], *(("int8", scale, zero) if self.integer else ("float32",)))

    def shape(self, x):
        return self.graph.tensors[x].shape[1:]

    def _levels(self, x):
        levels = self.graph.tensors[x].quantization
        return (levels.scale[0], levels.zeroPoint[0]) if levels else (1.0 if x == self.input else 0.05, 0)

    def operator(self, name, inputs, shape, options=None, levels=None):
        """Adds any operator. Its result has the first input's levels, unless others are given."""
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=min(code, 127)))
        out = self._activations(shape, *(levels or self._levels(inputs[0])))
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T")) if options else 0
        place = len(self.model.operatorCodes) - 1
        self.graph.operators.append(schema.OperatorT(place, inputs, [out], kind, options))
        return out

    def _new_levels(self):
        return self.random.uniform(0.04, 0.06), int(self.random.randint(-60, 10))

    def _weights(self, x, shape, axis):
        """Draws weights that keep the values' spread at about one, and a bias."""
        outputs = shape[axis]
        scale, zero = self._levels(x)
        codes = self.random.randint(-127, 128, shape)
        steps = self.random.uniform(0.5, 1.5, outputs) / (2500 * scale * (codes.size / outputs) ** 0.5)
        bias = self.random.randint(-3000, 3000, outputs)
        if x == self.input:  # whose pixels are not centred
            bias -= 128 * np.moveaxis(codes, axis, 0).reshape(outputs, -1).sum(axis=1)
        if self.integer:
            weights = self._tensor(shape, "int8", steps, values=codes, axis=axis)
            return weights, self._tensor([outputs], "int32", steps * scale, values=bias)
        real = np.moveaxis(np.moveaxis(codes, axis, -1) * steps, -1, axis)
        return self._tensor(shape, "float32", values=real), self._tensor(
            [outputs], "float32", values=bias * steps * scale
        )

    def _sides(self, x, size, stride, same):
        sides = zip(self.shape(x), size, stride)
        return [-(-(side if same else side - taps + 1) // step) for side, taps, step in sides]

    def conv(self, x, planes, size, stride=(1, 1), same=True, activation="RELU"):
        """Adds a convolution, or with `planes` None a depthwise one."""
        depth = self.shape(x)[-1]
        options = schema.Conv2DOptionsT() if planes else schema.DepthwiseConv2DOptionsT(depthMultiplier=1)
        options.padding = schema.Padding.SAME if same else schema.Padding.VALID
        options.strideH, options.strideW = stride
        options.fusedActivationFunction = getattr(schema.ActivationFunctionType, activation)
        weights = self._weights(x, [planes, *size, depth], 0) if planes else self._weights(x, [1, *size, depth], 3)
        shape = [*self._sides(x, size, stride, same), planes or depth]
        name = "CONV_2D" if planes else "DEPTHWISE_CONV_2D"
        return self.operator(name, [x, *weights], shape, options, self._new_levels())

    def pool(self, x, name, size, stride, same=False):
        padding = schema.Padding.SAME if same else schema.Padding.VALID
        options = schema.Pool2DOptionsT(padding, stride[1], stride[0], size[1], size[0])
        return self.operator(name, [x], [*self._sides(x, size, stride, same), self.shape(x)[-1]], options)

    def mean(self, x):
        axes = self._tensor([2], "int32", values=np.array([1, 2]))
        return self.operator("MEAN", [x, axes], self.shape(x)[-1:], schema.ReducerOptionsT(), (0.02, -100))

    def pad(self, x, top, left):
        borders = self._tensor([4, 2], "int32", values=np.array([[0, 0], [top, 0], [left, 0], [0, 0]]))
        height, width, planes = self.shape(x)
        return self.operator("PAD", [x, borders], [height + top, width + left, planes])

    def add(self, x, y):
        options = schema.AddOptionsT(schema.ActivationFunctionType.RELU)
        return self.operator("ADD", [x, y], self.shape(x), options, self._new_levels())

    def curve(self, x, name):
        levels = {"TANH": (1 / 128, 0), "LOGISTIC": (1 / 256, -128)}[name]
        return self.operator(name, [x], self.shape(x), levels=levels)

    def dense(self, x, outputs):
        weights = self._weights(x, [outputs, int(np.prod(self.shape(x)))], 0)
        options = schema.FullyConnectedOptionsT()
        return self.operator("FULLY_CONNECTED", [x, *weights], [outputs], options, self._new_levels())

    def write(self, output, path):
        self.graph.outputs = [output]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def by_litert(path, inputs):
    """Returns LiteRT's outputs for real-valued inputs. Those of an int8 network stay its integers."""
    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    [first] = interpreter.get_input_details()
    [last] = interpreter.get_output_details()
    scale, zero = first["quantization"]
    outputs = []
    for values in inputs:
        values = np.clip(np.rint(values / scale) + zero, -128, 127) if scale else values
        interpreter.set_tensor(first["index"], values.astype(first["dtype"]).reshape(first["shape"]))
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(last["index"])[0])
    return np.array(outputs)


def write_onnx(module, shape, path, **options):
    settings = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}, "dynamo": False} | options
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module.eval(), (torch.zeros(1, *shape),), path, **settings)
    return path


def by_onnxruntime(path, inputs):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")  # or some processors saturate int8 products
    return onnxruntime.InferenceSession(path, options).run(None, {"x": inputs.astype(np.float32)})[0]
