"""Quantisation to standard int8. The input and the output stay float, so apps feed every file alike."""

import copy
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

from edgekit.bundle.samples import as_tflite_input

Array = NDArray[Any]
# A batch of one for each of the model's inputs, with images channel-last.
Sample = Array | tuple[Array, ...]
# The least and the greatest value of each activation, by its number in the main graph.
Ranges = Mapping[int, tuple[float, float]]

RANGE_SAMPLES = 128
_NUMBERED = b"#edgekit"
_NUMBER = re.compile(_NUMBERED + rb"(\d+)")
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
# Leaves most of 32 bits to the sum of products.
_LARGEST_BIAS = 2**26


def arrays_of(sample: Sample) -> tuple[Array, ...]:
    return sample if isinstance(sample, tuple) else (sample,)


def tflite_inputs(sample: Sample) -> list[Array]:
    return [*map(as_tflite_input, arrays_of(sample))]


class FloatLayers(NamedTuple):
    """The layers whose names start with `prefix` pass on floats. They need no samples, so any signature may have them.

    With `is_dynamic`, the linear ones have int8 weights, and quantise each input as it comes.
    """

    prefix: str
    is_dynamic: bool = False


class Quantiser:
    """This one gives each activation its whole range over the samples, which are for the main graph."""

    def __init__(self, samples: Sequence[Sample], float_layers: FloatLayers | None = None) -> None:
        self.samples, self.float_layers = [*map(tflite_inputs, samples)], float_layers

    def __call__(self, float_model: bytes) -> Any:
        """`float_model` stores its weights densely. Returns LiteRT's schema objects."""
        return read_model(CalibratedModel(float_model, self.samples, self.float_layers).quantised().content)


class Quantised(NamedTuple):
    """`grids` has the scale and zero point of each activation that is in int8, by its number in the float model."""

    content: bytes
    grids: dict[int, tuple[float, int]]


class CalibratedModel:
    """`model` is the float one, whose weights may be changed between quantisations."""

    def __init__(
        self, float_model: bytes, samples: Sequence[Sequence[Array]], float_layers: FloatLayers | None = None
    ) -> None:
        # Imported here because it takes seconds.
        from ai_edge_quantizer import calibrator  # noqa: PLC0415
        from ai_edge_quantizer.utils.qsv_utils import min_max_update  # noqa: PLC0415

        self.model = model = read_model(float_model)
        self._float_layers = float_layers
        # The quantiser tells tensors apart by name, and several carry that of one layer.
        for number, tensor in enumerate(tensor for graph in model.subgraphs for tensor in graph.tensors):
            tensor.name = b"%s%s%d" % (tensor.name or b"", _NUMBERED, number)
        (signature,), graph = (of for of in model.signatureDefs if of.subgraphIndex == 0), model.subgraphs[0]
        by_tensor = {entry.tensorIndex: entry.name.decode() for entry in signature.inputs}
        fed = [dict(zip(map(by_tensor.get, graph.inputs), of, strict=True)) for of in samples[:RANGE_SAMPLES]]
        # The default is a moving average of each image's extremes, which clips the top score of many.
        watcher = calibrator.Calibrator(serialised(model), os.cpu_count(), qsv_update_func=min_max_update)
        watcher.calibrate({signature.signatureKey.decode(): fed}, _recipe((), float_layers))
        self._extremes, self._names = watcher.get_model_qsvs(), [tensor.name.decode() for tensor in graph.tensors]
        computed = [*graph.inputs, *(int(tensor) for op in graph.operators or () for tensor in op.outputs)]
        found = {number: self._extremes.get(self._names[number]) for number in computed}
        # The ops of `float_layers`, by the tensors that they write.
        self.floats = {of for of in computed if float_layers and self._names[of].startswith(float_layers.prefix)}
        self.ranges = {
            number: (float(np.min(of["min"])), float(np.max(of["max"]))) for number, of in found.items() if of
        }

    def quantised(self, ranges: Ranges | None = None, floats: Collection[int] = ()) -> Quantised:
        """The ops that write the tensors `floats` stay in float."""
        from ai_edge_quantizer import quantizer  # noqa: PLC0415

        own, extremes = read_model(serialised(self.model)), copy.deepcopy(self._extremes)
        for number, ends in (ranges or {}).items():
            of_tensor = extremes[self._names[number]]
            of_tensor["min"], of_tensor["max"] = (np.full_like(of_tensor["min"], end) for end in ends)
        _bound_pool_padding(own, extremes)
        tool = quantizer.Quantizer(serialised(own), _recipe(floats, self._float_layers).get_quantization_recipe())
        result = tool.quantize(extremes, enable_progress_bar=False, enable_progress_report=False)
        quantised, grids = read_model(result.quantized_model), dict[int, tuple[float, int]]()
        _make_room_for_biases(own, quantised)
        for tensor in quantised.subgraphs[0].tensors:
            found = _NUMBER.search(tensor.name)
            if tensor.type == schema.TensorType.INT8 and found and int(found[1]) in self.ranges:
                grid = tensor.quantization
                grids.setdefault(int(found[1]), (float(grid.scale[0]), int(grid.zeroPoint[0])))
        _restore_names(quantised)
        return Quantised(serialised(quantised), grids)


