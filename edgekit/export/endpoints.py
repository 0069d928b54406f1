"""Gives a file's inputs and outputs the names in the model's `input_names` and `output_names`, if it has those."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import onnx
from torch import nn

from edgekit.bundle.output_layers import store_output_layers
from edgekit.core.errors import EdgekitError
from edgekit.export.editing import GraphEditor


class Endpoints(NamedTuple):
    """Empty where the format's usual names stay."""

    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()


def endpoints_of(model: nn.Module, inputs: int, outputs: int) -> Endpoints:
    found = []
    for attribute, count in {"input_names": inputs, "output_names": outputs}.items():
        names = getattr(model, attribute, None) or ()
        are_texts = isinstance(names, list | tuple) and all(isinstance(name, str) and name for name in names)
        if names and not (are_texts and len(set(names)) == len(names) == count):
            raise EdgekitError(f"the model's {attribute} must be a tuple of different names, and as many as {count}")
        found.append(names)
    return Endpoints(*found)


def name_tflite_endpoints(flatbuffer: Any, names: Endpoints) -> None:
    editor, signature = GraphEditor(flatbuffer), flatbuffer.signatureDefs[0]
    graph = editor.graph
    for entry in signature.inputs if names.inputs else ():
        entry.name = graph.tensors[entry.tensorIndex].name = names.inputs[signature_place(entry)].encode()
    taken, layers, graph.outputs = set(graph.inputs), {}, list(graph.outputs)
    for entry in sorted(signature.outputs, key=signature_place) if names.outputs else ():
        place, tensor = signature_place(entry), graph.tensors[entry.tensorIndex]
        if entry.tensorIndex in taken:
            entry.tensorIndex = graph.outputs[place] = editor.reshape(
                entry.tensorIndex, editor.shape(entry.tensorIndex)
            )
            graph.tensors[entry.tensorIndex].type = tensor.type
            tensor = graph.tensors[entry.tensorIndex]
        elif tensor.name:
            layers[names.outputs[place]] = tensor.name.decode()
        taken.add(entry.tensorIndex)
        entry.name = tensor.name = names.outputs[place].encode()
    if layers:
        store_output_layers(flatbuffer, layers)


def signature_place(entry: Any) -> int:
    """Out of the converter's names, args_0 and output_0 and so on."""
    return int(entry.name.rpartition(b"_")[2])


def name_onnx_endpoints(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    """`names` has the new one for each. Any other value that has such a name gives it up."""
    values: list[Any] = [*graph.input, *graph.output, *graph.value_info, *graph.initializer]
    present = {value.name for value in values} | {name for node in graph.node for name in node.output}
    wanted = set(names.values())
    for name in (wanted & present) - names.keys():
        names = names | {name: name + "_" * max(map(len, present | wanted))}
    for value in values:
        value.name = names.get(value.name, value.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    # An input that is also an output under the same name needs no op.
    for node in [node for node in graph.node if node.op_type == "Identity" and node.input == node.output]:
        graph.node.remove(node)
