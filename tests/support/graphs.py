"""Builds TFLite graphs directly, which takes milliseconds where the converter takes seconds."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from edgekit.export.sparse import encode_sparse_weights

PAPER_SHAPES = [(1, 3, 4, 5), (1, 3, 4, 7), (3, 4, 5, 7), (1, 4, 5, 7)]
ACTIVATIONS = {None: 0, "relu": 1, "unit": 2, "relu6": 3, "tanh": 4}
PADDINGS = {"same": schema.Padding.SAME, "valid": schema.Padding.VALID}


def slid(side, size, stride, padding):
    return -(-side // stride) if padding == "same" else (side - size) // stride + 1


class Net:
    """Each method adds an op and returns the index of its output tensor. In int8, scales are drawn at random."""

    def __init__(self, seed=0, int8=False):
        self.int8 = int8
        self.random = np.random.default_rng(seed)
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()])
        self.inputs = []

    def shape(self, tensor):
        return tuple(self.graph.tensors[tensor].shape)

    def input(self, height, width, channels, batch=1):
        values = self.random.normal(0, 3, (batch, height, width, channels))
        self.inputs.append((values * 20).clip(-128, 127).astype(np.int8) if self.int8 else values.astype(np.float32))
        self.graph.inputs.append(self._activation(values.shape, "input"))
        return self.graph.inputs[-1]

    def output(self, *tensors):
        self.graph.outputs += [tensor for tensor in dict.fromkeys(tensors) if tensor not in self.graph.outputs]
        return self

    def constant(self, values, quantisation=None):
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        kind = getattr(schema.TensorType, values.dtype.name.upper())
        tensor = schema.TensorT(list(values.shape), kind, len(self.model.buffers) - 1, b"constant", quantisation)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def weights(self, filters, channels, size=3, shapes=PAPER_SHAPES, kept=0.3):
        """`shapes` lists each shape's taps, or is None for all of them. `kept` is the share of kernels."""
        masks = np.array([[tap in shape for tap in range(size * size)] for shape in shapes or [range(size * size)]])
        mask = masks[self.random.integers(len(masks), size=(filters, channels))]
        mask &= self.random.random((filters, channels, 1)) < kept
        values = self.random.normal(0, 1 / math.sqrt(1 + mask.sum() / filters), mask.shape) * mask
        return self._filters(values.transpose(0, 2, 1).reshape(filters, size, size, channels), axis=0)

    def conv(self, x, filters, stride=(1, 1), padding="same", activation=None, dilation=1, name=None, **weights):
        batch, height, width, channels = self.shape(x)
        kernel = weights["shared"] if "shared" in weights else self.weights(filters, channels, **weights)
        reach = (self.shape(kernel)[1] - 1) * dilation + 1
        options = schema.Conv2DOptionsT(
            PADDINGS[padding], stride[1], stride[0], ACTIVATIONS[activation], dilation, dilation
        )
        shape = (batch, slid(height, reach, stride[0], padding), slid(width, reach, stride[1], padding), filters)
        return self.op("CONV_2D", [x, kernel, self._bias(x, kernel, filters)], shape, options, name)

    def depthwise(self, x, size=3, stride=(1, 1), padding="same", activation=None, name=None):
        batch, height, width, channels = self.shape(x)
        kernel = self._filters(self.random.normal(0, 1 / size, (1, size, size, channels)), axis=3)
        options = schema.DepthwiseConv2DOptionsT(PADDINGS[padding], stride[1], stride[0], 1, ACTIVATIONS[activation])
        shape = (batch, slid(height, size, stride[0], padding), slid(width, size, stride[1], padding), channels)
        return self.op("DEPTHWISE_CONV_2D", [x, kernel, self._bias(x, kernel, channels)], shape, options, name)

    def pointwise(self, x, filters, stride=(1, 1), kept=0.2, **options):
        return self.conv(x, filters, stride, "valid", size=1, shapes=None, kept=kept, **options)

    def shortcut(self, x, filters, stride=(1, 1), name=None):
        return self.pointwise(x, filters, stride, kept=1, name=name)

    def vectors(self, batch, length):
        self.inputs.append(self.random.normal(0, 3, (batch, length)).astype(np.float32))
        self.graph.inputs.append(self._activation((batch, length), "input"))
        return self.graph.inputs[-1]

    def matrix(self, rows, columns, kept):
        mask = self.random.random((rows, columns)) < kept
        return self.constant(
            (self.random.normal(0, 1 / math.sqrt(1 + mask.sum() / rows), mask.shape) * mask).astype("f")
        )

    def dense(self, x, weights, activation=None, bias=True):
        rows = self.shape(weights)[0]
        inputs = [x, weights, self._bias(x, weights, rows) if bias else -1]
        options = schema.FullyConnectedOptionsT(ACTIVATIONS[activation])
        return self.op("FULLY_CONNECTED", inputs, (self.shape(x)[0], rows), options)

    def lookup(self, table, rows):
        """The rows' numbers are a new input."""
        self.inputs.append(np.array(rows, np.int32))
        self.graph.inputs.append(self._activation([len(rows)], "input"))
        self.graph.tensors[-1].type = schema.TensorType.INT32
        return self.op("EMBEDDING_LOOKUP", [self.graph.inputs[-1], table], (len(rows), self.shape(table)[1]))

    def pad(self, x, top, bottom, left, right, value=None, name=None):
        batch, height, width, channels = self.shape(x)
        inputs = [x, self.constant(np.array([[0, 0], [top, bottom], [left, right], [0, 0]], np.int32))]
        if value is not None:
            stored = np.array([value]).clip(-128, 127).astype(np.int8) if self.int8 else np.array([value], np.float32)
            inputs.append(self.constant(stored, self.graph.tensors[x].quantization))
        shape = (batch, height + top + bottom, width + left + right, channels)
        return self.op("PAD" if value is None else "PADV2", inputs, shape, name=name)

    def pool(self, x, size=2, stride=2, padding="valid", activation=None, name=None, kind="MAX"):
        batch, height, width, channels = self.shape(x)
        options = schema.Pool2DOptionsT(PADDINGS[padding], stride, stride, size, size, ACTIVATIONS[activation])
        shape = (batch, slid(height, size, stride, padding), slid(width, size, stride, padding), channels)
        return self.op(f"{kind}_POOL_2D", [x], shape, options, name)

    def mean(self, x, keeps_rank=False, operation="MEAN", name=None):
        batch, _, _, channels = self.shape(x)
        inputs, shape = [x, self.constant(np.array([1, 2], np.int32))], (batch, *[1, 1] * keeps_rank, channels)
        return self.op(operation, inputs, shape, schema.ReducerOptionsT(keeps_rank), name)

    def reshape(self, x, *shape):
        return self.op("RESHAPE", [x, self.constant(np.array(shape, np.int32))], shape)

    def add(self, x, y, activation=None, name=None):
        return self.op("ADD", [x, y], self.shape(x), schema.AddOptionsT(ACTIVATIONS[activation]), name)

    def unary(self, operation, x, name=None):
        return self.op(operation, [x], self.shape(x), name=name)

    def op(self, operation, inputs, shape, options=None, name=None):
        code = getattr(schema.BuiltinOperator, operation)
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        output = self._activation(shape, name or f"{operation.lower()}{len(self.graph.operators)}")
        if operation not in ("CONV_2D", "DEPTHWISE_CONV_2D", "ADD"):
            self.graph.tensors[output].quantization = self.graph.tensors[inputs[0]].quantization
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T")) if options else 0
        self.graph.operators.append(
            schema.OperatorT(len(self.model.operatorCodes) - 1, inputs, [output], kind, options)
        )
        return output

    def save(self, path, sparse=True):
        model = flatbuffer_utils.read_model_from_bytearray(flatbuffer_utils.convert_object_to_bytearray(self.model))
        if sparse:
            encode_sparse_weights(model)
        path.write_bytes(flatbuffer_utils.convert_object_to_bytearray(model))
        return path

    def split_outputs(self, flat):
        sizes = [math.prod(self.shape(tensor)) for tensor in self.graph.outputs]
        assert len(flat) == sum(sizes)
        return np.split(flat, np.cumsum(sizes)[:-1])

    def _activation(self, shape, name):
        tensor = schema.TensorT(shape=list(shape), name=name.encode())
        if self.int8:
            tensor.type = schema.TensorType.INT8
            tensor.quantization = schema.QuantizationParametersT(
                scale=[self.random.uniform(0.02, 0.12)], zeroPoint=[self.random.choice([-128, -40, 0, 25])]
            )
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def _filters(self, values, axis):
        if not self.int8:
            return self.constant(values.astype(np.float32))
        others = tuple(other for other in range(4) if other != axis)
        scales = np.maximum(np.abs(values).max(others, keepdims=True), 0.01) / 127
        return self.constant((values / scales).round().astype(np.int8), _symmetric(scales.ravel(), axis))

    def _bias(self, x, kernel, count):
        values = self.random.normal(0, 1, count)
        if not self.int8:
            return self.constant(values.astype(np.float32))
        scales = self.graph.tensors[x].quantization.scale[0] * self.graph.tensors[kernel].quantization.scale
        return self.constant((values / scales).astype(np.int32), _symmetric(scales, 0))


