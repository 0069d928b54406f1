"""Writing a TFLite file op by op. Equal constants are stored once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

# What litert-torch calls the only signature of a file.
MAIN_SIGNATURE = "serving_default"
# The first that have half-pixel centres, take a bias, and take float16.
_VERSIONS = {"RESIZE_BILINEAR": 3, "TRANSPOSE_CONV": 3, "DEQUANTIZE": 3}
# The older of an op's two code fields is a signed byte.
_LAST_SHORT_CODE = 127


class ModelWriter:
    """Starts a model, or adds to one that is given as LiteRT's schema objects."""

    def __init__(self, model: Any = None) -> None:
        self.model = model or schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()], signatureDefs=[]
        )
        self._buffers: dict[bytes, int] = {}
        self._codes: dict[str, int] = {}

    def add_graph(self, name: str, graph: Any = None) -> "GraphWriter":
        self.model.subgraphs.append(graph or schema.SubGraphT(tensors=[], operators=[], inputs=[]))
        self.model.subgraphs[-1].name = name
        return GraphWriter(self, len(self.model.subgraphs) - 1)

    def buffer(self, content: bytes) -> int:
        if content not in self._buffers:
            self._buffers[content] = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(content, np.uint8)))
        return self._buffers[content]

    def code(self, name: str) -> int:
        if name not in self._codes:
            self._codes[name], code = len(self.model.operatorCodes), getattr(schema.BuiltinOperator, name)
            self.model.operatorCodes.append(
                schema.OperatorCodeT(min(code, _LAST_SHORT_CODE), version=_VERSIONS.get(name, 1), builtinCode=code)
            )
        return self._codes[name]

    def to_bytes(self) -> bytes:
        return bytes(flatbuffer_utils.convert_object_to_bytearray(self.model))


class GraphWriter:
    """A tensor is known by its number in the graph."""

    def __init__(self, file: ModelWriter, number: int) -> None:
        self.file, self.number, self.graph = file, number, file.model.subgraphs[number]
        self._constants: dict[tuple[int, tuple[int, ...], str], int] = {}

    def shape(self, tensor: int) -> list[int]:
        sides = self.graph.tensors[tensor].shape
        return [] if sides is None else [int(side) for side in sides]

    def tensor(self, shape: Sequence[int], name: str | None = None, kind: str = "float32", buffer: int = 0) -> int:
        self.graph.tensors.append(schema.TensorT(list(shape), getattr(schema.TensorType, kind.upper()), buffer, name))
        return len(self.graph.tensors) - 1

    def input(self, shape: Sequence[int], name: str | None = None, kind: str = "float32") -> int:
        self.graph.inputs.append(tensor := self.tensor(shape, name, kind))
        return tensor

    def input_like(self, other: "GraphWriter", tensor: int) -> int:
        self.graph.tensors[own := self.input(other.shape(tensor))].type = other.graph.tensors[tensor].type
        return own

    def constant(self, values: NDArray[Any]) -> int:
        key = self.file.buffer(values.tobytes()), values.shape, values.dtype.name
        if key not in self._constants:
            self._constants[key] = self.tensor(values.shape, None, values.dtype.name, key[0])
        return self._constants[key]

    def floats(self, values: Any) -> int:
        return self.constant(np.asarray(values, np.float32))

    def integers(self, *values: Any) -> int:
        return self.constant(np.array(values, np.int32))

    def op(self, code: str, inputs: Sequence[int], output: int, options: Any = None) -> int:
        self._append(code, inputs, [output], options)
        return output

    def reshape(self, tensor: int, shape: Sequence[int]) -> int:
        return self.op("RESHAPE", [tensor, self.integers(*shape)], self.tensor(shape))

    def gather(self, tensor: int, places: int, axis: int = 0) -> int:
        shape = self.shape(tensor)
        result = self.tensor([*shape[:axis], *self.shape(places), *shape[axis + 1 :]])
        self.graph.tensors[result].type = self.graph.tensors[tensor].type
        return self.op("GATHER", [tensor, places], result, schema.GatherOptionsT(axis))

    def concatenate(self, parts: Sequence[int]) -> int:
        """Along the first axis."""
        shape = [sum(self.shape(part)[0] for part in parts), *self.shape(parts[0])[1:]]
        return self.op("CONCATENATION", parts, self.tensor(shape), schema.ConcatenationOptionsT())

    def choose(self, condition: int, then: "GraphWriter", otherwise: "GraphWriter", inputs: Sequence[int]) -> list[int]:
        """Runs one of two graphs, and returns its float outputs."""
        outputs = [self.tensor(then.shape(output)) for output in then.graph.outputs]
        self._append("IF", [condition, *inputs], outputs, schema.IfOptionsT(then.number, otherwise.number))
        return outputs

    def call(self, other: "GraphWriter", inputs: Sequence[int]) -> list[int]:
        """LiteRT has no kernel for its CALL op."""
        return self.choose(self.constant(np.ones(1, bool)), other, other, inputs)

    def sign(self, key: str, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> None:
        self.graph.inputs, self.graph.outputs = list(inputs.values()), list(outputs.values())
        ends = ([schema.TensorMapT(name, tensor) for name, tensor in side.items()] for side in (inputs, outputs))
        self.file.model.signatureDefs.append(schema.SignatureDefT(*ends, signatureKey=key, subgraphIndex=self.number))

    def _append(self, code: str, inputs: Sequence[int], outputs: list[int], options: Any) -> None:
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T")) if options else 0
        self.graph.operators.append(schema.OperatorT(self.file.code(code), list(inputs), outputs, kind, options))
