"""A loss that pulls a compressed model towards the dense one it came from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgekit.training.output_errors import OutputErrors, are_alike, errors_by_channel, total_error
from edgekit.training.padding import recorded_outputs, takes_tokens, token_weights

TEMPERATURE = 2.0
LABEL_WEIGHT = 0.5
FEATURE_WEIGHT, UNLABELLED_FEATURE_WEIGHT = 2.0, 1.0
# Smaller errors are rounding.
LEAST_ERROR = 1e-5

# For layers that have lost input channels, the numbers of those that stay.
KeptChannels = Mapping[str, Tensor]


@contextmanager
def recorded_inputs(model: nn.Module, layers: Sequence[str], kept: KeptChannels) -> Iterator[list[Tensor]]:
    """Collects what the named layers receive, in the order in which they run."""
    inputs: list[Tensor] = []

    def record(name: str, layer: nn.Module, args: tuple[Tensor, ...]) -> None:
        if name not in kept:
            inputs.append(args[0].clone())
            return
        axis = 1 if isinstance(layer, nn.Conv2d) else -1
        # This way the result is channel-last, like the student's.
        inputs.append(args[0].movedim(axis, -1).index_select(-1, kept[name]).movedim(-1, axis))

    hooks = [model.get_submodule(name).register_forward_pre_hook(partial(record, name)) for name in layers]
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
    errors: OutputErrors = errors_by_channel
    kept: KeptChannels = field(default_factory=dict)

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
        return loss(outputs, targets) + total_error(self.errors, outputs, taught) + FEATURE_WEIGHT * feature_error

    def alone(self, *inputs: Tensor) -> Tensor:
        outputs, taught, feature_error = self._compare(*inputs)
        return log_errors(total_error(self.errors, outputs, taught), feature_error)

    def _compare(self, *inputs: Tensor) -> Comparison:
        with torch.no_grad(), recorded_inputs(self.teacher, self.layers, self.kept) as wanted:
            # A model may normalise its inputs in place.
            taught = self.teacher(*map(torch.clone, inputs))
        watched = map(self.student.get_submodule, self.layers if takes_tokens(inputs) else ())
        with recorded_inputs(self.student, self.layers, {}) as features, recorded_outputs(watched) as runs:
            outputs = self.student(*inputs)
        if runs and are_alike(features, wanted):
            weights = token_weights(outputs, runs)
            features, wanted = ([*map(torch.mul, side, weights)] for side in (features, wanted))
        return Comparison(outputs, taught, relative_error(features, wanted))


def log_errors(of_outputs: Tensor, of_features: Tensor) -> Tensor:
    """In logarithms, since an upscaler's outputs are a thousand times nearer the teacher's than a detector's."""
    return (of_outputs / LEAST_ERROR).log1p() + UNLABELLED_FEATURE_WEIGHT * (of_features / LEAST_ERROR).log1p()


def relative_error(found: Sequence[Tensor], wanted: Sequence[Tensor]) -> Tensor:
    """A model in training mode may skip layers, and then there is nothing to compare."""
    if not are_alike(found, wanted):
        return torch.zeros(())
    return torch.stack(list(map(_RelativeError.apply, found, wanted))).mean()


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
