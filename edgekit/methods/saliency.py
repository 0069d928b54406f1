"""How far a model's outputs would move without each weight, or without each input channel of a layer.

It is the second-order estimate of Optimal Brain Damage, with the Fisher information for the Hessian. A channel that
the others can stand in for counts less, since the weights that stay are solved anew.
"""

import copy
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from edgekit.core.progress import track
from edgekit.methods.counting import multiply_adds
from edgekit.methods.pattern.reconstruction import DAMPING, Layer, by_channel, layers_named
from edgekit.training.loop import PatternLoop
from edgekit.training.memory import reusing_memory
from edgekit.training.output_errors import random_projection

FEWEST_PASSES, MOST_PASSES = 8, 128
# In multiply-adds, over the forward passes.
MOST_WORK = 150 * 10**9
POSITIONS_PER_PASS = 256


class Saliency(NamedTuple):
    weights: Tensor
    channels: Tensor


@reusing_memory()
def measure_saliencies(model: nn.Module, names: Sequence[str], trainer: PatternLoop) -> dict[str, Saliency]:
    """Of ungrouped layers, on the CPU."""
    trial = copy.deepcopy(model).eval().requires_grad_(False)
    layers = layers_named(trial, names)
    weights = {name: layer.weight.requires_grad_() for name, layer in layers.items()}
    totals = {name: Saliency(torch.zeros_like(of), of.new_zeros(of.shape[1])) for name, of in weights.items()}
    moments = {name: _Moments(weight) for name, weight in weights.items()}
    passes = max(FEWEST_PASSES, min(MOST_PASSES, MOST_WORK // multiply_adds(model, trainer.calibration(1))))
    trainer.seed("saliency")
    inputs = trainer.calibration(passes)
    with ExitStack() as hooks:
        for name, layer in layers.items():
            hooks.enter_context(layer.register_forward_pre_hook(partial(_Moments.add, moments[name])))
        for row in track(range(len(inputs[0])), "measuring saliency"):
            projection = random_projection(trainer.errors, trial(*(of[row : row + 1].clone() for of in inputs)))
            gradients = torch.autograd.grad(projection, [*weights.values()], materialize_grads=True)
            for (name, weight), gradient in zip(weights.items(), gradients, strict=True):
                move = gradient * weight.detach()
                totals[name].weights.addcmul_(move, move)
                totals[name].channels.add_(move.transpose(0, 1).flatten(1).sum(1).square())
    return {name: _discounted(total, moments[name].uniqueness()) for name, total in totals.items()}


def _discounted(total: Saliency, uniqueness: Tensor) -> Saliency:
    of_weights = total.weights * uniqueness.reshape(-1, *[1] * (total.weights.dim() - 2))
    return Saliency(of_weights.nan_to_num().cpu(), (total.channels * uniqueness).nan_to_num().cpu())


class _Moments:
    """Of a layer's input channels."""

    def __init__(self, weight: Tensor) -> None:
        channels = weight.shape[1]
        self._count, self._sums, self._products = 0, weight.new_zeros(channels), weight.new_zeros(channels, channels)

    def add(self, layer: Layer, args: tuple[Tensor, ...]) -> None:
        rows = by_channel(layer, args[0].detach()).transpose(1, 2).flatten(0, 1)
        rows = rows[torch.randperm(len(rows), device=rows.device)[:POSITIONS_PER_PASS]]
        self._count += len(rows)
        self._sums += rows.sum(0)
        self._products.addmm_(rows.T, rows)

    def uniqueness(self) -> Tensor:
        """The share of each one's power that is its own: between its variance, and what the others leave of that."""
        count = max(1, self._count)
        means, products = (of.cpu().double() / count for of in (self._sums, self._products))
        scales = products.diagonal().clamp_min(1e-30).rsqrt()
        covariances = (products - means.outer(means)) * scales.outer(scales)
        variances = covariances.diagonal().clamp_min(1e-4)
        # With few positions, any channel seems to follow from the others.
        damped = covariances + ((DAMPING + len(means) / count) * variances).diag()
        left: Tensor = torch.linalg.inv(damped).diagonal().reciprocal().clamp_min(0).minimum(variances)
        return (variances * left).sqrt().float().to(self._sums.device)
