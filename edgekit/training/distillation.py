"""A loss that pulls a compressed model towards the dense one it came from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

TEMPERATURE = 2.0
LABEL_WEIGHT = 0.5
FEATURE_WEIGHT = 2.0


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


@dataclass(frozen=True)
class Distillation:
    """Matches the labels, the teacher's outputs, and the teacher's features at the inputs of `layers`.

    Features give a short run far more to learn from per image than ten or so class scores do.
    """

    student: nn.Module
    teacher: nn.Module
    layers: Sequence[str]
    is_classifier: bool = True

    def __call__(self, images: Tensor, labels: Tensor) -> Tensor:
        with torch.no_grad(), recorded_inputs(self.teacher, self.layers) as wanted:
            taught = self.teacher(images).float()
        with recorded_inputs(self.student, self.layers) as features:
            logits = self.student(images).float()
        errors = [_relative_error(feature, target) for feature, target in zip(features, wanted, strict=True)]
        matching = torch.stack(errors).mean() if errors else 0
        if not self.is_classifier:
            return _relative_error(logits, taught) + matching
        soft = functional.kl_div(
            (logits / TEMPERATURE).log_softmax(1), (taught / TEMPERATURE).softmax(1), reduction="batchmean"
        )
        return (
            LABEL_WEIGHT * functional.cross_entropy(logits, labels)
            + (1 - LABEL_WEIGHT) * TEMPERATURE**2 * soft
            + FEATURE_WEIGHT * matching
        )


def _relative_error(feature: Tensor, target: Tensor) -> Tensor:
    return functional.mse_loss(feature, target) / target.float().square().mean().clamp_min(1e-6)
