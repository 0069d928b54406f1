"""PyTorch to simplified ONNX, channel-first, with each node and its output named `layer#number`."""

import ast

import onnx
import onnxscript.optimizer
import onnxsim
import torch
from torch import Tensor, nn

from edgekit.bundle.samples import SAMPLE_INPUT, numbered
from edgekit.export.endpoints import Endpoints, name_onnx_endpoints
from edgekit.export.failing_module import blaming
from edgekit.export.names import layer_name, scope_after
from edgekit.export.onnx_sums import split_long_onnx_sums
from edgekit.export.rewrites import Rewrites
from edgekit.models.tensors import tensors_in

INPUT, OUTPUT = SAMPLE_INPUT, "output"
# TFLite fuses these into the op before them, so they count as part of its layer.
_PART_OF_PRODUCER = {"BatchNormalization", "Relu", "Clip"}


def to_onnx(
    model: nn.Module, *channel_first_inputs: Tensor, outputs: int = 1, names: Endpoints | None = None
) -> onnx.ModelProto:
    inputs = {numbered(INPUT, number): tensor for number, tensor in enumerate(channel_first_inputs)}
    results = [numbered(OUTPUT, number) for number in range(outputs)]
    with (
        blaming(model, channel_first_inputs),
        Rewrites("onnx").applied_to(model),
        model.register_forward_hook(_distinct_outputs),
    ):
        exported = _export(model, inputs, results, "")
    if names:
        pairs = [
            *zip(inputs, names.inputs or inputs, strict=True),
            *zip(results, names.outputs or results, strict=True),
        ]
        name_onnx_endpoints(exported.graph, dict(pairs))
    return exported


def stage_to_onnx(model: nn.Module, inputs: dict[str, Tensor], scope: str) -> onnx.ModelProto:
    """The model returns a dict, whose keys name the outputs. `scope` names the ops that belong to no module."""
    with torch.no_grad():
        return _export(model, inputs, list(model(*inputs.values())), scope)


def _distinct_outputs(model: nn.Module, inputs: tuple[Tensor, ...], result: object) -> tuple[Tensor, ...]:
    """An output that is an input, or an earlier output, would take its name away."""
    distinct: list[Tensor] = []
    for output in tensors_in(result):
        distinct.append(output.clone() if any(output is other for other in (*inputs, *distinct)) else output)
    return tuple(distinct)


def _export(model: nn.Module, inputs: dict[str, Tensor], outputs: list[str], scope: str) -> onnx.ModelProto:
    # The exporter's own optimiser would name a convolution after the batch norm that it folds in.
    program = torch.onnx.export(
        model, tuple(inputs.values()), input_names=list(inputs), output_names=outputs, optimize=False, verbose=False
    )
    assert program is not None
    onnxscript.optimizer.fold_constants(program.model, onnx_shape_inference=True)
    exported = program.model_proto
    _name_nodes(exported.graph, model, scope)
    simplified: onnx.ModelProto = onnxsim.simplify(exported)[0]
    split_long_onnx_sums(simplified.graph)
    _name_outputs_after_nodes(simplified.graph)
    return simplified


def _name_nodes(graph: onnx.GraphProto, model: nn.Module, scope: str) -> None:
    modules = dict(model.named_modules())
    layer_of: dict[str, str] = {}
    for number, node in enumerate(graph.node):
        notes = {entry.key: entry.value for entry in node.metadata_props}
        # The last scope is the op itself.
        scopes = [
            name for name in ast.literal_eval(notes.get("pkg.torch.onnx.name_scopes", "[]"))[:-1] if name in modules
        ]
        layer = layer_name(model, scopes[-1:], node.op_type.removeprefix("Reduce"), scope)
        scope = scope_after(model, scopes[-1:], layer, scope)
        if node.op_type in _PART_OF_PRODUCER:
            layer = layer_of.get(node.input[0], layer)
        layer_of |= dict.fromkeys(node.output, layer)
        node.name = f"{layer}#{number}"
        # The notes hold stack traces, and with them paths on the user's machine.
        del node.metadata_props[:]


def _name_outputs_after_nodes(graph: onnx.GraphProto) -> None:
    """MNN names an op after its first output."""
    in_subgraphs = any(attribute.HasField("g") for node in graph.node for attribute in node.attribute)
    outputs = {output.name for output in graph.output}
    renamed = {node.output[0]: node.name for node in graph.node if "#" in node.name and node.output[0] not in outputs}
    if in_subgraphs or len(set(renamed.values())) < len(renamed):
        return
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
    for value in graph.value_info:
        value.name = renamed.get(value.name, value.name)
