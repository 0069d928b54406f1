"""A network's TFLite file with its kernels left blank, for another graph to fill in."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgekit.bundle.graph import IMAGE, SCORES
from edgekit.export.flatbuffer import MAIN_SIGNATURE, GraphWriter, ModelWriter
from edgekit.export.layers import Layers
from edgekit.export.layers_tflite import write_layers


class Template:
    """The file's bytes pass as float32 words, which copying leaves exactly as they are."""

    def __init__(self, layers: Layers) -> None:
        file = ModelWriter()
        writer, blanks = file.add_graph(MAIN_SIGNATURE), {}
        for layer in layers.items:
            if layer.operation == "conv":
                kernel = layer.constants[0].transpose(0, 2, 3, 1)
                file.model.buffers.append(schema.BufferT(data=np.zeros(kernel.nbytes, np.uint8)))
                blanks[layer.name] = writer.tensor(kernel.shape, buffer=len(file.model.buffers) - 1)
        results = write_layers(writer, layers, blanks)
        writer.sign(MAIN_SIGNATURE, {IMAGE: results[0]}, {SCORES: results[-1]})
        content, tensors = file.to_bytes(), writer.graph.tensors
        self.words, parsed = np.frombuffer(content, np.float32), schema.Model.GetRootAs(content)

        def span(buffer: int) -> tuple[int, int]:
            data = parsed.Buffers(buffer).DataAsNumpy()
            start = (data.ctypes.data - self.words.ctypes.data) // self.words.itemsize
            return start, start + data.size // self.words.itemsize

        self._kernel_at = {span(tensors[tensor].buffer): name for name, tensor in blanks.items()}
        # Every weight is a piece of its own, so that one which the outer file already has is not stored again.
        weights = {tensor.buffer for tensor in tensors if tensor.buffer and tensor.type == schema.TensorType.FLOAT32}
        self._cuts = sorted({0, len(self.words), *(end for buffer in weights for end in span(buffer))})

    def fill(self, writer: GraphWriter, kernels: Mapping[str, int], length: int) -> int:
        """Returns a tensor of `length` words: the file, and then zeros."""
        parts = [
            kernels[self._kernel_at[span]] if span in self._kernel_at else writer.constant(self.words[slice(*span)])
            for span in itertools.pairwise(self._cuts)
        ]
        return in_a_row(writer, parts, length)

    def rest_in(self, writer: GraphWriter) -> list[int]:
        """All of the file but its kernels."""
        return [writer.constant(self.words[start:end]) for start, end in self._rest()]

    def spans(self, pieces: int) -> list[list[tuple[int, int]]]:
        """The first word and the length of each part: of so many shares of the kernels, and then of the rest."""
        shares = [(start, (end - start) // pieces) for start, end in self._kernel_at]
        of_kernels = [[(start + piece * length, length) for start, length in shares] for piece in range(pieces)]
        return [*of_kernels, [(start, end - start) for start, end in self._rest()]]

    def _rest(self) -> list[tuple[int, int]]:
        return [span for span in itertools.pairwise(self._cuts) if span not in self._kernel_at]


def in_a_row(writer: GraphWriter, parts: Sequence[int], length: int) -> int:
    """Flat, and with zeros up to `length`. Many delegates refuse a whole file if one output's size varies."""
    flat = [
        part if len(shape := writer.shape(part)) == 1 else writer.reshape(part, [math.prod(shape)]) for part in parts
    ]
    row = writer.concatenate(flat)
    if missing := length - writer.shape(row)[0]:
        return writer.op("PAD", [row, writer.integers([0, missing])], writer.tensor([length]))
    return row
