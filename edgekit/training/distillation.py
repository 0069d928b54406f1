"""A loss that pulls a compressed model towards the dense one it came from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgekit.models.tensors import tensors_in

TEMPERATURE = 2.0
LABEL_WEIGHT = 0.5
FEATURE_WEIGHT, UNLABELLED_FEATURE_WEIGHT = 2.0, 1.0
# Smaller errors are rounding.
LEAST_ERROR = 1e-5
# A class that a batch does not show has next to no spread, and must not outweigh the rest.
LEAST_SPREAD_QUANTILE = 0.9
# A detector's scores follow its boxes. A batch that shows nothing has next to no spread in any of them.
BOX_CHANNELS, LEAST_SCORE_SPREAD = 4, 1e-4


@contextmanager
def recorded_inputs(model: nn.Module, layers: Sequence[str]) -> Iterator[list[Tensor]]:
    """Collects what the named layers receive, in the order in which they run."""
    inputs: list[Tensor] = []
    hooks = [
        model.get_submodule(name).register_forward_pre_hook(lambda _, args: inputs.append(args[0].clone()))
        for name in layers
    ]
    try:
        yield inputs
    finally:
        for hook in hooks:
            hook.remove()


class Comparison(NamedTuple):
    """Of the two models on one batch. `feature_error` is a mean squared error, relative to the teacher's features."""

    outputs: Any
    taught: Any
    feature_error: Tensor


@dataclass(frozen=True)
class Distillation:
    """Matches the teacher's outputs, and its features at the inputs of `layers`.

    Features give a short run far more to learn from per example than a few outputs do.
    """

    student: nn.Module
    teacher: nn.Module
    layers: Sequence[str]

    def with_labels(self, images: Tensor, labels: Tensor) -> Tensor:
        """For a classifier."""
        logits, taught, feature_error = self._compare(images)
        logits, taught = logits.float(), taught.float()
        soft = functional.kl_div(
            (logits / TEMPERATURE).log_softmax(1), (taught / TEMPERATURE).softmax(1), reduction="batchmean"
        )
        return (
            LABEL_WEIGHT * functional.cross_entropy(logits, labels)
            + (1 - LABEL_WEIGHT) * TEMPERATURE**2 * soft
            + FEATURE_WEIGHT * feature_error
        )

    def with_loss(self, loss: Callable[[Any, Any], Tensor], inputs: Sequence[Tensor], targets: Any) -> Tensor:
        outputs, taught, feature_error = self._compare(*inputs)
        return loss(outputs, targets) + _output_error(outputs, taught) + FEATURE_WEIGHT * feature_error

    def alone(self, *inputs: Tensor) -> Tensor:
        """In logarithms, since an upscaler's outputs are a thousand times nearer the teacher's than a detector's."""
        outputs, taught, feature_error = self._compare(*inputs)
        of_outputs, of_features = (
            (error / LEAST_ERROR).log1p() for error in (_output_error(outputs, taught), feature_error)
        )
        return of_outputs + UNLABELLED_FEATURE_WEIGHT * of_features

    def _compare(self, *inputs: Tensor) -> Comparison:
        with torch.no_grad(), recorded_inputs(self.teacher, self.layers) as wanted:
            # A model may normalise its inputs in place.
            taught = self.teacher(*map(torch.clone, inputs))
        with recorded_inputs(self.student, self.layers) as features:
            outputs = self.student(*inputs)
        return Comparison(outputs, taught, _mean(_relative_error, features, wanted))


def _mean(error: Callable[[Tensor, Tensor], Tensor], found: Sequence[Tensor], wanted: Sequence[Tensor]) -> Tensor:
    """A model in training mode may skip layers, or give other outputs, and then there is nothing to compare."""
    if not found or [tensor.shape for tensor in found] != [tensor.shape for tensor in wanted]:
        return torch.zeros(())
    return torch.stack(list(map(error, found, wanted))).mean()


class _RelativeError(torch.autograd.Function):
    """It keeps the features' type and layout. Built from PyTorch's own ops, it takes a third of a MobileNet's step."""

    @staticmethod
    def forward(ctx: Any, feature: Tensor, target: Tensor) -> Tensor:
        difference = feature - target
        error, power = (of.mul(of).mean().float() for of in (difference, target))
        ctx.save_for_backward(difference, power := power.clamp_min(1e-6))
        return error / power

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        difference, power = ctx.saved_tensors
        return difference * (2 * gradient / (power * difference.numel())), None


def _relative_error(feature: Tensor, target: Tensor) -> Tensor:
    error: Tensor = _RelativeError.apply(feature, target)
    return error


def _output_error(outputs: object, taught: object) -> Tensor:
    found, wanted = ([of.float() for of in tensors_in(side) if of.is_floating_point()] for side in (outputs, taught))
    return _mean(_error_by_channel, found, wanted)


def _error_by_channel(output: Tensor, target: Tensor) -> Tensor:
    """Relative to each channel's own spread, since one output may hold both pixels and probabilities."""
    # A mask may have put infinities in both.
    output, target = (torch.where(target.isfinite(), of, 0) for of in (output, target))
    if target.dim() < 3 or target.numel() == max(target.shape):
        return _relative_error(output, target)
    # A detector has more cells than channels, and an image more rows.
    axis = 1 if target.shape[1] <= target.shape[-1] else target.dim() - 1
    others = [other for other in range(target.dim()) if other != axis]
    spreads = target.var(others, correction=0)
    least = spreads.quantile(LEAST_SPREAD_QUANTILE).clamp_min(1e-12)
    if target.dim() == 3 and len(spreads) > BOX_CHANNELS:
        # With few classes, that quantile is a box's spread, against which no error of a score would count.
        lowest, highest = target.transpose(0, axis)[BOX_CHANNELS:].aminmax()
        of_scores = spreads[BOX_CHANNELS:].max().clamp_min(LEAST_SCORE_SPREAD)
        least = torch.where((lowest >= 0) & (highest <= 1), least.minimum(of_scores), least)
    return ((output - target).square().mean(others) / spreads.clamp_min(least)).mean()