def _recipe(floats: Collection[int], layers: FloatLayers | None) -> Any:
    from ai_edge_quantizer import qtyping, recipe, recipe_manager  # noqa: PLC0415

    steps, operations = recipe_manager.RecipeManager(), qtyping.TFLOperationName
    steps.load_quantization_recipe(recipe.static_wi8_ai8())
    for end in (operations.INPUT, operations.OUTPUT):
        steps.add_quantization_config(".*", end, algorithm_key="no_quantize")
    if floats:
        scope = rf"{_NUMBERED.decode()}({'|'.join(map(str, sorted(floats)))})\b"
        steps.add_quantization_config(scope, operations.ALL_SUPPORTED, algorithm_key="no_quantize")
    if layers:
        scope = f"^{re.escape(layers.prefix)}"
        steps.add_quantization_config(scope, operations.ALL_SUPPORTED, algorithm_key="no_quantize")
        if layers.is_dynamic:
            steps.add_dynamic_config(scope, operations.FULLY_CONNECTED, 8)
    return steps


def read_model(content: bytes) -> Any:
    return flatbuffer_utils.read_model_from_bytearray(bytearray(content))


def serialised(model: Any) -> bytes:
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def store_values(model: Any, tensor: Any, values: NDArray[Any]) -> None:
    """In a new buffer, as tensors that happen to be equal share one."""
    tensor.buffer = len(model.buffers)
    model.buffers.append(schema.BufferT(data=values.ravel().view(np.uint8)))


def _values(model: Any, tensor: Any, element: type) -> NDArray[Any]:
    return np.frombuffer(model.buffers[tensor.buffer].data, element)


def _biased_layers(model: Any) -> Iterator[list[Any]]:
    """Each one's input, weights and bias."""
    for graph in model.subgraphs:
        for op in graph.operators or ():
            is_weighted = flatbuffer_utils.opcode_to_name(model, op.opcodeIndex) in _WEIGHTED
            if is_weighted and len(op.inputs) > 2 and op.inputs[2] >= 0:
                yield [graph.tensors[index] for index in op.inputs[:3]]


def _make_room_for_biases(model: Any, quantised: Any) -> None:
    """A bias is stored in units of the weights' scale, so that of a filter that was pruned away would overflow."""
    layers = [
        (source.quantization.scale[0], weights, bias, _values(model, real_bias, np.float32).astype(np.float64))
        for (*_, real_bias), (source, weights, bias) in zip(
            _biased_layers(model), _biased_layers(quantised), strict=True
        )
        if bias.type == schema.TensorType.INT32
    ]
    for input_scale, weights, _, real_bias in layers:
        old = np.array(weights.quantization.scale)
        least = np.abs(real_bias).reshape(len(old), -1).max(1) / (input_scale * _LARGEST_BIAS)
        if (least > old).any():
            weights.quantization.scale = np.maximum(old, least).astype(np.float32)
            shape = [-1 if axis == weights.quantization.quantizedDimension else 1 for axis in range(len(weights.shape))]
            stored = _values(quantised, weights, np.int8).reshape(weights.shape)
            store_values(
                quantised, weights, (stored * (old / weights.quantization.scale).reshape(shape)).round().astype(np.int8)
            )
    for input_scale, weights, bias, real_bias in layers:
        bias.quantization.scale = input_scale * np.array(weights.quantization.scale)
        store_values(quantised, bias, (real_bias / bias.quantization.scale).round().astype(np.int32))


def _bound_pool_padding(model: Any, ranges: dict[str, dict[str, Any]]) -> None:
    """A max-pool is padded with minus infinity, which no scale can hold. The input's least value does as well."""
    for graph in model.subgraphs:
        for op in graph.operators or ():
            if flatbuffer_utils.opcode_to_name(model, op.opcodeIndex) != "PADV2":
                continue
            source, value, padded = (graph.tensors[index] for index in (op.inputs[0], op.inputs[2], op.outputs[0]))
            data = model.buffers[value.buffer].data
            if data is not None and np.frombuffer(data, np.float32)[0] <= np.finfo(np.float32).min:
                ranges[padded.name.decode()] = dict(ranges[source.name.decode()])
                # Each pool needs its own constant, which takes the pool's scale.
                least = np.minimum(ranges[source.name.decode()]["min"], 0).astype(np.float32).reshape(1)
                own = schema.TensorT(shape=value.shape, name=padded.name + b".value")
                store_values(model, own, least)
                op.inputs = [*op.inputs[:2], len(graph.tensors)]
                graph.tensors.append(own)


def _restore_names(model: Any) -> None:
    for graph in model.subgraphs:
        for tensor in graph.tensors:
            tensor.name = tensor.name.partition(_NUMBERED)[0]
        for op in graph.operators or ():
            if (operation := flatbuffer_utils.opcode_to_name(model, op.opcodeIndex)) in ("QUANTIZE", "DEQUANTIZE"):
                graph.tensors[op.outputs[0]].name = f"({operation.lower()})".encode()
