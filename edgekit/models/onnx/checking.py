"""Compares a module with ONNX Runtime's run of the same file, and tells rounding from error."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor

from edgekit.bundle.tolerance import FP32_TOLERANCE, relative_error
from edgekit.models.onnx.module import OnnxModule, Values
from edgekit.models.onnx.nodes import Node
from edgekit.models.onnx.ops.table import Array, as_tensor
from edgekit.models.tensors import tensors_in

# A few roundings to float16, which the module leaves out.
_FLOAT16_TOLERANCE = 4e-3
# Two float32 runs may each be about as far from a float64 one as the module's is.
_ROUNDING_FACTOR = 8
# Attention masks hold the lowest float, which would hide every error beside it.
_MASKED = 1e30
# ONNX Runtime's are polynomials, whose error is a share of 1 however small the result is.
_APPROXIMATED = ("Sigmoid", "Tanh", "Erf", "Softplus", "LSTM", "GRU")
_APPROXIMATION_ERROR = 1e-6


class Reference:
    """ONNX Runtime, with no optimisation, so that each node runs as the file has it.

    `model` need not hold its weights, if they are in `folder`.
    """

    def __init__(self, model: onnx.ModelProto, folder: Path) -> None:
        self._content, self._options = model.SerializeToString(), onnxruntime.SessionOptions()
        self._options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
        self._session = self._open(self._content)

    def outputs(self, inputs: dict[str, Array]) -> list[Array]:
        return list(self._session.run(None, inputs))

    def every_value(self, inputs: dict[str, Array]) -> dict[str, Any]:
        model = onnx.ModelProto.FromString(self._content)
        inner = {name for node in model.graph.node if node.op_type != "Constant" for name in node.output if name}
        model.graph.output.extend(
            onnx.ValueInfoProto(name=name) for name in inner - {of.name for of in model.graph.output}
        )
        session = self._open(model.SerializeToString())
        # NumPy has no type for some, such as 4-bit weights.
        names = [
            of.name for of in session.get_outputs() if not any(odd in of.type for odd in ("int4", "float8", "bfloat"))
        ]
        return dict(zip(names, session.run(names, inputs), strict=True))

    def _open(self, content: bytes) -> Any:
        return onnxruntime.InferenceSession(content, self._options, providers=["CPUExecutionProvider"])


@torch.no_grad()
def check(module: OnnxModule, reference: Reference, inputs: dict[str, Array], expected: Sequence[Array]) -> None:
    """A deep network magnifies rounding. So if the outputs differ, each node is compared alone, on equal inputs."""
    tensors = [as_tensor(array, module.like) for array in inputs.values()]
    found = [tensor.numpy() for tensor in tensors_in(module(*tensors))]
    if all(
        ours.shape == theirs.shape
        and (not ours.size or relative_error(_floats(ours), _floats(theirs)) <= FP32_TOLERANCE)
        for ours, theirs in zip(found, expected, strict=True)
    ):
        return
    values, theirs, precise = module.values_for(tensors), reference.every_value(inputs), copy.deepcopy(module).double()
    for number, node in enumerate(module.onnx_graph.nodes):
        module.run_node(node, values)
        for name in node.outputs:
            if isinstance(wanted := theirs.get(name), np.ndarray):
                _check_value(module, precise, node, name, values, wanted)
                ours = values[name]
                values[name] = torch.from_numpy(wanted).to(ours.dtype) if isinstance(ours, Tensor) else wanted
        module.forget_after(number, values)


def _floats(array: Array) -> Array:
    return array.astype(np.float64)


def _check_value(module: OnnxModule, precise: OnnxModule, node: Node, name: str, values: Values, wanted: Array) -> None:
    ours = module.read(name, values, "array")
    if ours.shape != wanted.shape:
        raise ValueError(f"in PyTorch its {node} gives the shape {ours.shape}, and in ONNX Runtime {wanted.shape}")
    is_usual = np.abs(_floats(wanted)) < _MASKED
    largest = np.abs(_floats(wanted[is_usual])).max(initial=0)
    error = np.abs(_floats(ours[is_usual]) - wanted[is_usual]).max(initial=0)
    if wanted.dtype.kind == "f":
        allowed = largest * (_FLOAT16_TOLERANCE if wanted.dtype == np.float16 else FP32_TOLERANCE)
        allowed = max(allowed, _APPROXIMATION_ERROR * (node.op in _APPROXIMATED))
    else:
        # A value on the border between two steps may go to either, and integer layers run in float.
        allowed = max(1, largest * FP32_TOLERANCE) * (ours.dtype.kind == "f")
    if not error <= allowed:
        exact = Values({of: _doubled(values[of]) for of in node.reads() if of in values})
        precise.run_node(node, exact)
        rounding = np.abs(_floats(precise.read(name, exact, "array")) - ours)[is_usual].max(initial=0)
        if not error <= _ROUNDING_FACTOR * rounding:
            share = f"{error / largest:.1e} of its largest value" if largest else f"{error:.1e}"
            raise ValueError(f"in PyTorch its {node} differs from ONNX Runtime by {share}")


def _doubled(value: Any) -> Any:
    return value.double() if isinstance(value, Tensor) and value.is_floating_point() else value
