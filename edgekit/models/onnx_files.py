"""ONNX files as PyTorch models."""

import re
from pathlib import Path

import onnx
import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from edgekit.bundle.samples import fixed_shape, random_input
from edgekit.bundle.tolerance import FP32_TOLERANCE, relative_error
from edgekit.errors import explained
from edgekit.models.files import ModelFile
from edgekit.models.graphs import with_layers
from edgekit.models.tensors import tensors_in
from edgekit.quiet import quiet

# The newest that onnx2torch reads.
ONNX_OPSET = 17


def read_onnx(path: Path, size: tuple[int, int]) -> ModelFile:
    """`size` is for images whose sides the file leaves open."""
    import onnx2torch  # noqa: PLC0415  (seconds to import)
    import onnxruntime  # noqa: PLC0415

    with explained(f"cannot load {path}"), quiet():
        model = onnx.load(path, "protobuf")
        stored = {tensor.name for tensor in model.graph.initializer}
        example = {value.name: _example_for(value, size) for value in model.graph.input if value.name not in stored}
        session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        expected = session.run(None, {name: tensor.numpy() for name, tensor in example.items()})
        model = _for_onnx2torch(model, example)
        layer_names = {node.name: _layer_name(node) for node in model.graph.node}
        converted = onnx2torch.convert(model).eval()
        names = {tensor: layer_names.get(name.partition(".")[0], name) for name, tensor in converted.named_parameters()}
        # Its modules read shapes out of tensors, which only a run on real values can settle.
        traced = make_fx(converted, pre_dispatch=True, _error_on_data_dependent_ops=False)(*example.values())
        module = with_layers(traced, names)
        with torch.no_grad():
            found = tensors_in(module(*example.values()))
        error = max(relative_error(ours.numpy(), theirs) for ours, theirs in zip(found, expected, strict=True))
        if error > FP32_TOLERANCE:
            raise ValueError(f"in PyTorch it differs from ONNX Runtime by {error:.1e} of the largest output")
    return ModelFile(module, tuple(example.values()))


def _for_onnx2torch(model: onnx.ModelProto, example: dict[str, Tensor]) -> onnx.ModelProto:
    import onnxsim  # noqa: PLC0415
    from onnx2torch.node_converters import get_converter  # noqa: PLC0415

    shapes = {name: list(tensor.shape) for name, tensor in example.items()}
    model = onnxsim.simplify(model, overwrite_input_shapes=shapes)[0]
    for node in model.graph.node:
        for attribute in node.attribute:
            # It matters only for tensors with no elements.
            if attribute.name == "allowzero":
                attribute.i = 0
    if _opset(model) > ONNX_OPSET:
        model = onnx.version_converter.convert_version(model, ONNX_OPSET)
    _store_constants(model.graph)
    for number, node in enumerate(model.graph.node):
        try:
            get_converter(node.op_type, _opset(model), node.domain)
        except NotImplementedError:
            raise ValueError(f"its op {node.op_type}, in {node.name or node.output[0]}, cannot be converted") from None
        node.doc_string, node.name = node.name, f"node{number}"
    return model


def _store_constants(graph: onnx.GraphProto) -> None:
    """onnx2torch finds a layer's weights only among the initializers.

    Some exporters write them as Constant nodes, and so does onnxsim once it has folded something into them.
    """
    outputs = {output.name for output in graph.output}
    for place in reversed(range(len(graph.node))):
        node = graph.node[place]
        if node.op_type == "Constant" and node.attribute[0].name == "value" and node.output[0] not in outputs:
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            del graph.node[place]


def _opset(model: onnx.ModelProto) -> int:
    return next(int(entry.version) for entry in model.opset_import if entry.domain in ("", "ai.onnx"))


def _layer_name(node: onnx.NodeProto) -> str:
    """PyTorch's exporters leave the module's name in the weights', or in the node's as /layer1/layer1.0/conv1/Conv."""
    weights = [name.removesuffix(".weight") for name in node.input[1:2] if name.endswith(".weight")]
    name = weights[0] if weights else node.doc_string.partition("#")[0].removesuffix(f"/{node.op_type}")
    parts = [part for part in name.split("/") if part]
    parts = [part for part, after in zip(parts, [*parts[1:], ""], strict=False) if not after.startswith(f"{part}.")]
    return ".".join(re.findall(r"\w+", ".".join(parts), re.ASCII)) or node.name


def _example_for(value: onnx.ValueInfoProto, size: tuple[int, int]) -> Tensor:
    kind = value.type.tensor_type
    shape = fixed_shape(value.name, [side.dim_value for side in kind.shape.dim], [1, 0, *size])
    return torch.from_numpy(random_input(shape, onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)))
