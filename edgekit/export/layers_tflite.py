"""Lists of layers as the signatures of one TFLite file, which stores equal constants once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

from edgekit.export.layers import Layer, Layers

_SAME, _VALID = schema.Padding.SAME, schema.Padding.VALID
# The first that has half-pixel centres.
_VERSIONS = {"RESIZE_BILINEAR": 3}


def layers_to_tflite(signatures: Mapping[str, Layers]) -> bytes:
    """The first signature is the main graph."""
    model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()], signatureDefs=[])
    buffers: dict[bytes, int] = {}
    codes: dict[str, int] = {}
    for number, (key, layers) in enumerate(signatures.items()):
        writer = _GraphWriter(key, buffers, codes)
        tensors: list[int] = []
        for layer in layers.items:
            tensors.append(writer.write(layer, [tensors[source] for source in layer.inputs]))
        inputs = {layer.name: tensors[place] for place, layer in enumerate(layers.items) if layer.operation == "input"}
        outputs = {name: tensors[place] for name, place in layers.outputs.items()}
        writer.graph.inputs, writer.graph.outputs = list(inputs.values()), list(outputs.values())
        ends = ([schema.TensorMapT(name, tensor) for name, tensor in side.items()] for side in (inputs, outputs))
        model.subgraphs.append(writer.graph)
        model.signatureDefs.append(schema.SignatureDefT(*ends, signatureKey=key, subgraphIndex=number))
    model.buffers += [schema.BufferT(data=np.frombuffer(content, np.uint8)) for content in buffers]
    for name in codes:
        code = getattr(schema.BuiltinOperator, name)
        model.operatorCodes.append(schema.OperatorCodeT(code, version=_VERSIONS.get(name, 1), builtinCode=code))
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


class _GraphWriter:
    def __init__(self, name: str, buffers: dict[bytes, int], codes: dict[str, int]) -> None:
        self.graph = schema.SubGraphT(tensors=[], operators=[], name=name)
        self._buffers, self._codes = buffers, codes
        self._constants: dict[tuple[int, tuple[int, ...]], int] = {}

    def write(self, layer: Layer, inputs: list[int]) -> int:
        def op(code: str, operands: Sequence[int], options: Any = None, shape: Sequence[int] = layer.shape) -> int:
            return self._op(code, operands, self._result(layer.name, shape), options)

        def integers(*values: Any) -> int:
            return self._constant(np.array(values, np.int32))

        activation = schema.ActivationFunctionType.RELU * layer.then_relu
        given = self.graph.tensors[inputs[0]].shape[1:] if inputs else []
        match layer.operation:
            case "input":
                return self._result(layer.name, layer.shape)
            case "conv":
                weights, bias = layer.constants
                if layer.stride > 1:
                    # With a stride, SAME would pad one side only.
                    padded = (given[0] + 2, given[1] + 2, given[2])
                    inputs = [op("PAD", [*inputs, integers([0, 0], [1, 1], [1, 1], [0, 0])], shape=padded)]
                options = schema.Conv2DOptionsT(
                    _VALID if layer.stride > 1 else _SAME, layer.stride, layer.stride, activation
                )
                return op("CONV_2D", [*inputs, *map(self._constant, (weights.transpose(0, 2, 3, 1), bias))], options)
            case "dense":
                return op(
                    "FULLY_CONNECTED", [*inputs, *map(self._constant, layer.constants)], schema.FullyConnectedOptionsT()
                )
            case "add":
                return op("ADD", inputs, schema.AddOptionsT(activation))
            case "scale":
                return op("MUL", [*inputs, *map(self._constant, layer.constants)], schema.MulOptionsT(activation))
            case "relu":
                return op("RELU", inputs)
            case "halve":
                return op("AVERAGE_POOL_2D", inputs, schema.Pool2DOptionsT(_VALID, 2, 2, 2, 2))
            case "enlarge":
                centred = schema.ResizeBilinearOptionsT(halfPixelCenters=True)
                return op("RESIZE_BILINEAR", [*inputs, integers(*layer.shape[:2])], centred)
            case "mean":
                return op("MEAN", [*inputs, integers(1, 2)], schema.ReducerOptionsT())
            case "confidence":
                probabilities = op("SOFTMAX", inputs, schema.SoftmaxOptionsT(1.0), given)
                best = op("REDUCE_MAX", [probabilities, integers(len(given))], schema.ReducerOptionsT(), given[:-1])
                return op("MEAN", [best, integers(1, 2)], schema.ReducerOptionsT()) if given[:-1] else best

    def _result(self, name: str, shape: Sequence[int]) -> int:
        self.graph.tensors.append(schema.TensorT([1, *shape], schema.TensorType.FLOAT32, 0, name))
        return len(self.graph.tensors) - 1

    def _constant(self, values: NDArray[Any]) -> int:
        buffer = self._buffers.setdefault(values.tobytes(), len(self._buffers) + 1)
        if (key := (buffer, values.shape)) not in self._constants:
            self._constants[key] = len(self.graph.tensors)
            kind = getattr(schema.TensorType, values.dtype.name.upper())
            self.graph.tensors.append(schema.TensorT(list(values.shape), kind, buffer, ""))
        return self._constants[key]

    def _op(self, code: str, inputs: Sequence[int], output: int, options: Any) -> int:
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T")) if options else 0
        index = self._codes.setdefault(code, len(self._codes))
        self.graph.operators.append(schema.OperatorT(index, list(inputs), [output], kind, options))
        return output
