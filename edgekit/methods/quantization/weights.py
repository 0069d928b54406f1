"""Rounds weights so that their errors cancel in each layer's output.

Rounding each to its nearest step does harm where a filter has one large weight, which makes its steps coarse, or reads
a channel with large values. Inputs are correlated, so another weight can often take such an error back. This is
coordinate descent on the layer's squared output error, and zeros stay zeros.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import unfold

from edgekit.bundle.graph import operation_name
from edgekit.export.int8 import Array, store_values
from edgekit.methods.quantization.simulation import Simulation
from edgekit.models.tflite.ops import WEIGHT_ORDERS

LARGEST_WEIGHT = 127
# So many of a layer's output positions are looked at, or as few as have so many input values.
MOST_POSITIONS, MOST_VALUES = 2048, 1 << 23
# Relative to an average input. It keeps a weight near its exact value if its input is seldom active.
DAMPING = 0.5
BLOCK = 64


def steps_of(weight: Tensor) -> Tensor:
    """Each filter's scale, as the quantiser will set it."""
    return weight.abs().amax([*range(1, weight.dim())], True).clamp_min(1e-20) / LARGEST_WEIGHT


def may_move(in_steps: Tensor) -> Tensor:
    """The largest weight of a filter sets its scale, so it stays, as zeros do."""
    return (in_steps != 0) & (in_steps.abs() < LARGEST_WEIGHT - 0.01)


def store_layer(model: Any, number: int, weight: Tensor, bias: Tensor | None = None) -> None:
    """Into the op that writes the tensor `number`."""
    graph = model.subgraphs[0]
    op = next(op for op in graph.operators if op.outputs[0] == number)
    order = np.argsort(WEIGHT_ORDERS[operation_name(model, op)])
    arrays = [weight.detach().numpy().transpose(order), *([] if bias is None else [bias.detach().numpy()])]
    for tensor, values in zip(op.inputs[1:], arrays, strict=False):
        # A constant that several ops share has nothing to learn from just one.
        if sum(tensor in other.inputs for other in graph.operators) == 1:
            store_values(model, graph.tensors[tensor], np.ascontiguousarray(values))


@torch.no_grad()
def rounded_weights(
    simulation: Simulation, layers: Mapping[int, Any], samples: Sequence[Sequence[Array]]
) -> dict[int, Tensor]:
    """For those of `layers` that are convolutions or linear, on their filters' int8 steps."""
    seen: dict[int, list[Tensor]] = {
        number: [] for number, of in layers.items() if isinstance(of, nn.Conv2d | nn.Linear)
    }
    batches = -(-len(samples) // simulation.batch_size)

    def keep(number: int, layer: Any, args: tuple[Tensor, ...]) -> None:
        patches = _patches(layer, args[0])
        count = max(1, min(MOST_POSITIONS, MOST_VALUES // patches.shape[1]) // batches)
        seen[number].append(patches[torch.randperm(len(patches))[:count]])

    with ExitStack() as hooks:
        for number in seen:
            hooks.enter_context(layers[number].register_forward_pre_hook(partial(keep, number)))
        for batch in simulation.batches(samples):
            simulation.run(batch, lambda _, value: value)
    return {
        number: _round(layers[number], torch.cat(parts).nan_to_num(0, 0, 0)) for number, parts in seen.items() if parts
    }


def _patches(layer: Any, inputs: Tensor) -> Tensor:
    """What each output position reads, in the order of the weights."""
    if isinstance(layer, nn.Linear):
        return inputs.reshape(-1, layer.in_features)
    columns = unfold(inputs, layer.kernel_size, layer.dilation, layer.padding, layer.stride)
    return columns.transpose(1, 2).flatten(0, 1)


def _round(layer: Any, patches: Tensor) -> Tensor:
    groups, steps = getattr(layer, "groups", 1), steps_of(layer.weight)
    # By group, then by input, and last by filter or by position.
    exact = (layer.weight / steps).reshape(groups, len(steps) // groups, -1).transpose(1, 2).contiguous()
    inputs = patches.T.reshape(groups, exact.shape[1], -1)
    rounded, is_free, powers = exact.round(), may_move(exact), inputs.square().sum(2, keepdim=True)
    errors, damping = inputs.transpose(1, 2) @ (rounded - exact), DAMPING * powers.mean(1, keepdim=True)
    # The weights of weak inputs go last, since they can make the finest corrections.
    for block in powers.sum(0).flatten().argsort(descending=True).split(BLOCK):
        read, before = inputs[:, block], rounded[:, block]
        gram = read @ read.transpose(1, 2)
        slopes = read @ errors + damping * (before - exact[:, block])
        rates = is_free[:, block] / (powers[:, block] + damping).clamp_min(1e-20)
        after = before.clone()
        for place in range(len(block)):
            after[:, place] -= (slopes[:, place] * rates[:, place]).round()
            after[:, place].clamp_(-LARGEST_WEIGHT, LARGEST_WEIGHT)
            slopes.addcmul_(gram[:, :, place, None], (after[:, place] - before[:, place])[:, None])
        errors.baddbmm_(read.transpose(1, 2), after - before)
        rounded[:, block] = after
    return steps.mul(rounded.transpose(1, 2).reshape(layer.weight.shape))
