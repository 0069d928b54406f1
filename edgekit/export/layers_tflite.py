"""Lists of layers as the signatures of one TFLite file."""

from collections.abc import Mapping, Sequence
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from edgekit.export.flatbuffer import GraphWriter, ModelWriter
from edgekit.export.layers import Layer, Layers

_SAME, _VALID = schema.Padding.SAME, schema.Padding.VALID


def layers_to_tflite(signatures: Mapping[str, Layers]) -> bytes:
    """The first signature is the main graph."""
    file = ModelWriter()
    for key, layers in signatures.items():
        writer = file.add_graph(key)
        tensors = write_layers(writer, layers, {})
        inputs = {layer.name: tensors[place] for place, layer in enumerate(layers.items) if layer.operation == "input"}
        writer.sign(key, inputs, {name: tensors[place] for name, place in layers.outputs.items()})
    return file.to_bytes()


def write_layers(writer: GraphWriter, layers: Layers, kernels: Mapping[str, int]) -> list[int]:
    """Returns each layer's result. `kernels` are tensors that stand in for those of the layers so named."""
    tensors: list[int] = []
    for layer in layers.items:
        tensors.append(_write(writer, layer, [tensors[source] for source in layer.inputs], kernels.get(layer.name)))
    return tensors


def _write(writer: GraphWriter, layer: Layer, inputs: list[int], kernel: int | None) -> int:
    def op(code: str, operands: Sequence[int], options: Any = None, shape: Sequence[int] = layer.shape) -> int:
        return writer.op(code, operands, writer.tensor([1, *shape], layer.name), options)

    activation, integers = schema.ActivationFunctionType.RELU * layer.then_relu, writer.integers
    given = writer.shape(inputs[0])[1:] if inputs else []
    match layer.operation:
        case "input":
            return writer.input([1, *layer.shape], layer.name)
        case "conv":
            weights, bias = layer.constants
            if layer.stride > 1 and weights.shape[-1] > 1:
                # With a stride, SAME would pad one side only.
                padded = (given[0] + 2, given[1] + 2, given[2])
                inputs = [op("PAD", [*inputs, integers([0, 0], [1, 1], [1, 1], [0, 0])], shape=padded)]
            options = schema.Conv2DOptionsT(
                _VALID if layer.stride > 1 else _SAME, layer.stride, layer.stride, activation
            )
            kernel = writer.constant(weights.transpose(0, 2, 3, 1)) if kernel is None else kernel
            return op("CONV_2D", [*inputs, kernel, writer.constant(bias)], options)
        case "depthwise":
            weights, bias = layer.constants
            unpadded = schema.DepthwiseConv2DOptionsT(_VALID, layer.stride, layer.stride, 1, activation)
            operands = [*inputs, writer.constant(weights.transpose(1, 2, 3, 0)), writer.constant(bias)]
            return op("DEPTHWISE_CONV_2D", operands, unpadded)
        case "dense":
            constants = map(writer.constant, layer.constants)
            return op("FULLY_CONNECTED", [*inputs, *constants], schema.FullyConnectedOptionsT())
        case "add":
            return op("ADD", inputs, schema.AddOptionsT(activation))
        case "scale":
            return op("MUL", [*inputs, *map(writer.constant, layer.constants)], schema.MulOptionsT(activation))
        case "relu":
            return op("RELU", inputs)
        case "halve":
            return op("AVERAGE_POOL_2D", inputs, schema.Pool2DOptionsT(_VALID, 2, 2, 2, 2))
        case "max_pool":
            return op("MAX_POOL_2D", inputs, schema.Pool2DOptionsT(_VALID, 2, 2, 2, 2))
        case "enlarge":
            centred = schema.ResizeBilinearOptionsT(halfPixelCenters=True)
            return op("RESIZE_BILINEAR", [*inputs, integers(*layer.shape[:2])], centred)
        case "mean":
            return op("MEAN", [*inputs, integers(1, 2)], schema.ReducerOptionsT())
        case "confidence":
            probabilities = op("SOFTMAX", inputs, schema.SoftmaxOptionsT(1.0), given)
            best = op("REDUCE_MAX", [probabilities, integers(len(given))], schema.ReducerOptionsT(), given[:-1])
            return op("MEAN", [best, integers(1, 2)], schema.ReducerOptionsT()) if given[:-1] else best
