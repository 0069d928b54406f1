"""Models that come whole in one file: .pt2, .onnx, or a pickled module."""

import io
import json
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import torch
import torch.export.passes
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

from edgekit.bundle.samples import random_input
from edgekit.bundle.tolerance import FP32_TOLERANCE, relative_error
from edgekit.errors import EdgekitError, explained
from edgekit.models.graphs import with_layers
from edgekit.models.pickles import refusal, unpickle
from edgekit.models.tensors import tensors_in
from edgekit.quiet import quiet

# The newest that onnx2torch reads.
ONNX_OPSET = 17
# All that a .pt2 needs, besides its example, when it has no pickled part and no compiled code.
_PLAIN_PT2_PARTS = re.compile(
    r"archive_\w+|byteorder|\.data/\w+|extra/.*|models/.*\.json"
    r"|data/(weights|constants)/(weight_\d+|tensor_\d+|.*_config\.json)"
)


class ModelFile(NamedTuple):
    """`example` has inputs that fit, if the file tells."""

    module: nn.Module
    example: tuple[Tensor, ...] = ()


def read_pickled_module(path: Path, trust_pickle: bool) -> ModelFile:
    with explained(f"cannot load {path}"):
        saved = None if path.suffix.lower() == ".safetensors" else unpickle(path, trust_pickle)
    module = saved.get("model") if isinstance(saved, dict) else saved
    if not isinstance(module, nn.Module):
        raise EdgekitError(f"{path} has only weights; name the model, as in timm:NAME, and give the file as --weights")
    return ModelFile(module.module if isinstance(module, nn.DataParallel) else module)


def read_pt2(path: Path, trust_pickle: bool) -> ModelFile:
    with explained(f"cannot load {path}"), quiet():
        if not trust_pickle and _has_pickles(path):
            raise refusal(path)
        with path.open("rb") as file:
            program = torch.export.passes.move_to_device_pass(torch.export.load(file), "cpu")
        inputs = program.graph_signature.user_inputs
        wanted = [node.meta["val"] for node in program.graph.find_nodes(op="placeholder") if node.name in inputs]
        if not all(isinstance(value, Tensor) for value in wanted):
            raise ValueError("it has inputs that are not tensors")
        traced = program.module(check_guards=False)
        module = with_layers(traced, {tensor: name for name, tensor in traced.named_parameters()})
        return ModelFile(module, tuple(_random([*map(int, value.shape)], value.dtype) for value in wanted))


def _has_pickles(path: Path) -> bool:
    """torch.export.load would unpickle them without asking."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            inner = name.partition("/")[2]
            if inner.startswith("data/sample_inputs/"):
                try:
                    if content := archive.read(name):
                        torch.load(io.BytesIO(content), weights_only=True)
                except pickle.UnpicklingError:
                    return True
            elif not _PLAIN_PT2_PARTS.fullmatch(inner) or (
                inner.startswith("data/")
                and inner.endswith("_config.json")
                and any(entry["use_pickle"] for entry in json.loads(archive.read(name))["config"].values())
            ):
                return True
    return False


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
    for number, node in enumerate(model.graph.node):
        try:
            get_converter(node.op_type, _opset(model), node.domain)
        except NotImplementedError:
            raise ValueError(f"its op {node.op_type}, in {node.name or node.output[0]}, cannot be converted") from None
        node.doc_string, node.name = node.name, f"node{number}"
    return model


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
    sides = [side.dim_value for side in value.type.tensor_type.shape.dim]
    usual = [1, 0, *size] if len(sides) == 4 else [1] + [0] * len(sides)
    if not all(shape := [side or default for side, default in zip(sides, usual, strict=False)]):
        raise ValueError(f"the input {value.name} has no fixed shape; export it with one")
    kind: Any = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
    return _random(shape, getattr(torch, kind.name))


def _random(shape: list[int], dtype: torch.dtype) -> Tensor:
    return torch.from_numpy(random_input(shape, str(dtype).removeprefix("torch.")))