def _symmetric(scales, axis):
    zeros = np.zeros(len(scales), np.int64)
    return schema.QuantizationParametersT(scale=scales.astype(np.float32), zeroPoint=zeros, quantizedDimension=axis)


def residual_net(side=20, width=32, int8=False):
    """A stem, a padded pool, a plain block and a strided one, as the converter lays out a ResNet."""
    net = Net(int8=int8)
    x = net.conv(net.input(side, side, 3), width, activation="relu", name="stem", shapes=None, kept=1)
    x = net.pool(net.pad(x, 1, 1, 1, 1, -np.inf, name="pool"), 3, 2, name="pool")
    y = net.conv(net.conv(x, width, activation="relu", name="a.conv1"), width, name="a.conv2")
    x = net.add(y, x, "relu", name="a.add")
    y = net.conv(net.pad(x, 1, 1, 1, 1, name="b.conv1"), 2 * width, (2, 2), "valid", "relu", name="b.conv1")
    y = net.conv(y, 2 * width, name="b.conv2")
    x = net.add(y, net.shortcut(x, 2 * width, (2, 2), name="b.shortcut"), "relu", name="b.add")
    return net.output(x if int8 else net.unary("LOGISTIC", x, name="sigmoid"))


def mobilenet_v1():
    """The shape that XNNPACK's own sparse path needs: a strided stem, separable blocks and a mean."""
    net = Net()
    x = net.pad(net.input(32, 32, 3), 1, 1, 1, 1, name="stem")
    x = net.conv(x, 16, (2, 2), "valid", "relu6", name="stem", shapes=None, kept=1)
    for block in range(3):
        channels = net.shape(x)[3]
        x = net.depthwise(x, activation="relu6", name=f"depthwise{block}")
        x = net.pointwise(x, 2 * channels, kept=0.1, activation="relu6", name=f"pointwise{block}")
    return net.output(net.mean(x, keeps_rank=True, name="mean"))


