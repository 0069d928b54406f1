"""Gets the dense model ready for the data, so that its score is a fair one to compare with."""

import copy
import math
from collections.abc import Callable

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from edgekit.core.progress import say
from edgekit.core.quiet import quiet
from edgekit.core.settings import CompressSettings
from edgekit.models.head import Head, find_head, resize_head
from edgekit.training.images import Trainer
from edgekit.training.loop import Stage

SCRATCH_EPOCHS, SCRATCH_LEARNING_RATE = 15, 0.05
FINE_TUNING_EPOCHS, FINE_TUNING_LEARNING_RATE = 4, 0.0025
# Batch norm that trains makes up for larger steps.
LEARNING_RATE_WITH_NORMS = 0.01
# Going back to the full rate can undo more than the baseline's epochs regain.
LOWER_RATE_SHARE = 0.25
# The statistics of a smaller batch are mostly noise.
LEAST_BATCH_FOR_NORMS = 16
HEAD_IMAGES, HEAD_IMAGES_PER_CLASS = 1500, 30
# A head with the right number of outputs may still be for other classes, or for these in another order.
NEW_HEAD_MUST_GAIN = 0.05


def prepare_dense(model: nn.Module, is_trained: bool, trainer: Trainer) -> nn.Module:
    """Fits `model` to the data, for pruning to start from, and returns the baseline.

    Pruning trains the model further. So if it was trained here, the baseline is a copy that goes on for as long.
    """
    say(f"the model counts as {'trained' if is_trained else 'untrained'}")
    epochs, is_new = trainer.settings.dense_epochs, _suit_head(model, is_trained, trainer)
    if epochs is None:
        epochs = FINE_TUNING_EPOCHS * is_new if is_trained else SCRATCH_EPOCHS
    if is_trained:
        _fine_tune(model, trainer, "dense fine-tuning", epochs)
    else:
        trainer.fit(model, Stage("dense training", epochs, SCRATCH_LEARNING_RATE, _loss(model), from_scratch=True))
    if not epochs:
        return model
    baseline = copy.deepcopy(model)
    if not _fine_tune(baseline, trainer, "baseline", trainer.settings.epochs) and not trainer.settings.learning_rate:
        _fine_tune(baseline, trainer, "baseline at a lower rate", trainer.settings.epochs, LOWER_RATE_SHARE)
    return baseline


def most_dense_epochs(is_trained: bool, settings: CompressSettings) -> int:
    usual = FINE_TUNING_EPOCHS if is_trained else SCRATCH_EPOCHS
    epochs = usual if settings.dense_epochs is None else settings.dense_epochs
    return epochs and epochs + settings.epochs


def _loss(model: nn.Module) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda images, labels: cross_entropy(model(images).float(), labels)


def _fine_tune(model: nn.Module, trainer: Trainer, title: str, epochs: int, rate_share: float = 1) -> bool:
    """Returns whether it is kept. It is undone if it does harm on validation data."""
    if not epochs:
        return False
    untuned, before = copy.deepcopy(model.state_dict()), trainer.validate(model, f"before {title}")
    trains_norms = trainer.batch_size >= LEAST_BATCH_FOR_NORMS and _can_train_norms(model, trainer)
    learning_rate = rate_share * (LEARNING_RATE_WITH_NORMS if trains_norms else FINE_TUNING_LEARNING_RATE)
    trainer.fit(model, Stage(title, epochs, learning_rate, _loss(model), trains_norms=trains_norms))
    after = trainer.validate(model, f"after {title}")
    # Top-1 alone is too noisy: a few images would throw away the training that makes a baseline fair.
    if after.top1 <= before.top1 and not after.loss <= before.loss:
        say(f"{title} did not help, so the model stays as it was before")
        model.load_state_dict(untuned)
        return False
    return True


def _can_train_norms(model: nn.Module, trainer: Trainer) -> bool:
    """In training mode, some models give the scores of further heads too."""
    if not any(isinstance(layer, nn.BatchNorm2d) for layer in model.modules()):
        return False
    with torch.no_grad():
        return isinstance(copy.deepcopy(model).train()(*trainer.calibration(2)), Tensor)


def _suit_head(model: nn.Module, is_trained: bool, trainer: Trainer) -> bool:
    """Returns whether a trained model got a new one."""
    classes = len(trainer.splits.labels)
    head = find_head(model, torch.zeros(1, trainer.spec.channels, *trainer.spec.size, device=trainer.hardware.device))
    if head is None:
        return False
    if not (fits_classes := len(head.weight) == classes):
        trainer.seed("head")
        resize_head(head, classes)
    if not is_trained:
        return False
    before = trainer.validate(model, "the given head").top1 if fits_classes else -math.inf
    if before + NEW_HEAD_MUST_GAIN >= 1:
        return False
    given = copy.deepcopy(model.state_dict())
    trainer.once("new head", model, lambda: _fit_head(model, head, trainer))
    if fits_classes and trainer.validate(model, "a new head").top1 <= before + NEW_HEAD_MUST_GAIN:
        model.load_state_dict(given)
        return False
    return True


def _fit_head(model: nn.Module, head: Head, trainer: Trainer) -> None:
    """Logistic regression on the features that the head receives."""
    classes = len(trainer.splits.labels)
    samples = trainer.some_samples(max(HEAD_IMAGES, HEAD_IMAGES_PER_CLASS * classes))
    batches: list[Tensor] = []

    def record(module: nn.Module, args: tuple[Tensor, ...]) -> None:
        batches.append(args[0].reshape(len(args[0]), head.weight.shape[1], -1).float().mean(2).cpu())

    with head.register_forward_pre_hook(record):
        trainer.outputs(model, samples, "fitting a head")
    features = torch.cat(batches)
    # The penalty should not depend on the features' unit.
    scale = features.std(0).mean().clamp_min(1e-12)
    with quiet():
        fit = LogisticRegression(C=0.1, max_iter=500).fit((features / scale).numpy(), [label for _, label in samples])
    weight, bias = torch.from_numpy(fit.coef_) / scale, torch.from_numpy(fit.intercept_)
    if classes == 2:  # scikit-learn then gives one row, for the second class against the first
        weight, bias = torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2
    with torch.no_grad():
        head.weight.copy_(weight.reshape(head.weight.shape))
        if head.bias is not None:
            head.bias.copy_(bias)
