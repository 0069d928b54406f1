"""Finding and replacing runs of ops in a converted TFLite graph."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

from edgekit.export.flatbuffer import GraphWriter, ModelWriter

_ELEMENTS = {schema.TensorType.FLOAT32: np.float32, schema.TensorType.INT32: np.int32}


class GraphEditor(GraphWriter):
    """Of a model's main graph."""

    def __init__(self, model: Any) -> None:
        super().__init__(ModelWriter(model), 0)
        self._index()

    def operation(self, op: Any) -> str:
        """Empty for no op."""
        return "" if op is None else str(flatbuffer_utils.opcode_to_name(self.file.model, op.opcodeIndex))

    def is_float(self, tensor: int) -> bool:
        return bool(self.graph.tensors[tensor].type == schema.TensorType.FLOAT32)

    def values(self, tensor: int) -> NDArray[Any] | None:
        """If it is a constant."""
        stored = self.graph.tensors[tensor]
        data = self.file.model.buffers[stored.buffer].data
        if data is None or stored.type not in _ELEMENTS or stored.sparsity is not None:
            return None
        return np.frombuffer(data, _ELEMENTS[stored.type]).reshape(self.shape(tensor))

    def sole_reader(self, tensor: int) -> Any:
        return self._readers[tensor][0] if self._reads[tensor] == len(self._readers[tensor]) == 1 else None

    def private_writer(self, tensor: int) -> Any:
        """The op that writes the tensor, if only one op reads it."""
        return self._writers.get(tensor) if self.sole_reader(tensor) else None

    def set_constant(self, op: Any, place: int, values: NDArray[Any]) -> None:
        """Other ops may share the old one."""
        constant = self.constant(np.ascontiguousarray(values))
        op.inputs = [*op.inputs[:place], constant, *op.inputs[place + 1 :]]

    @contextmanager
    def replacing(self, ops: Sequence[Any]) -> Iterator[None]:
        """The ops that are written meanwhile take their place. The last of them gives the result."""
        earlier, result = self.graph.operators, ops[-1].outputs[0]
        self.graph.operators = added = list[Any]()
        yield
        for op in added:
            self.graph.tensors[op.outputs[0]].name = self.graph.tensors[result].name
        added[-1].outputs = [result]
        self.graph.operators = [new for op in earlier for new in (added if op is ops[-1] else [op] * (op not in ops))]
        self._index()

    def _index(self) -> None:
        operators = self.graph.operators or ()
        self._reads = Counter([*self.graph.outputs, *(tensor for op in operators for tensor in op.inputs)])
        self._writers = {tensor: op for op in operators for tensor in op.outputs}
        self._readers: dict[int, list[Any]] = defaultdict(list)
        for op in operators:
            for tensor in op.inputs:
                self._readers[tensor].append(op)


def fused_activation(op: Any) -> int:
    return int(getattr(op.builtinOptions, "fusedActivationFunction", schema.ActivationFunctionType.NONE))