def grow_at_random(net, choices, tensors):
    """Adds layers after `tensors`, of which the first is an input, and makes outputs of the ends and a few others."""
    for _ in range(choices.randint(2, 12)):
        tensors.append(_random_layer(net, choices, tensors))
    read = {tensor for op in net.graph.operators for tensor in op.inputs}
    return net.output(*(tensor for tensor in tensors[1:] if tensor not in read or choices.random() < 0.15))


def _random_layer(net, choices, tensors):
    x = choices.choice(tensors[-3:])
    _, height, width, channels = net.shape(x)
    activation = choices.choice([None, "relu", "relu6", "unit"])
    stride = choices.choice([(1, 1), (1, 1), (1, 1), (2, 2)])
    filters = choices.choice([channels, channels, 3, 10])
    alike = [tensor for tensor in tensors if net.shape(tensor) == net.shape(x)]
    moves = [
        lambda: net.conv(x, filters, stride, activation=activation, kept=0.6),
        lambda: net.conv(x, channels, activation=activation, kept=0.6),
        lambda: net.add(net.conv(x, filters, stride, kept=0.6), net.shortcut(x, filters, stride), activation),
        lambda: net.pointwise(x, filters, stride, 0.5, activation=activation),
        lambda: net.depthwise(x, 3, stride, activation=activation),
        lambda: net.add(x, choices.choice(alike), activation),
        lambda: net.add(choices.choice(alike), x),
        lambda: net.pad(x, *(choices.randrange(3) for _ in range(4)), choices.choice([None, None, 1.5])),
        lambda: net.pool(x, choices.choice([2, 3]), 2, "same"),
        lambda: net.unary(choices.choice(["RELU", "RELU6", "ABS"]), x),
    ]
    if min(height, width) > 3:
        moves += [lambda: net.pool(x), lambda: net.conv(x, filters, stride, "valid", kept=0.6)]
    return choices.choice(moves)()
