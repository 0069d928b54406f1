"""An ONNX model as a list of nodes that edgekit can run, with all that follows from constants worked out."""

import graphlib
from collections.abc import Iterator, Mapping
from typing import Any

import onnx
import onnx.inliner
from onnx import numpy_helper

from edgekit.core.errors import first_line
from edgekit.models.onnx.evaluation import evaluate, standalone
from edgekit.models.onnx.integers import LOWERED
from edgekit.models.onnx.nodes import Graph, Node
from edgekit.models.onnx.ops.table import OPS, Array

_STANDARD = ("", "ai.onnx")
_SHAPE_READERS = ("Shape", "Size")


def opset_of(model: onnx.ModelProto) -> int:
    opset = max((entry.version for entry in model.opset_import if entry.domain in _STANDARD), default=0)
    if not model.graph.output:
        raise ValueError("it holds no ONNX graph")
    if opset > (newest := onnx.defs.onnx_opset_version()):
        raise ValueError(f"it has opset {opset}, and the installed onnx package reads up to {newest}; upgrade that")
    return int(opset)


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """With the bodies of its own functions, and of those of ONNX's that are not in the table, such as Attention."""
    opset = opset_of(model)
    model = onnx.inliner.inline_local_functions(model) if model.functions else model
    others = {node.op_type for node in _every_node(model.graph) if node.domain in _STANDARD} - {*OPS, *LOWERED}
    schemas: list[Any] = [onnx.defs.get_schema(name, opset) for name in sorted(others) if onnx.defs.has(name, opset)]
    if defined := [("", of.name) for of in schemas if of.has_function or of.has_context_dependent_function]:
        # A body may depend on its inputs' types.
        typed = onnx.shape_inference.infer_shapes(model)
        return onnx.inliner.inline_selected_functions(typed, defined, inline_schema_functions=True)
    return model


def _every_node(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _every_node(attribute.g)


class GraphReader:
    """Fills `constants`, for the main graph and the branches in it alike."""

    def __init__(self, opset: int) -> None:
        self.constants: dict[str, Array] = {}
        self._opset, self._known, self._branches = opset, set[str](), 0

    def read(self, graph: onnx.GraphProto, names: Mapping[str, str] | None = None) -> Graph:
        """`names` has the new names of values in the branches around this one."""
        if names is not None:
            # Two branches may use one name.
            self._branches += 1
            own = [*(tensor.name for tensor in graph.initializer), *(out for node in graph.node for out in node.output)]
            names = {**names, **{name: f"{name}@{self._branches}" for name in own if name}}
        names = names or {}
        if graph.sparse_initializer:
            raise ValueError(f"its weights {graph.sparse_initializer[0].values.name} are sparse; store them densely")
        for tensor in graph.initializer:
            self._store(names.get(tensor.name, tensor.name), numpy_helper.to_array(tensor))
        outputs = [names.get(output.name, output.name) for output in graph.output]
        nodes = [node for proto in _needed(graph) for node in self._nodes_for(proto, names)]
        return Graph(nodes, outputs)

    def _store(self, name: str, value: Array) -> None:
        self.constants[name] = value
        self._known.add(name)

    def _nodes_for(self, proto: onnx.NodeProto, names: Mapping[str, str]) -> list[Node]:
        inputs, outputs = ([names.get(name, name) for name in side] for side in (proto.input, proto.output))
        node = Node(proto.op_type, proto.name, inputs, outputs)
        if proto.domain not in _STANDARD or not onnx.defs.has(node.op, self._opset):
            raise ValueError(f"its {node} cannot be converted: it is no standard op, but {proto.domain or 'unknown'}")
        if node.op == "If":
            return self._choice(node, {attribute.name: attribute.g for attribute in proto.attribute}, names)
        schema, given = onnx.defs.get_schema(node.op, self._opset), node.reads()
        is_plain = not (node.op.startswith("Random") or any(attribute.HasField("g") for attribute in proto.attribute))
        if is_plain and self._known.issuperset(given):
            node.source = standalone(proto)
            self._known.update(outputs)
            if all(name in self.constants for name in given):
                self._fold(node)
                return []
        elif node.op in LOWERED:
            return [part for of in LOWERED[node.op](proto) for part in self._nodes_for(of, names)]
        elif node.op in OPS:
            node.attributes = _attributes(node, proto, schema)
            self._known.update(outputs if node.op in _SHAPE_READERS else ())
        else:
            raise ValueError(f"its {node} cannot be converted")
        return [node]

    def _fold(self, node: Node) -> None:
        try:
            values = evaluate(node, [self.constants.get(name) for name in node.inputs], self._opset)
        except Exception as error:
            raise ValueError(f"its {node} fails on its constants: {first_line(error)}") from error
        for name, value in zip(node.outputs, values, strict=False):
            self._store(name, value)

    def _choice(self, node: Node, protos: Mapping[str, onnx.GraphProto], names: Mapping[str, str]) -> list[Node]:
        if (condition := self.constants.get(node.inputs[0])) is None:
            node.branches = tuple(self.read(protos[name], names) for name in ("else_branch", "then_branch"))
            for number, name in enumerate(node.outputs):
                if self._known.issuperset([node.inputs[0], *(branch.outputs[number] for branch in node.branches)]):
                    self._known.add(name)
            return [node]
        taken = self.read(protos["then_branch" if condition.item() else "else_branch"], names)
        copies = (onnx.helper.make_node("Identity", [a], [b]) for a, b in zip(taken.outputs, node.outputs, strict=True))
        return [*taken.nodes, *(node for proto in copies for node in self._nodes_for(proto, {}))]


def _needed(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Those that lead to an output, each after all that it reads. Converters do not always keep that order."""
    writers = {name: number for number, node in enumerate(graph.node) for name in node.output if name}
    sorter, waiting = graphlib.TopologicalSorter[int](), [writers[of.name] for of in graph.output if of.name in writers]
    needed, is_in_order = set(waiting), True
    while waiting:
        number = waiting.pop()
        inner = [of for attribute in graph.node[number].attribute for of in _every_node(attribute.g)]
        sources = {writers[name] for node in (graph.node[number], *inner) for name in node.input if name in writers}
        sorter.add(number, *sources)
        is_in_order &= all(source < number for source in sources)
        waiting += sources - needed
        needed |= sources
    return [graph.node[number] for number in (sorted(needed) if is_in_order else sorter.static_order())]


def _attributes(node: Node, proto: onnx.NodeProto, schema: onnx.defs.OpSchema) -> dict[str, Any]:
    """With the opset's defaults. One that the op's function does not know must have its default."""
    defaults = {name: _value(of.default_value) for name, of in schema.attributes.items() if of.default_value.type}
    given = defaults | {attribute.name: _value(attribute) for attribute in proto.attribute}
    known = OPS[node.op].parameters
    for name in given.keys() - known:
        if given[name] != defaults.get(name):
            raise ValueError(f"its {node} cannot be converted: {name}={given[name]!r} is not supported")
    return {name: value for name, value in given.items() if name in known}


def _value(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if attribute.type == attribute.TENSOR:
        return numpy_helper.to_array(value)
    if attribute.type == attribute.STRINGS:
        return [text.decode() for text in value]
    return value.decode() if attribute.type == attribute.STRING else value
