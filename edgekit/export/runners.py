"""Exported files as functions of PyTorch's inputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray
from torch import Tensor

from edgekit.bundle.graph import read_flatbuffer
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.samples import as_tflite_input
from edgekit.models.tensors import to_channel_last


class TfliteRunner:
    def __init__(self, path: Path) -> None:
        self.path, self._model = path, LiteModel(path)

    def outputs(self, inputs: Sequence[Tensor]) -> list[NDArray[Any]]:
        return self._run(self._model, inputs)

    def every_tensor(self, inputs: Sequence[Tensor]) -> list[NDArray[Any]]:
        """As outputs, so that the same kernels compute them."""
        flatbuffer = read_flatbuffer(self.path)
        graph = flatbuffer.subgraphs[0]
        computed = dict.fromkeys(graph.inputs)
        for op in graph.operators or ():
            if any(tensor in computed for tensor in op.inputs):
                computed |= dict.fromkeys(op.outputs)
        graph.outputs, flatbuffer.signatureDefs = list(computed)[len(graph.inputs) :], []
        return self._run(LiteModel(bytes(flatbuffer_utils.convert_object_to_bytearray(flatbuffer))), inputs)

    def _run(self, model: LiteModel, inputs: Sequence[Tensor]) -> list[NDArray[Any]]:
        return model.each_output(*(as_tflite_input(to_channel_last(tensor).numpy()) for tensor in inputs))


class OnnxRunner:
    def __init__(self, path: Path, input_names: Sequence[str]) -> None:
        self.path, self._names, self._session = path, input_names, _open(path.read_bytes())

    def outputs(self, inputs: Sequence[Tensor]) -> list[NDArray[Any]]:
        return self._run(self._session, inputs)

    def every_tensor(self, inputs: Sequence[Tensor]) -> list[NDArray[Any]]:
        model = onnx.load(self.path)
        del model.graph.output[:]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for node in model.graph.node for name in node.output)
        # A sequence of tensors comes as a list.
        found = self._run(_open(model.SerializeToString()), inputs)
        return [values for values in found if not isinstance(values, list)]

    def _run(self, session: Any, inputs: Sequence[Tensor]) -> list[NDArray[Any]]:
        given = dict(zip(self._names, inputs, strict=True))
        return list(session.run(None, {used.name: given[used.name].numpy() for used in session.get_inputs()}))


def _open(content: bytes) -> Any:
    return onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])


Runner = TfliteRunner | OnnxRunner
