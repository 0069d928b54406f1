"""Turns a net into the other kinds of quantised file."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

INT8, UINT8, INT32, FLOAT32 = (getattr(schema.TensorType, name) for name in ("INT8", "UINT8", "INT32", "FLOAT32"))
LAYERS = {
    getattr(schema.BuiltinOperator, name): axis
    for name, axis in [("CONV_2D", 0), ("FULLY_CONNECTED", 0), ("DEPTHWISE_CONV_2D", 3)]
}


def _layers(net):
    """Each op with weights, and the axis of its filters."""
    codes = [net.model.operatorCodes[op.opcodeIndex].builtinCode for op in net.graph.operators]
    return [(op, LAYERS[code]) for op, code in zip(net.graph.operators, codes, strict=True) if code in LAYERS]


def _values(net, tensor, kind):
    return net.model.buffers[tensor.buffer].data.view(kind).reshape(tensor.shape)


def _store(net, tensor, values, scales, zero_points, axis=0):
    net.model.buffers[tensor.buffer].data = np.frombuffer(values.tobytes(), np.uint8)
    tensor.type = getattr(schema.TensorType, values.dtype.name.upper())
    tensor.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=zero_points, quantizedDimension=axis)


def as_uint8(net):
    """Of an int8 net. Each layer's weights get one scale, and a zero point of their own that is far from the middle."""
    tensors = net.graph.tensors
    for op, _ in _layers(net):
        source, weights, bias = (tensors[index] for index in op.inputs)
        zero, scale = int(net.random.choice([3, 90, 128, 200])), float(np.mean(weights.quantization.scale)) / 2
        _store(
            net,
            weights,
            (_values(net, weights, np.int8).astype(int) * 2 + zero).clip(0, 255).astype(np.uint8),
            [scale],
            [zero],
        )
        _store(net, bias, _values(net, bias, np.int32), [scale * source.quantization.scale[0]], [0])
    for tensor in tensors:
        if tensor.type == INT8:
            if tensor.buffer:
                net.model.buffers[tensor.buffer].data = net.model.buffers[tensor.buffer].data ^ 0x80
            tensor.type, old = UINT8, tensor.quantization
            tensor.quantization = schema.QuantizationParametersT(scale=old.scale, zeroPoint=[old.zeroPoint[0] + 128])
    net.inputs = [values.view(np.uint8) ^ 0x80 for values in net.inputs]
    return net


def round_weights(net):
    """Of a float net: to values that int8 holds exactly. Returns each layer, with those and their scales."""
    rounded = []
    for op, axis in _layers(net):
        weights = net.graph.tensors[op.inputs[1]]
        values = _values(net, weights, np.float32)
        scales = np.abs(values).max(tuple(set(range(values.ndim)) - {axis}), keepdims=True).clip(0.01) / np.float32(127)
        stored = (values / scales).round().astype(np.int8)
        net.model.buffers[weights.buffer].data = np.frombuffer((stored * scales).tobytes(), np.uint8)
        rounded.append((op, axis, stored, scales.ravel()))
    return rounded


def with_int8_weights(net, rounded, is_dequantised):
    """The layers read the int8 themselves, or else a DEQUANTIZE comes first."""
    for op, axis, stored, scales in rounded:
        _store(net, net.graph.tensors[op.inputs[1]], stored, scales, [0] * len(scales), axis)
        if is_dequantised:
            op.inputs[1] = net.op("DEQUANTIZE", [op.inputs[1]], stored.shape)
            net.graph.operators.insert(0, net.graph.operators.pop())
    return net


def switch_precision(net, x):
    """Between int8 and float32, for this tensor and the layers that are added next."""
    net.int8 = not net.int8
    return net.unary("QUANTIZE" if net.int8 else "DEQUANTIZE", x)
