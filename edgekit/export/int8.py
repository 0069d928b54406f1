"""Post-training quantisation to standard int8. The input and the output stay float, so apps feed every file alike."""

import copy
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

from edgekit.bundle.litert import LiteModel
from edgekit.export.saturation import without_saturation
from edgekit.export.tails import Inputs, Ranges, without_tails

CALIBRATION_IMAGES = 128
# If whole ranges put the outputs further than this from fp32's, narrower ones are tried on so many of the images.
_GOOD_ERROR, _TRIAL_IMAGES = 0.05, 32
_NUMBERED = b"#edgekit"
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
# Leaves most of 32 bits to the sum of products.
_LARGEST_BIAS = 2**26


def quantise(float_model: bytes, batches: Sequence[Inputs]) -> Any:
    """`float_model` stores its weights densely. Returns LiteRT's schema objects."""
    # Imported here because it takes seconds.
    from ai_edge_quantizer import calibrator, qtyping, quantizer, recipe, recipe_manager  # noqa: PLC0415
    from ai_edge_quantizer.utils.qsv_utils import min_max_update  # noqa: PLC0415

    model = flatbuffer_utils.read_model_from_bytearray(bytearray(float_model))
    # The quantiser tells tensors apart by name, and several carry that of one layer.
    for number, tensor in enumerate(tensor for graph in model.subgraphs for tensor in graph.tensors):
        tensor.name = b"%s%s%d" % (tensor.name or b"", _NUMBERED, number)

    steps = recipe_manager.RecipeManager()
    steps.load_quantization_recipe(recipe.static_wi8_ai8())
    for end in (qtyping.TFLOperationName.INPUT, qtyping.TFLOperationName.OUTPUT):
        steps.add_quantization_config(".*", end, algorithm_key="no_quantize")
    (signature,) = model.signatureDefs
    by_tensor = {entry.tensorIndex: entry.name.decode() for entry in signature.inputs}
    names = [by_tensor[tensor] for tensor in model.subgraphs[0].inputs]
    # The default is a moving average of each image's extremes, which clips the top score of many.
    watcher = calibrator.Calibrator(_serialised(model), os.cpu_count(), qsv_update_func=min_max_update)
    watcher.calibrate({signature.signatureKey.decode(): [dict(zip(names, of, strict=True)) for of in batches]}, steps)
    whole, trials = watcher.get_model_qsvs(), batches[:_TRIAL_IMAGES]

    def with_ranges(ranges: Ranges) -> Any:
        own, ranges = flatbuffer_utils.read_model_from_bytearray(bytearray(_serialised(model))), copy.deepcopy(ranges)
        _bound_pool_padding(own, ranges)
        tool = quantizer.Quantizer(_serialised(own), steps.get_quantization_recipe())
        result = tool.quantize(ranges, enable_progress_bar=False, enable_progress_report=False)
        quantised = flatbuffer_utils.read_model_from_bytearray(bytearray(result.quantized_model))
        _make_room_for_biases(own, quantised)
        _restore_names(quantised)
        return quantised

    best, exact = with_ranges(whole), _outputs(float_model, trials)
    if len(batches) > 1 and (least := _error(best, trials, exact)) > _GOOD_ERROR:
        for quantised in map(with_ranges, without_tails(model, without_saturation(model, whole), trials)):
            if (error := _error(quantised, trials, exact)) < least:
                best, least = quantised, error
    return best


def _outputs(content: bytes, batches: Sequence[Inputs]) -> NDArray[np.float32]:
    return np.stack(list(itertools.starmap(LiteModel(content), batches)))


def _error(quantised: Any, batches: Sequence[Inputs], exact: NDArray[np.float32]) -> float:
    found = _outputs(_serialised(quantised), batches)
    return float(np.linalg.norm(found - exact)) / max(float(np.linalg.norm(exact)), 1e-30)


def _serialised(model: Any) -> bytes:
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _store(model: Any, tensor: Any, values: NDArray[Any]) -> None:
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
            _store(
                quantised, weights, (stored * (old / weights.quantization.scale).reshape(shape)).round().astype(np.int8)
            )
    for input_scale, weights, bias, real_bias in layers:
        bias.quantization.scale = input_scale * np.array(weights.quantization.scale)
        _store(quantised, bias, (real_bias / bias.quantization.scale).round().astype(np.int32))


def _bound_pool_padding(model: Any, ranges: Ranges) -> None:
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
                _store(model, own, least)
                op.inputs = [*op.inputs[:2], len(graph.tensors)]
                graph.tensors.append(own)


def _restore_names(model: Any) -> None:
    for graph in model.subgraphs:
        for tensor in graph.tensors:
            tensor.name = tensor.name.partition(_NUMBERED)[0]
        for op in graph.operators or ():
            if (operation := flatbuffer_utils.opcode_to_name(model, op.opcodeIndex)) in ("QUANTIZE", "DEQUANTIZE"):
                graph.tensors[op.outputs[0]].name = f"({operation.lower()})".encode()
