"""The table of TFLite ops. Each writes the ONNX nodes that do its work."""

import itertools
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from onnx import helper

from edgekit.models.tflite.writer import TO_CHANNEL_FIRST, TO_CHANNEL_LAST, OnnxWriter, node_name


class Op(NamedTuple):
    kind: str
    inputs: list[int]
    outputs: list[int]
    options: Any

    @property
    def output(self) -> int:
        return self.outputs[0]


Translation = Callable[[OnnxWriter, Op], None]
OPS: dict[str, Translation] = {}

_ACTIVATIONS = {code: name for name, code in vars(schema.ActivationFunctionType).items() if name.isupper()}
_CLAMPS = {"RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}
_SAME_NAME = "ABS ADD CEIL COS DIV ELU EQUAL EXP FLOOR GREATER LESS LOG MUL NEG POW RELU ROUND SIGN SIN SQRT SUB TANH"
_ONE_NODE = {name: name.capitalize() for name in _SAME_NAME.split()} | {
    "GREATER_EQUAL": "GreaterOrEqual",
    "HARD_SWISH": "HardSwish",
    "LESS_EQUAL": "LessOrEqual",
    "LOGICAL_AND": "And",
    "LOGICAL_NOT": "Not",
    "LOGICAL_OR": "Or",
    "LOGISTIC": "Sigmoid",
    "MAXIMUM": "Max",
    "MINIMUM": "Min",
    "PRELU": "PRelu",
    "SELECT": "Where",
    "SELECT_V2": "Where",
}
_SEVERAL_NODES: dict[str, Any] = {
    "ADD_N": lambda w, op, *terms: reduce(lambda a, b: w.node("Add", a, b), terms),
    "CAST": lambda w, op, x: w.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(w.values[op.output].dtype)),
    "GELU": lambda w, op, x: w.node("Gelu", x, approximate="tanh" if op.options and op.options.approximate else "none"),
    "LEAKY_RELU": lambda w, op, x: w.node("LeakyRelu", x, alpha=op.options.alpha),
    "NOT_EQUAL": lambda w, op, a, b: w.node("Not", w.node("Equal", a, b)),
    "RSQRT": lambda w, op, x: w.node("Reciprocal", w.node("Sqrt", x)),
    "SQUARE": lambda w, op, x: w.node("Mul", x, x),
    "SQUARED_DIFFERENCE": lambda w, op, a, b: w.node("Mul", *[w.node("Sub", a, b)] * 2),
}
_REDUCTIONS = {"MEAN": "ReduceMean", "SUM": "ReduceSum", "REDUCE_MAX": "ReduceMax", "REDUCE_MIN": "ReduceMin"}


def translates(*kinds: str) -> Callable[[Translation], Translation]:
    def register(function: Translation) -> Translation:
        OPS.update(dict.fromkeys(kinds, function))
        return function

    return register


def _activated(w: OnnxWriter, kind: str, value: str) -> str:
    if kind in _CLAMPS:
        return w.node("Clip", value, *map(w.number, _CLAMPS[kind]))
    return value if kind == "NONE" else w.node(_ONE_NODE[kind], value)


def _finish(w: OnnxWriter, op: Op, value: str, channel_first: bool = False) -> None:
    fused = _ACTIVATIONS[getattr(op.options, "fusedActivationFunction", 0)]
    w.put(op.output, _activated(w, fused, value), channel_first)


def _axis(axis: int, channel_first: bool) -> int:
    return TO_CHANNEL_LAST[axis] if channel_first else int(axis)


def _by_axis(values: Sequence[Any], channel_first: bool) -> list[Any]:
    return [values[axis] for axis in TO_CHANNEL_FIRST] if channel_first else list(values)


def _reshaped(w: OnnxWriter, value: str, like: int) -> str:
    return w.node("Reshape", value, w.integers(*w.shape(like)))


@translates(*_ONE_NODE, *_SEVERAL_NODES, *_CLAMPS)
def _elementwise(w: OnnxWriter, op: Op) -> None:
    first = w.is_channel_first(*op.inputs) and len(w.shape(op.output)) == 4
    operands = [w.get(tensor, first) for tensor in op.inputs]
    if op.kind in _CLAMPS:
        value = _activated(w, op.kind, *operands)
    else:
        value = (
            w.node(_ONE_NODE[op.kind], *operands) if op.kind in _ONE_NODE else _SEVERAL_NODES[op.kind](w, op, *operands)
        )
    _finish(w, op, value, first)


