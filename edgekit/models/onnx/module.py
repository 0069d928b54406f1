"""The module that runs an ONNX graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from edgekit.core.errors import EdgekitError, first_line
from edgekit.models.onnx.evaluation import evaluate
from edgekit.models.onnx.layers import dotted, with_layers
from edgekit.models.onnx.nodes import Node
from edgekit.models.onnx.ops.table import OPS, Array, Kind, as_tensor, type_name
from edgekit.models.onnx.reader import GraphReader, opset_of


class Values(dict[str, Any]):
    """Of one run, by name. Those that follow from constants and shapes alone are NumPy's, and the rest are tensors."""

    batch = 0


@dataclass(frozen=True)
class FixedBatch:
    """The `size` that a file was made for, and the `inputs` that have it as their first side.

    With `is_looped`, its graph cannot take another size, so it runs again for each part of a batch.
    """

    size: int
    inputs: tuple[int, ...]
    is_looped: bool = False


class OnnxModule(nn.Module):
    """Takes the file's inputs in order or by name, and gives its one output, or a tuple of them.

    `model` must hold its weights, and must have been `inlined`.
    """

    like: Tensor

    def __init__(self, model: onnx.ModelProto) -> None:
        super().__init__()
        self.opset, reader = opset_of(model), GraphReader(opset_of(model))
        graph = reader.read(model.graph)
        self.input_names = tuple(value.name for value in model.graph.input if value.name not in reader.constants)
        self.output_names = tuple(graph.outputs)
        self.fixed_batch: FixedBatch | None = None
        self.takes_channel_first = False
        self._output_types = [value.type.tensor_type.elem_type for value in model.graph.output]
        self._arrays: dict[str, Array] = {}
        self._tensors: dict[str, str] = {}
        self._last_reads: list[list[str]] = []
        self.register_buffer("like", torch.zeros(0), persistent=False)
        layers: list[tuple[Node, nn.Module]] = []
        self.onnx_graph = with_layers(graph, reader.constants, layers)
        # Shallow names go first. A checkpoint's optimiser state depends on this order.
        for node, layer in sorted(layers, key=lambda pair: pair[0].layer.count(".")):
            node.layer = self._keep(layer, node.layer)
        self._keep_constants(reader.constants)
        self._find_last_reads()
        self.eval()

    def forward(self, *inputs: Tensor, **named: Tensor) -> Any:
        if len(inputs) > len(self.input_names) or named.keys() != set(self.input_names[len(inputs) :]):
            raise TypeError(f"the model takes {', '.join(self.input_names) or 'nothing'}")
        given = [*inputs, *(named[name] for name in self.input_names[len(inputs) :])]
        if self.takes_channel_first:
            given = [given[0].permute(0, 2, 3, 1)]
        fixed = self.fixed_batch
        outputs = self._in_parts(given, fixed) if fixed and fixed.is_looped else self._whole(given)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    @property
    def loose_weights(self) -> list[str]:
        """The names of those that are in no layer, in running order."""
        parameters = dict(self.named_parameters())
        return [name for name in self._tensors.values() if name in parameters]

    def values_for(self, inputs: Sequence[Tensor]) -> Values:
        typed = (tensor.to(self.like.dtype) if tensor.is_floating_point() else tensor for tensor in inputs)
        values = Values(zip(self.input_names, typed, strict=True))
        if self.fixed_batch:
            values.batch = len(inputs[self.fixed_batch.inputs[0]])
        return values

    def run_node(self, node: Node, values: Values) -> None:
        try:
            values.update(zip(node.outputs, self._results(node, values), strict=False))
        except (EdgekitError, MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            raise RuntimeError(f"the {node} fails: {first_line(error)}") from error

    def forget_after(self, number: int, values: Values) -> None:
        """Frees what no node after this one reads."""
        for name in self._last_reads[number]:
            values.pop(name, None)

    def read(self, name: str, values: Values, kind: Kind = "tensor", reader: Node | None = None) -> Any:
        if not name:
            return None
        if kind == "tensor" and name in self._tensors:
            return attrgetter(self._tensors[name])(self)
        value = values[name] if name in values else self._arrays[name]
        if kind == "tensor" or (kind == "operand" and isinstance(value, Tensor)):
            return (
                [as_tensor(of, self.like) for of in value] if isinstance(value, list) else as_tensor(value, self.like)
            )
        if isinstance(value, Tensor):
            _refuse_export(reader, f"{name}, which sets its shape or its path, is computed from the input's values")
            value = value.detach().cpu().numpy()
        return value.tolist() if kind == "plain" else value

    def store(self, name: str, value: Array) -> str:
        self._arrays[name] = value
        return name

    def _whole(self, inputs: Sequence[Tensor]) -> list[Any]:
        values = self.values_for(inputs)
        for number, node in enumerate(self.onnx_graph.nodes):
            self.run_node(node, values)
            self.forget_after(number, values)
        outputs = (self.read(name, values) for name in self.output_names)
        return [_as_declared(output, kind) for output, kind in zip(outputs, self._output_types, strict=True)]

    def _in_parts(self, inputs: Sequence[Tensor], fixed: FixedBatch) -> list[Tensor]:
        if (batch := len(inputs[fixed.inputs[0]])) == fixed.size:
            return self._whole(inputs)
        parts, batched = [], [number for number in fixed.inputs if len(inputs[number]) == batch]
        for start in range(0, batch, fixed.size):
            # The last part is filled up from the start of the batch.
            rows = torch.arange(start, start + fixed.size) % batch
            parts.append(self._whole([of[rows] if number in batched else of for number, of in enumerate(inputs)]))
        joined = [torch.cat(torch.atleast_1d(each)) for each in zip(*parts, strict=True)]
        return [output[: len(output) * batch // (len(parts) * fixed.size)] for output in joined]

    def _results(self, node: Node, values: Values) -> Sequence[Any]:
        if node.layer:
            return [self.get_submodule(node.layer)(self.read(node.inputs[0], values))]
        if node.branches:
            branch = node.branches[bool(self.read(node.inputs[0], values, "array", node).item())]
            for inner in branch.nodes:
                self.run_node(inner, values)
            return [self.read(name, values, "operand") for name in branch.outputs]
        if node.source:
            return evaluate(node, [self.read(name, values, "array", node) for name in node.inputs], self.opset)
        op = OPS[node.op]
        if op.is_data_dependent:
            _refuse_export(node, "the shape of its result depends on the input's values")
        inputs = [self.read(name, values, op.kind(number), node) for number, name in enumerate(node.inputs)]
        if node.batch_entry and self.fixed_batch:
            position, entry, side = node.batch_entry
            inputs[position][entry] = side * values.batch // self.fixed_batch.size
        special = {"opset": self.opset, "outputs": len(node.outputs), "like": self.like}
        result = op.function(
            *inputs, **node.attributes, **{name: special[name] for name in op.parameters if name in special}
        )
        return result if isinstance(result, tuple) else [result]

    def _keep(self, part: nn.Module | Tensor, name: str) -> str:
        """Under `name`, or if a layer or an attribute is in the way, under a flat name like it."""
        *path, last = name.split(".")
        owner: nn.Module = self
        for step in path:
            if not hasattr(owner, step):
                owner.add_module(step, nn.Module())
            if type(owner := getattr(owner, step)) is not nn.Module:
                break
        else:
            if not hasattr(owner, last):
                setattr(owner, last, part)
                return name
        return self._keep(part, f"{name.replace('.', '_')}_{len(self._modules) + len(self._tensors)}")

    def _keep_constants(self, constants: Mapping[str, Array]) -> None:
        uses = [(name, "tensor", False) for name in self.output_names]
        for node in self.onnx_graph.all_nodes():
            op = None if node.source or node.layer or node.branches else OPS[node.op]
            uses += [(name, "array", False) for branch in node.branches for name in branch.outputs]
            for number, name in enumerate(node.inputs):
                uses.append((name, op.kind(number), number in op.weights) if op else (name, "array", False))
        trained = {name for name, _, is_weight in uses if is_weight}
        for name, kind, _ in uses:
            if name not in constants:
                continue
            if kind != "tensor" or isinstance(constants[name], list):
                self._arrays[name] = constants[name]
            elif name not in self._tensors:
                tensor = as_tensor(constants[name], self.like)
                if name in trained and tensor.is_floating_point():
                    self._tensors[name] = self._keep(nn.Parameter(tensor), dotted(name) or "weight")
                else:
                    self._tensors[name] = self._keep(nn.Buffer(tensor, persistent=False), f"_{len(self._tensors)}")

    def _find_last_reads(self) -> None:
        last = {name: number for number, node in enumerate(self.onnx_graph.nodes) for name in node.reads()}
        self._last_reads = [[] for _ in self.onnx_graph.nodes]
        for name in last.keys() - self.output_names:
            self._last_reads[last[name]].append(name)


def _refuse_export(node: Node | None, reason: str) -> None:
    """Tracing would freeze what it saw, and the file would be wrong for other inputs."""
    if torch.compiler.is_exporting():
        raise EdgekitError(f"the {node} cannot be exported: {reason}")


def _as_declared(output: Any, element_type: int) -> Any:
    """Quantised values are computed as floats."""
    wanted = getattr(torch, type_name(element_type), None) if element_type else None
    return output if wanted is None or wanted.is_floating_point else output.to(wanted)
