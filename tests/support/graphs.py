"""Builds TFLite graphs directly, which takes milliseconds where the converter takes seconds."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from edgekit.export.sparse import encode_sparse_weights

PAPER_SHAPES = [(1, 3, 4, 5), (1, 3, 4, 7), (3, 4, 5, 7), (1, 4, 5, 7)]
ACTIVATIONS = {None: 0, "relu": 1, "unit": 2, "relu6": 3, "tanh": 4}
PADDINGS = {"same": schema.Padding.SAME, "valid": schema.Padding.VALID}


# In int8, these keep their input's scale, and the specification fixes those of the others.
MOVES = (
    "PAD",
    "POOL_2D",
    "RELU",
    "RESHAPE",
    "SLICE",
    "SPLIT",
    "CONCAT",
    "TRANSPOSE",
    "GATHER",
    "RESIZE",
    "DEPTH_TO",
    "TO_DEPTH",
)
FIXED_SCALES = {"LOGISTIC": (1 / 256, -128), "SOFTMAX": (1 / 256, -128), "TANH": (1 / 128, 0)}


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
        return self.tensor(batch, height, width, channels)

    def tensor(self, *shape):
        values = self.random.normal(0, 3, shape)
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
        channels //= weights.pop("groups", 1)
        kernel = weights["shared"] if "shared" in weights else self.weights(filters, channels, **weights)
        reach = (self.shape(kernel)[1] - 1) * dilation + 1
        options = schema.Conv2DOptionsT(
            PADDINGS[padding], stride[1], stride[0], ACTIVATIONS[activation], dilation, dilation
        )
        shape = (batch, slid(height, reach, stride[0], padding), slid(width, reach, stride[1], padding), filters)
        return self.op("CONV_2D", [x, kernel, self._bias(x, kernel, filters)], shape, options, name)

    def depthwise(self, x, size=3, stride=(1, 1), padding="same", activation=None, name=None, dilation=1, times=1):
        batch, height, width, channels = self.shape(x)
        channels, reach = channels * times, (size - 1) * dilation + 1
        kernel = self._filters(self.random.normal(0, 1 / size, (1, size, size, channels)), axis=3)
        options = schema.DepthwiseConv2DOptionsT(
            PADDINGS[padding], stride[1], stride[0], times, ACTIVATIONS[activation], dilation, dilation
        )
        shape = (batch, slid(height, reach, stride[0], padding), slid(width, reach, stride[1], padding), channels)
        return self.op("DEPTHWISE_CONV_2D", [x, kernel, self._bias(x, kernel, channels)], shape, options, name)

    def transposed_conv(self, x, filters, size, stride=(2, 2), padding="same", activation=None, kept=1):
        batch, height, width, channels = self.shape(x)
        sides = [
            s * by if padding == "same" else (s - 1) * by + size for s, by in zip((height, width), stride, strict=True)
        ]
        kernel, shape = self.weights(filters, channels, size, None, kept), (batch, *sides, filters)
        options = schema.TransposeConvOptionsT(PADDINGS[padding], stride[1], stride[0], ACTIVATIONS[activation])
        return self.op("TRANSPOSE_CONV", [self.ints(*shape), kernel, x, self._bias(x, kernel, filters)], shape, options)

    def pointwise(self, x, filters, stride=(1, 1), kept=0.2, **options):
        return self.conv(x, filters, stride, "valid", size=1, shapes=None, kept=kept, **options)

    def shortcut(self, x, filters, stride=(1, 1), name=None):
        return self.pointwise(x, filters, stride, kept=1, name=name)

    def vectors(self, batch, length):
        return self.tensor(batch, length)

    def matrix(self, rows, columns, kept, block=(1, 1)):
        mask = self.random.random((-(-rows // block[0]), -(-columns // block[1]))) < kept
        mask = mask.repeat(block[0], 0).repeat(block[1], 1)[:rows, :columns]
        return self._filters(self.random.normal(0, 1 / math.sqrt(1 + mask.sum() / rows), mask.shape) * mask, axis=0)

    def dense(self, x, weights, activation=None, bias=True):
        rows = self.shape(weights)[0]
        inputs = [x, weights, self._bias(x, weights, rows) if bias else -1]
        options = schema.FullyConnectedOptionsT(ACTIVATIONS[activation], keepNumDims=len(self.shape(x)) > 2)
        return self.op("FULLY_CONNECTED", inputs, (*self.shape(x)[:-1], rows), options)

    def matrix_product(self, x, y, is_transposed=False):
        shape = (*self.shape(x)[:-1], self.shape(y)[-1 - is_transposed])
        product = self.op("BATCH_MATMUL", [x, y], shape, schema.BatchMatMulOptionsT(adjY=is_transposed))
        return self.scaled(product, 0.3 * math.sqrt(self.shape(x)[-1]))

    def softmax(self, x, beta=1.0):
        return self.unary("SOFTMAX", x, options=schema.SoftmaxOptionsT(beta))

    def channel_mean(self, x, keeps_rank=True, operation="MEAN"):
        shape = (*self.shape(x)[:-1], *[1] * keeps_rank)
        return self.op(operation, [x, self.ints(-1)], shape, schema.ReducerOptionsT(keeps_rank))

    def scaled(self, x, scale, zero_point=None):
        """Gives a tensor that nothing reads yet another scale, in int8."""
        if self.int8:
            zero_point = self.graph.tensors[x].quantization.zeroPoint[0] if zero_point is None else zero_point
            self.graph.tensors[x].quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
        return x

    def like(self, x, other):
        """The same values at the other's scale."""
        wanted = self.graph.tensors[other].quantization
        if self.graph.tensors[x].quantization is not wanted:
            x = self.unary("QUANTIZE", x)
            self.graph.tensors[x].quantization = wanted
        return x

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
            inputs.append(self._padding(x, value))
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

    def ints(self, *values):
        return self.constant(np.array(values, np.int32))

    def floats(self, *shape):
        return self.reals(self.random.normal(0, 1, shape))

    def reals(self, values):
        if not self.int8:
            return self.constant(np.array(values, np.float32))
        scale = max(np.abs(values).max(), 0.01) / 100
        return self.constant(
            np.array(np.round(np.divide(values, scale)) + 9, np.int8),
            schema.QuantizationParametersT(scale=[scale], zeroPoint=[9]),
        )

    def add(self, x, y, activation=None, name=None):
        return self.binary("ADD", x, y, activation, name)

    def binary(self, operation, x, y, activation=None, name=None):
        """A float is a constant's value, and an int a tensor."""
        x, y = (self.reals(each) if isinstance(each, float) else each for each in (x, y))
        options = (
            getattr(schema, f"{operation.title()}OptionsT")(ACTIVATIONS[activation]) if len(operation) == 3 else None
        )
        return self.op(operation, [x, y], np.broadcast_shapes(self.shape(x), self.shape(y)), options, name)

    def unary(self, operation, x, name=None, options=None):
        return self.op(operation, [x], self.shape(x), options, name)

    def concatenate(self, *tensors, axis=3):
        shape = np.concatenate([np.empty(self.shape(tensor)) for tensor in tensors], axis).shape
        return self.op(
            "CONCATENATION", [self.like(x, tensors[0]) for x in tensors], shape, schema.ConcatenationOptionsT(axis)
        )

    def channels(self, x, first, end):
        shape = (*self.shape(x)[:3], end - first)
        return self.op("SLICE", [x, self.ints(0, 0, 0, first), self.ints(-1, -1, -1, end - first)], shape)

    def strided_slice(self, x, *slices):
        inputs = [self.ints(*(getattr(each, part) or 0 for each in slices)) for part in ("start", "stop")]
        masks = [sum((getattr(each, part) is None) << i for i, each in enumerate(slices)) for part in ("start", "stop")]
        inputs.append(self.ints(*(each.step or 1 for each in slices)))
        return self.op(
            "STRIDED_SLICE", [x, *inputs], np.empty(self.shape(x))[slices].shape, schema.StridedSliceOptionsT(*masks)
        )

    def split(self, x, *sizes, axis=3):
        shapes = [part.shape for part in np.split(np.empty(self.shape(x)), np.cumsum(sizes)[:-1], axis)]
        where = self.constant(np.array(axis, np.int32))
        if len(set(sizes)) == 1:
            first = self.op("SPLIT", [where, x], shapes[0], schema.SplitOptionsT(len(sizes)))
        else:
            first = self.op("SPLIT_V", [x, self.ints(*sizes), where], shapes[0], schema.SplitVOptionsT(len(sizes)))
        self.graph.operators[-1].outputs += [self._activation(shape, "part") for shape in shapes[1:]]
        for part in self.graph.tensors[first:]:
            part.quantization = self.graph.tensors[x].quantization
        return list(range(first, first + len(sizes)))

    def pad_channels(self, x, before, after, value=0.0):
        amounts = self.constant(np.array([[0, 0]] * 3 + [[before, after]], np.int32))
        shape = (*self.shape(x)[:3], before + self.shape(x)[3] + after)
        return self.op("PADV2", [x, amounts, self._padding(x, value)], shape)

    def transpose(self, x, *order):
        return self.op("TRANSPOSE", [x, self.ints(*order)], [self.shape(x)[axis] for axis in order])

    def shuffle(self, x, groups):
        *pixels, channels = self.shape(x)
        grouped = self.reshape(x, *pixels, groups, channels // groups)
        return self.reshape(self.transpose(grouped, 0, 1, 2, 4, 3), *pixels, channels)

    def gather(self, x, *channels):
        return self.op(
            "GATHER", [x, self.ints(*channels)], (*self.shape(x)[:3], len(channels)), schema.GatherOptionsT(3)
        )

    def resize(self, x, height, width, bilinear=True, pixels="half"):
        """`pixels` is half, corners or neither."""
        kind = schema.ResizeBilinearOptionsT if bilinear else schema.ResizeNearestNeighborOptionsT
        options = kind(alignCorners=pixels == "corners", halfPixelCenters=pixels == "half")
        batch, _, _, channels = self.shape(x)
        operation = "RESIZE_BILINEAR" if bilinear else "RESIZE_NEAREST_NEIGHBOR"
        return self.op(operation, [x, self.ints(height, width)], (batch, height, width, channels), options)

    def depth_to_space(self, x, block):
        batch, height, width, channels = self.shape(x)
        shape = (batch, height * block, width * block, channels // block**2)
        return self.op("DEPTH_TO_SPACE", [x], shape, schema.DepthToSpaceOptionsT(block))

    def space_to_depth(self, x, block):
        batch, height, width, channels = self.shape(x)
        shape = (batch, height // block, width // block, channels * block**2)
        return self.op("SPACE_TO_DEPTH", [x], shape, schema.SpaceToDepthOptionsT(block))

    def op(self, operation, inputs, shape, options=None, name=None):
        code = getattr(schema.BuiltinOperator, operation)
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        output = self._activation(shape, name or f"{operation.lower()}{len(self.graph.operators)}")
        if operation in FIXED_SCALES:
            self.scaled(output, *FIXED_SCALES[operation])
        elif operation not in ("TRANSPOSE_CONV", "PRELU", "LEAKY_RELU") and any(word in operation for word in MOVES):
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

    def _padding(self, x, value):
        stored = np.array([value]).clip(-128, 127).astype(np.int8) if self.int8 else np.array([value], np.float32)
        return self.constant(stored, self.graph.tensors[x].quantization)

    def _filters(self, values, axis):
        if not self.int8:
            return self.constant(values.astype(np.float32))
        others = tuple(other for other in range(values.ndim) if other != axis)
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
    return net.output(x if int8 else net.unary("ABS", x, name="abs"))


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