def _window(options: Any, large: Sequence[int], small: Sequence[int], kernel: Sequence[int]) -> dict[str, list[int]]:
    """From the shapes on both sides of it. TFLite puts an odd row or column of padding at the end."""
    strides = [options.strideH, options.strideW]
    dilations = [getattr(options, f"dilation{side}Factor", 1) for side in "HW"]
    sides = zip(large[1:3], small[1:3], kernel, strides, dilations, strict=True)
    totals = [max(0, (few - 1) * stride + (taps - 1) * gap + 1 - many) for many, few, taps, stride, gap in sides]
    pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    return {"kernel_shape": list(kernel), "strides": strides, "dilations": dilations, "pads": pads}


def _bias(w: OnnxWriter, op: Op, place: int) -> str:
    has_bias = len(op.inputs) > place and op.inputs[place] >= 0
    return w.constant(w.stored(op.inputs[place]) if has_bias else np.zeros(w.shape(op.output)[-1], np.float32))


# From the order of TFLite's weights to that of PyTorch's.
WEIGHT_ORDERS = {"CONV_2D": (0, 3, 1, 2), "DEPTHWISE_CONV_2D": (3, 0, 1, 2), "FULLY_CONNECTED": (0, 1)}


@translates("CONV_2D", "DEPTHWISE_CONV_2D")
def _convolution(w: OnnxWriter, op: Op) -> None:
    source, weights = op.inputs[0], w.stored(op.inputs[1]).transpose(WEIGHT_ORDERS[op.kind])
    window = _window(op.options, w.shape(source), w.shape(op.output), weights.shape[2:])
    operands, groups = (w.get(source, True), w.weights(weights, op.output)), w.shape(source)[3] // weights.shape[1]
    _finish(w, op, w.node("Conv", *operands, _bias(w, op, 2), name=node_name(op.output), group=groups, **window), True)


@translates("TRANSPOSE_CONV")
def _transposed_convolution(w: OnnxWriter, op: Op) -> None:
    source, weights = op.inputs[2], w.stored(op.inputs[1]).transpose(3, 0, 1, 2)
    window = _window(op.options, w.shape(op.output), w.shape(source), weights.shape[2:])
    operands = w.get(source, True), w.weights(weights, op.output), _bias(w, op, 3)
    _finish(w, op, w.node("ConvTranspose", *operands, **window), True)


@translates("FULLY_CONNECTED")
def _fully_connected(w: OnnxWriter, op: Op) -> None:
    source, weights = op.inputs[:2]
    rows, shape = w.get(source), [*w.shape(op.output)[:-1], w.shape(weights)[1]]
    if shape != w.shape(source):
        rows = w.node("Reshape", rows, w.integers(*shape))
    if weights in w.computed:
        product = w.node("MatMul", rows, w.node("Transpose", w.get(weights), perm=[1, 0]))
    else:
        product = w.node("MatMul", rows, w.weights(w.stored(weights).T, op.output), name=node_name(op.output))
    _finish(w, op, w.node("Add", product, _bias(w, op, 2)))


@translates("BATCH_MATMUL")
def _product(w: OnnxWriter, op: Op) -> None:
    def operand(tensor: int, is_transposed: bool) -> str:
        *outer, rows, columns = range(len(w.shape(tensor)))
        return w.node("Transpose", w.get(tensor), perm=[*outer, columns, rows]) if is_transposed else w.get(tensor)

    _finish(w, op, w.node("MatMul", *map(operand, op.inputs, (op.options.adjX, op.options.adjY))))


@translates("AVERAGE_POOL_2D", "MAX_POOL_2D")
def _pool(w: OnnxWriter, op: Op) -> None:
    (source,), kernel = op.inputs, (op.options.filterHeight, op.options.filterWidth)
    window = _window(op.options, w.shape(source), w.shape(op.output), kernel)
    _finish(
        w, op, w.node("MaxPool" if op.kind == "MAX_POOL_2D" else "AveragePool", w.get(source, True), **window), True
    )


