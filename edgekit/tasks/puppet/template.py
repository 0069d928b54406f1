"""A network's TFLite file with its kernels left blank, for another graph to fill in."""

import itertools
from collections.abc import Mapping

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
        pieces = [
            writer.reshape(kernels[self._kernel_at[start, end]], [end - start])
            if (start, end) in self._kernel_at
            else writer.constant(self.words[start:end])
            for start, end in itertools.pairwise(self._cuts)
        ]
        file = writer.op("CONCATENATION", pieces, writer.tensor(self.words.shape), schema.ConcatenationOptionsT())
        if missing := length - len(self.words):
            return writer.op("PAD", [file, writer.integers([0, missing])], writer.tensor([length]))
        return file
