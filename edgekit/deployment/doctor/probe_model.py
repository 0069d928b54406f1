"""A small network with a layer for each family of kernels, which needs no converter to make."""

import math
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

# Odd sides and widths leave partial vectors and tiles.
HEIGHT, WIDTH, CHANNELS, CLASSES = 23, 19, 3, 301
_PATTERNS = [(1, 3, 4, 5), (1, 3, 4, 7), (3, 4, 5, 7), (1, 4, 5, 7)]
# Every int8 activation has this scale, and the weights keep values within its range.
_SCALE = 1 / 32
_SAME, _VALID, _RELU = schema.Padding.SAME, schema.Padding.VALID, schema.ActivationFunctionType.RELU


class ProbeModel:
    """Its one output is the last feature map. With `with_head`, a mean and a linear layer give a second."""

    def __init__(self, int8: bool, with_head: bool = True) -> None:
        self._int8, self._random = int8, np.random.default_rng(0)
        self._graph = schema.SubGraphT(tensors=[], operators=[])
        self._model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[self._graph], buffers=[schema.BufferT()])
        values = self._random.normal(0, 1, (1, HEIGHT, WIDTH, CHANNELS))
        self.input: NDArray[Any] = (
            (values / _SCALE).round().clip(-128, 127).astype(np.int8) if int8 else values.astype(np.float32)
        )
        image = self._activation(list(values.shape))
        stem = self._convolve(image, self._weights((20, 3, 3, CHANNELS)))
        patterned = self._convolve(stem, self._weights((20, 3, 3, 20), self._pattern_mask(20, 20)))
        summed = self._op("ADD", [stem, patterned], self._shape(stem), schema.AddOptionsT())
        blocks = (self._random.random((44, 1, 1, 5)) < 0.4).repeat(4, axis=3)
        wide = self._convolve(summed, self._weights(blocks.shape, blocks))
        features = self._pool(self._depthwise(wide))
        self._graph.inputs, self._graph.outputs = [image], [features, *([self._head(features)] if with_head else [])]

    def to_bytes(self) -> bytes:
        return bytes(flatbuffer_utils.convert_object_to_bytearray(self._model))

    def _pattern_mask(self, filters: int, channels: int) -> NDArray[np.bool_]:
        shapes = np.array([[tap in pattern for tap in range(9)] for pattern in _PATTERNS])
        kernels = shapes[self._random.integers(len(shapes), size=(filters, channels))]
        kernels &= self._random.random((filters, channels, 1)) < 0.5
        return np.asarray(kernels.transpose(0, 2, 1).reshape(filters, 3, 3, channels))

    def _convolve(self, source: int, weights: list[int]) -> int:
        shape = [*self._shape(source)[:3], self._shape(weights[0])[0]]
        return self._op("CONV_2D", [source, *weights], shape, schema.Conv2DOptionsT(_SAME, 1, 1, _RELU))

    def _depthwise(self, source: int) -> int:
        weights = self._weights((1, 3, 3, self._shape(source)[3]), axis=3)
        options = schema.DepthwiseConv2DOptionsT(_SAME, 1, 1, 1)
        return self._op("DEPTHWISE_CONV_2D", [source, *weights], self._shape(source), options)

    def _pool(self, source: int) -> int:
        _, height, width, channels = self._shape(source)
        options = schema.Pool2DOptionsT(_VALID, 2, 2, 2, 2)
        return self._op("MAX_POOL_2D", [source], [1, height // 2, width // 2, channels], options)

    def _head(self, source: int) -> int:
        channels, axes = self._shape(source)[3], self._constant(np.array([1, 2], np.int32))
        mean = self._op("MEAN", [source, axes], [1, channels], schema.ReducerOptionsT())
        weights = self._weights((CLASSES, channels), self._random.random((CLASSES, channels)) < 0.03)
        return self._op("FULLY_CONNECTED", [mean, *weights], [1, CLASSES], schema.FullyConnectedOptionsT())

    def _weights(self, shape: tuple[int, ...], mask: NDArray[np.bool_] | None = None, axis: int = 0) -> list[int]:
        """And their bias."""
        count, kept = shape[axis], math.prod(shape) if mask is None else int(mask.sum())
        weights = self._random.normal(0, math.sqrt(count / kept), shape) * (1 if mask is None else mask)
        bias = self._random.normal(0, 0.1, count)
        if not self._int8:
            return [self._constant(values.astype(np.float32)) for values in (weights, bias)]
        scale = float(np.abs(weights).max()) / 127
        return [
            self._constant((weights / scale).round().astype(np.int8), scale),
            self._constant((bias / (scale * _SCALE)).round().astype(np.int32), scale * _SCALE),
        ]

    def _shape(self, tensor: int) -> list[int]:
        return list(self._graph.tensors[tensor].shape)

    def _activation(self, shape: list[int]) -> int:
        return self._tensor(shape, "INT8", 0, _SCALE) if self._int8 else self._tensor(shape, "FLOAT32", 0, None)

    def _constant(self, values: NDArray[Any], scale: float | None = None) -> int:
        self._model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return self._tensor(list(values.shape), values.dtype.name.upper(), len(self._model.buffers) - 1, scale)

    def _tensor(self, shape: list[int], kind: str, buffer: int, scale: float | None) -> int:
        quantisation = schema.QuantizationParametersT(scale=[scale], zeroPoint=[0]) if scale else None
        name = f"tensor{len(self._graph.tensors)}".encode()
        self._graph.tensors.append(schema.TensorT(shape, getattr(schema.TensorType, kind), buffer, name, quantisation))
        return len(self._graph.tensors) - 1

    def _op(self, name: str, inputs: list[int], shape: list[int], options: Any) -> int:
        code, output = getattr(schema.BuiltinOperator, name), self._activation(shape)
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        self._graph.operators.append(schema.OperatorT(len(self._model.operatorCodes), inputs, [output], kind, options))
        self._model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        return output
