"""Turns a graph of ATen ops into a model with real layers, which trains and prunes like any other."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.utils._pytree import tree_leaves

from edgekit.core.errors import EdgekitError

aten = torch.ops.aten
_CONVOLUTIONS = (aten.conv2d.default, aten.conv2d.padding, aten.convolution.default)
_BATCH_NORMS = (aten.batch_norm.default,)
_RESHAPES = (aten.view.default, aten.reshape.default, aten._unsafe_view.default)
_DROPOUTS = (aten.dropout.default, aten.dropout_.default, aten.feature_dropout.default)


def with_layers(traced: fx.GraphModule, names: Mapping[Any, str], frees_batch: bool) -> fx.GraphModule:
    """`names` has each weight's, such as `conv1.weight`. `frees_batch` assumes that the batch always comes first."""
    # Tracing leaves the tests that chose its path, which no converter takes.
    traced.graph.eliminate_dead_code()
    graph, parts = fx.Graph(), dict[str, Any]()
    outputs = tree_leaves(graph.graph_copy(traced.graph, {}))
    graph.output(outputs[0] if len(outputs) == 1 else tuple(outputs))
    constants = {node: _attribute(traced, node.target) for node in graph.find_nodes(op="get_attr")}
    from_input = set(graph.find_nodes(op="placeholder"))
    for node in list(graph.nodes):
        if from_input.intersection(node.all_input_nodes):
            from_input.add(node)
        if node.op == "call_module":
            raise EdgekitError(f"cannot load {node.target}, which is a graph inside the graph")
        if node.target == aten._assert_tensor_metadata.default:
            graph.erase_node(node)
        elif node.target in _DROPOUTS:
            node.update_arg(2, False)
        elif node.target in _RESHAPES and node in from_input and frees_batch:
            _free_batch_size(node)
        elif (layer := _layer_for(node, constants)) is not None:
            name = _free_name(names.get(constants[node.all_input_nodes[1]], node.name).removesuffix(".weight"), parts)
            parts[name] = layer
            node.op, node.target, node.args, node.kwargs = "call_module", name, node.args[:1], {}
    for number, (node, constant) in enumerate(constants.items()):
        if node.users:
            node.target = f"constant{number}"
            parts[node.target] = constant
        else:
            graph.erase_node(node)
    for node in graph.nodes:
        # The tracer's notes hold stand-in tensors, which cannot be copied, and paths on the maker's machine.
        node.meta = {}
    return fx.GraphModule(parts, graph).eval()


def take_channel_first(module: fx.GraphModule) -> None:
    """For a model whose one input is a channel-last image."""
    (image,) = module.graph.find_nodes(op="placeholder")
    with module.graph.inserting_after(image):
        turned = module.graph.call_function(aten.permute.default, (image, [0, 2, 3, 1]))
    image.replace_all_uses_with(turned, lambda user: user is not turned)
    module.recompile()


def _attribute(module: nn.Module, path: str) -> Any:
    owner, _, name = path.rpartition(".")
    return getattr(module.get_submodule(owner), name)


def _free_name(name: str, taken: Mapping[str, Any]) -> str:
    if any(f"{other}.".startswith(f"{name}.") or name.startswith(f"{other}.") for other in taken):
        return f"{name.replace('.', '_')}_{len(taken)}"
    return name


def _free_batch_size(node: fx.Node) -> None:
    """A flatten is traced with the example's batch size in it."""
    shape = getattr(node.meta.get("val"), "shape", ())
    if len(shape) > 1 and all(isinstance(side, int) for side in shape):
        node.target, node.args = aten.reshape.default, (node.args[0], [-1, *shape[1:]])


def _layer_for(node: fx.Node, constants: Mapping[Any, Any]) -> nn.Module | None:
    if node.target not in (*_CONVOLUTIONS, *_BATCH_NORMS, aten.linear.default):
        return None
    normalised = node.normalized_arguments(nn.Module(), normalize_to_only_use_kwargs=True)
    assert normalised
    given = {name: value for name, value in normalised.kwargs.items() if name != "input"}
    given |= {name: constants.get(value, value) for name, value in given.items() if isinstance(value, fx.Node)}
    weight, has_bias = given["weight"], given["bias"] is not None
    if weight is None or any(isinstance(value, fx.Node) for value in given.values()):
        return None
    layer: nn.Module
    if node.target in _BATCH_NORMS:
        kind = nn.BatchNorm2d if node.meta["val"].dim() == 4 else nn.BatchNorm1d
        if given["running_mean"] is None or node.meta["val"].dim() > 4:
            return None
        layer = kind(len(weight), given["eps"])
    elif node.target in _CONVOLUTIONS:
        if weight.dim() != 4 or given.get("transposed"):
            return None
        window = {name: _pair(given[name]) for name in ("stride", "padding", "dilation")}
        channels = weight.shape[1] * given["groups"]
        layer = nn.Conv2d(channels, len(weight), weight.shape[2:], groups=given["groups"], bias=has_bias, **window)
    else:
        layer = nn.Linear(weight.shape[1], len(weight), has_bias)
    layer.load_state_dict({name: value for name, value in given.items() if isinstance(value, Tensor)}, strict=False)
    return layer


def _pair(sides: Any) -> Any:
    return sides if isinstance(sides, str | int) else (sides[0], sides[-1])
