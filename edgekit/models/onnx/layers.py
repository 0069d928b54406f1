"""Gives nodes with constant weights PyTorch's own layers, which is what edgekit's methods prune."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edgekit.models.onnx.nodes import Graph, Node
from edgekit.models.onnx.ops.table import Array
from edgekit.models.onnx.ops.windows import auto_padded, window

# A layer, and the op and attributes of a node that must go before it.
_Made = tuple[nn.Module, tuple[str, dict[str, Any]] | None]
_CONVOLUTIONS: dict[int, Callable[..., nn.Module]] = {3: nn.Conv1d, 4: nn.Conv2d, 5: nn.Conv3d}
_TRANSPOSED: dict[int, Callable[..., nn.Module]] = {3: nn.ConvTranspose1d, 4: nn.ConvTranspose2d, 5: nn.ConvTranspose3d}


class BatchNorm(nn.modules.batchnorm._BatchNorm):
    """For inputs of any rank."""

    def _check_input_dim(self, input: Tensor) -> None:
        pass


def with_layers(graph: Graph, constants: Mapping[str, Array], layers: list[tuple[Node, nn.Module]]) -> Graph:
    """Adds each new layer to `layers`. A bias or a batch norm after a layer becomes part of it."""
    readers = Counter(graph.reads())
    nodes: list[Node] = []
    writers: dict[str, tuple[Node, nn.Module]] = {}
    for node in graph.nodes:
        node.branches = tuple(with_layers(branch, constants, layers) for branch in node.branches)
        stored = [_floats(constants.get(name)) for name in node.inputs]
        computed = [name for name, value in zip(node.inputs, stored, strict=True) if name and value is None]
        before = writers.get(computed[0]) if len(computed) == 1 and readers[computed[0]] == 1 else None
        if before and _absorb(before[1], before[0], node, stored):
            before[0].outputs = node.outputs[:1]
            writers[node.outputs[0]] = before
            continue
        source = node.inputs[1 if node.op == "Gather" else 0] if node.op in _MAKERS and not node.source else None
        if computed != [source] or not (made := _MAKERS[node.op](stored, **node.attributes)):
            nodes.append(node)
            continue
        layer, first = made
        if first:
            nodes.append(Node(first[0], node.name, computed, [f"{node.outputs[0]}/input"], first[1]))
        inputs, name = nodes[-1].outputs if first else computed, _layer_name(node, len(nodes))
        nodes.append(replace(node, inputs=inputs, outputs=node.outputs[:1], attributes={}, layer=name))
        layers.append((nodes[-1], layer))
        writers[node.outputs[0]] = nodes[-1], layer
    return Graph(nodes, graph.outputs)


def _layer_name(node: Node, number: int) -> str:
    """PyTorch's exporters leave the module's name in the weights', or in the node's as /layer1/layer1.0/conv1/Conv."""
    weights = [name.removesuffix(".weight") for name in node.inputs[:2] if name.endswith(".weight")]
    name = weights[0] if weights else node.name.partition("#")[0].removesuffix(f"/{node.op}")
    parts = [part for part in name.split("/") if part]
    parts = [part for part, after in zip(parts, [*parts[1:], ""], strict=False) if not after.startswith(f"{part}.")]
    return dotted(".".join(parts)) or f"{node.op}_{number}"


def dotted(name: str) -> str:
    """As PyTorch names the parts of a module."""
    return ".".join(re.findall(r"\w+", name, re.ASCII))


def _floats(value: Any) -> Tensor | None:
    is_float = isinstance(value, np.ndarray) and "float" in value.dtype.name
    return torch.from_numpy(np.array(value, np.float32)) if is_float else None


def _weight_and_bias(stored: list[Any]) -> tuple[Tensor, Tensor | None]:
    return stored[1], stored[2] if len(stored) > 2 else None


def _filled(layer: nn.Module, weight: Tensor, bias: Tensor | None = None) -> nn.Module:
    layer.weight = nn.Parameter(weight.contiguous())
    if bias is not None:
        layer.bias = nn.Parameter(bias.contiguous())
    return layer


def _convolution(stored: list[Any], auto_pad: str, group: int, **given: Any) -> _Made | None:
    weight, bias = _weight_and_bias(stored)
    if weight.dim() not in _CONVOLUTIONS:
        return None
    of = window(weight.shape[2:], given.get("strides"), given.get("dilations"), given.get("pads"))
    if set(of.strides) == {1}:
        # The padding is then the same for any size.
        of, auto_pad = auto_padded(of, auto_pad, of.strides), "NOTSET"
    padding = None if auto_pad.startswith("SAME") else of.padding
    sides = [tuple(each) for each in (of.kernel, of.strides, padding or [0] * len(of.kernel), of.dilations)]
    layer = _CONVOLUTIONS[weight.dim()](weight.shape[1] * group, len(weight), *sides, group, False, device="meta")
    return _filled(layer, weight, bias), None if padding else ("WindowPad", {"of": of, "auto_pad": auto_pad})


def _transposed(stored: list[Any], auto_pad: str, group: int, **given: Any) -> _Made | None:
    weight, bias = _weight_and_bias(stored)
    of = window(weight.shape[2:], given.get("strides"), given.get("dilations"), given.get("pads"))
    if weight.dim() not in _TRANSPOSED or auto_pad.startswith("SAME") or "output_shape" in given or not of.padding:
        return None
    extra = given.get("output_padding", [0] * len(of.kernel))
    sides = [tuple(each) for each in (of.kernel, of.strides, of.padding, extra)]
    layer = _TRANSPOSED[weight.dim()](
        len(weight), weight.shape[1] * group, *sides, group, False, tuple(of.dilations), device="meta"
    )
    return _filled(layer, weight, bias), None


def _gemm(stored: list[Any], alpha: float = 1, beta: float = 1, **transposes: int) -> _Made | None:
    weight, bias = _weight_and_bias(stored)
    if weight.dim() != 2 or transposes.get("transA") or (bias is not None and bias.shape[:-1].numel() > 1):
        return None
    weight = weight if transposes.get("transB") else weight.T
    layer = nn.Linear(weight.shape[1], len(weight), False, device="meta")
    return _filled(layer, weight * alpha, None if bias is None else bias.flatten().expand(len(weight)) * beta), None


def _embedding(stored: list[Any], axis: int) -> _Made | None:
    if (table := stored[0]).dim() != 2 or axis % 2:
        return None
    return nn.Embedding.from_pretrained(table, freeze=False), ("NonNegative", {"side": len(table)})


def _batch_norm(stored: list[Any], epsilon: float, momentum: float) -> _Made:
    _, scale, bias, mean, variance = stored
    layer = BatchNorm(len(scale), epsilon)
    layer.running_mean, layer.running_var = mean, variance
    return _filled(layer, scale, bias), None


_MAKERS: dict[str, Callable[..., _Made | None]] = {
    "BatchNormalization": _batch_norm,
    "Conv": _convolution,
    "ConvTranspose": _transposed,
    "Gather": _embedding,
    "Gemm": _gemm,
    "MatMul": _gemm,
}


@torch.no_grad()
def _absorb(layer: Any, writer: Node, node: Node, stored: list[Any]) -> bool:
    if writer.op not in ("Conv", "Gemm", "MatMul"):
        return False
    channels, later_axes = len(layer.weight), layer.weight.dim() - 2
    bias = 0 if layer.bias is None else layer.bias
    if node.op == "BatchNormalization" and writer.op != "MatMul":
        _, scale, shift, mean, variance = stored
        factor = scale / (variance + node.attributes["epsilon"]).sqrt()
        _filled(layer, layer.weight * factor.reshape(-1, *[1] * (later_axes + 1)), (bias - mean) * factor + shift)
        return True
    if node.op == "Add" and layer.bias is None:
        (shift,) = (value for value in stored if value is not None)
        per_channel = (channels, *[1] * later_axes)
        # A product's result may have any rank, and a leading 1 could raise it.
        if shift.shape == per_channel or (shift.shape == (1, *per_channel) and writer.op != "MatMul"):
            _filled(layer, layer.weight, shift.flatten())
            return True
    return False