@translates("PAD", "PADV2", "MIRROR_PAD")
def _pad(w: OnnxWriter, op: Op) -> None:
    (source, amounts, *filling), mode = op.inputs, "constant"
    if op.kind == "MIRROR_PAD":
        # With one row, the mirror that repeats the edge is the edge.
        mode = "reflect" if op.options.mode == schema.MirrorPadMode.REFLECT else "edge"
    first = w.is_channel_first(source)
    pads = np.array(_by_axis(list(w.stored(amounts)), first)).T.ravel()
    value = [w.constant(w.stored(tensor).reshape(())) for tensor in filling]
    _finish(w, op, w.node("Pad", w.get(source, first), w.integers(*pads), *value, mode=mode), first)


@translates("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(w: OnnxWriter, op: Op) -> None:
    centres = (
        "align_corners" if op.options.alignCorners else "half_pixel" if op.options.halfPixelCenters else "asymmetric"
    )
    how = {"mode": "linear", "coordinate_transformation_mode": centres}
    if op.kind == "RESIZE_NEAREST_NEIGHBOR":
        how |= {"mode": "nearest", "nearest_mode": "floor" if centres == "asymmetric" else "round_prefer_ceil"}
    # Channels may yet be pruned, so only the two sides are given.
    sizes = w.integers(*w.shape(op.output)[1:3])
    _finish(w, op, w.node("Resize", w.get(op.inputs[0], True), "", "", sizes, axes=[2, 3], **how), True)


@translates("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def _shuffle(w: OnnxWriter, op: Op) -> None:
    kind = op.kind.title().replace("_", "")
    _finish(w, op, w.node(kind, w.get(op.inputs[0], True), blocksize=op.options.blockSize), True)


@translates(*_REDUCTIONS)
def _reduction(w: OnnxWriter, op: Op) -> None:
    source, keeps = op.inputs[0], bool(op.options and op.options.keepDims)
    axes = {int(axis) % len(w.shape(source)) for axis in w.stored(op.inputs[1]).ravel()}
    # What is left must be in the same order in both layouts.
    first = w.is_channel_first(source) and (keeps or 3 in axes or {1, 2} <= axes)
    places = w.integers(*sorted(_axis(axis, first) for axis in axes))
    _finish(w, op, w.node(_REDUCTIONS[op.kind], w.get(source, first), places, keepdims=keeps), first and keeps)


@translates("SOFTMAX", "LOG_SOFTMAX")
def _softmax(w: OnnxWriter, op: Op) -> None:
    first, beta = w.is_channel_first(*op.inputs), getattr(op.options, "beta", 1)
    source = w.get(op.inputs[0], first)
    scaled = source if beta == 1 else w.node("Mul", source, w.number(beta))
    _finish(w, op, w.node(op.kind.title().replace("_", ""), scaled, axis=_axis(-1, first)), first)


@translates("L2_NORMALIZATION")
def _unit_length(w: OnnxWriter, op: Op) -> None:
    _finish(w, op, w.node("LpNormalization", w.get(op.inputs[0]), axis=-1, p=2))


@translates("ARG_MAX")
def _argmax(w: OnnxWriter, op: Op) -> None:
    found = w.node("ArgMax", w.get(op.inputs[0]), axis=int(w.stored(op.inputs[1]).item()), keepdims=0)
    _finish(w, op, _SEVERAL_NODES["CAST"](w, op, found))


@translates("CONCATENATION")
def _concatenation(w: OnnxWriter, op: Op) -> None:
    first = w.is_channel_first(*op.inputs)
    _finish(w, op, w.node("Concat", *(w.get(of, first) for of in op.inputs), axis=_axis(op.options.axis, first)), first)


@translates("PACK")
def _pack(w: OnnxWriter, op: Op) -> None:
    parts = (w.node("Unsqueeze", w.get(tensor), w.integers(op.options.axis)) for tensor in op.inputs)
    _finish(w, op, w.node("Concat", *parts, axis=op.options.axis))


@translates("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def _reshape(w: OnnxWriter, op: Op) -> None:
    source = op.inputs[0]
    # An image of one pixel has the same order in both layouts.
    is_pixel = w.is_channel_first(source) and w.shape(source)[1:3] == [1, 1]
    if len(shape := w.shape(op.output)) == 4 and shape[1:3] == [1, 1]:
        _finish(w, op, w.node("Reshape", w.get(source, is_pixel), w.integers(*_by_axis(shape, True))), True)
    else:
        _finish(w, op, _reshaped(w, w.get(source, is_pixel), op.output))


@translates("TRANSPOSE")
def _transpose(w: OnnxWriter, op: Op) -> None:
    first = w.is_channel_first(op.inputs[0])
    order = [_axis(axis, first) for axis in w.stored(op.inputs[1]) % len(w.shape(op.output))]
    _finish(w, op, w.node("Transpose", w.get(op.inputs[0], first), perm=order))


def _sliced(w: OnnxWriter, source: int, output: int, cuts: Sequence[slice]) -> None:
    """`output` may lack the axes of which one place is taken."""
    shape = w.shape(source)
    ranges = [range(*cut.indices(side)) for cut, side in itertools.zip_longest(cuts, shape, fillvalue=slice(None))]  # type: ignore[arg-type]
    keeps_axes = [*map(len, ranges)] == w.shape(output)
    first = w.is_channel_first(source) and keeps_axes
    value = w.get(source, first)
    for axis, taken in enumerate(ranges):
        if taken != range(shape[axis]):
            # In ONNX, -1 would count from the end.
            stop = taken.stop if taken.stop >= 0 else -shape[axis] - 1
            value = w.node("Slice", value, *map(w.integers, (taken.start, stop, _axis(axis, first), taken.step)))
    w.put(output, value if keeps_axes else _reshaped(w, value, output), first)


@translates("SLICE")
def _slice(w: OnnxWriter, op: Op) -> None:
    starts, sides = w.stored(op.inputs[1]).tolist(), w.shape(op.output)
    _sliced(w, op.inputs[0], op.output, [slice(start, start + side) for start, side in zip(starts, sides, strict=True)])


@translates("STRIDED_SLICE")
def _strided_slice(w: OnnxWriter, op: Op) -> None:
    if op.options.ellipsisMask or op.options.newAxisMask or op.options.offset:
        raise ValueError("it has an ellipsis, a new axis or an offset")
    cuts = []
    for axis, (start, stop, step) in enumerate(zip(*(w.stored(of).tolist() for of in op.inputs[1:]), strict=True)):
        masks = (op.options.beginMask, op.options.endMask, op.options.shrinkAxisMask)
        no_start, no_stop, is_one = (mask >> axis & 1 for mask in masks)
        whole = slice(None if no_start else start, None if no_stop else stop, step)
        cuts.append(slice(start, start + 1 or None) if is_one else whole)
    _sliced(w, op.inputs[0], op.output, cuts)


@translates("SPLIT", "SPLIT_V", "UNPACK")
def _split(w: OnnxWriter, op: Op) -> None:
    source, start = op.inputs[op.kind == "SPLIT"], 0
    axis = op.options.axis if op.kind == "UNPACK" else w.stored(op.inputs[0 if op.kind == "SPLIT" else 2]).item()
    axis %= len(w.shape(source))
    for output in op.outputs:
        side = 1 if op.kind == "UNPACK" else w.shape(output)[axis]
        _sliced(w, source, output, [slice(None)] * axis + [slice(start, start := start + side)])


@translates("GATHER", "EMBEDDING_LOOKUP")
def _gather(w: OnnxWriter, op: Op) -> None:
    table, places = op.inputs if op.kind == "GATHER" else reversed(op.inputs)
    stored = w.get(table) if table in w.computed else w.weights(w.stored(table), op.output)
    _finish(w, op, w.node("Gather", stored, w.get(places), axis=getattr(op.options, "axis", 0)))


@translates("BROADCAST_TO", "TILE")
def _repeat(w: OnnxWriter, op: Op) -> None:
    kind = "Tile" if op.kind == "TILE" else "Expand"
    _finish(w, op, w.node(kind, w.get(op.inputs[0]), w.integers(*w.stored(op.inputs[1]))))
