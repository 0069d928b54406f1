"""Quantisation-aware training: with every activation rounded as in the int8 file, the weights learn to give the float
model's results. Scales and zeros stay as they are, and weights move in units of their own int8 steps.
"""

import random
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from edgekit.export.int8 import Array
from edgekit.methods.quantization.simulation import Simulation
from edgekit.methods.quantization.weights import LARGEST_WEIGHT, may_move, steps_of, store_layer
from edgekit.training.distillation import log_errors, relative_error
from edgekit.training.output_errors import errors_by_channel, total_error

Grids = Mapping[int, tuple[float, int]]

# In int8 steps: a weight's own, or for a bias those of its layer's output.
LEARNING_RATE = 0.05
# A filter's weights all move at once, so those of a longer one move less.
FULL_RATE_INPUTS = 256
MOST_STEPS, MOST_EPOCHS = 256, 4
# In multiply-adds, over the forward passes.
MOST_WORK = 5 * 10**11


class _Moved(nn.Module):
    """A parametrisation. `steps` is all that trains."""

    def __init__(self, tensor: Tensor, unit: Tensor | float, is_rounded: bool) -> None:
        super().__init__()
        self.steps, self._unit, self._is_rounded = nn.Parameter(torch.zeros_like(tensor)), unit, is_rounded
        self.is_on = True

    def forward(self, tensor: Tensor) -> Tensor:
        if not self.is_on:
            return tensor
        if not self._is_rounded:
            return tensor + self.steps * self._unit
        start = tensor / self._unit
        return _rounded(start + self.steps * may_move(start), -LARGEST_WEIGHT, LARGEST_WEIGHT, 1) * self._unit


def _rounded(values: Tensor, low: float, high: float, step: float) -> Tensor:
    """The gradient passes straight through the rounding."""
    clamped = values.clamp(low, high)
    clamped.data.div_(step).round_().mul_(step)
    return clamped


def train_quantised(
    model: Any, simulation: Simulation, grids: Grids, samples: Sequence[Sequence[Array]], starts: Mapping[int, Tensor]
) -> None:
    """Changes the weights in `model`, of which `simulation` was made. `starts` has those that are rounded already."""
    ops = {int(op.outputs[0]): op for op in model.subgraphs[0].operators}
    layers: dict[int, Any] = {number: layer for number, layer in simulation.layers.items() if number in grids}
    for number, layer in layers.items():
        units = steps_of(layer.weight)
        move = _Moved(layer.weight, units, True)
        move.steps.data += (starts.get(number, layer.weight) - layer.weight) / units
        parametrize.register_parametrization(layer, "weight", move)
        if _has_bias(ops[number]):
            parametrize.register_parametrization(layer, "bias", _Moved(layer.bias, grids[number][0], False))
    if layers:
        _fit(simulation, grids, {int(ops[number].inputs[0]) for number in layers}, samples)
    for number, layer in layers.items():
        store_layer(model, number, layer.weight, layer.bias if _has_bias(ops[number]) else None)


def _has_bias(op: Any) -> bool:
    return len(op.inputs) > 2 and bool(op.inputs[2] >= 0)


def _fit(simulation: Simulation, grids: Grids, matched: set[int], samples: Sequence[Sequence[Array]]) -> None:
    moves = [module for module in simulation.module.modules() if isinstance(module, _Moved)]
    groups = [{"params": [move.steps], "share": min(1, FULL_RATE_INPUTS / move.steps[0].numel())} for move in moves]
    optimizer = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
    shuffled = [sample for epoch in range(MOST_EPOCHS) for sample in random.Random(epoch).sample(samples, len(samples))]
    batch_size = simulation.batch_size
    steps = min(MOST_STEPS, MOST_WORK // (simulation.work * batch_size), len(shuffled) // batch_size)

    def run(batch: Sequence[Tensor], in_int8: bool) -> tuple[list[Tensor], list[Tensor]]:
        features = []

        def change(number: int, value: Tensor) -> Tensor:
            if in_int8 and number in grids:
                scale, zero = grids[number]
                value = _rounded(value, (-128 - zero) * scale, (127 - zero) * scale, scale)
            features.extend([value] * (number in matched))
            return value

        for move in moves:
            move.is_on = in_int8
        with torch.set_grad_enabled(in_int8):
            return simulation.run(batch, change), features

    for step, batch in enumerate(simulation.batches(shuffled[: steps * batch_size])):
        for group in optimizer.param_groups:
            group["lr"] = LEARNING_RATE * group["share"] * (1 - step / steps)
        (taught, wanted), (outputs, found) = run(batch, False), run(batch, True)
        torch.autograd.backward(
            log_errors(total_error(errors_by_channel, outputs, taught), relative_error(found, wanted))
        )
        optimizer.step()
        optimizer.zero_grad()
