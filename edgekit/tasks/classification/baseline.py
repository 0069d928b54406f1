"""Gets the dense model ready for the data, so that its score is a fair one to compare with."""

import copy

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from edgekit.core.progress import say
from edgekit.core.quiet import quiet
from edgekit.models.head import Head, find_head, resize_head
from edgekit.training.images import Trainer
from edgekit.training.loop import Stage

SCRATCH_EPOCHS, SCRATCH_LEARNING_RATE = 15, 0.05
FINE_TUNING_EPOCHS, FINE_TUNING_LEARNING_RATE = 1, 0.001
HEAD_IMAGES, HEAD_IMAGES_PER_CLASS = 1500, 30
# A head with the right number of outputs may still be for other classes, or for these in another order.
NEW_HEAD_MUST_GAIN = 0.05


def prepare_dense(model: nn.Module, is_trained: bool, trainer: Trainer) -> None:
    classes, epochs = len(trainer.splits.labels), trainer.settings.dense_epochs
    head = find_head(model, torch.zeros(1, trainer.spec.channels, *trainer.spec.size, device=trainer.hardware.device))
    fits_classes = head is None or len(head.weight) == classes
    if head and not fits_classes:
        trainer.seed("head")
        resize_head(head, classes)

    def loss(images: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(model(images).float(), labels)

    say(f"the model counts as {'trained' if is_trained else 'untrained'}")
    if not is_trained:
        epochs = SCRATCH_EPOCHS if epochs is None else epochs
        trainer.fit(model, Stage("dense training", epochs, SCRATCH_LEARNING_RATE, loss, from_scratch=True))
        trainer.validate(model, "dense model")
        return

    before, given = (
        trainer.validate(model, "the given head") if fits_classes else None,
        copy.deepcopy(model.state_dict()),
    )
    is_new = False
    if head and (before is None or before.top1 + NEW_HEAD_MUST_GAIN < 1):
        trainer.once("new head", model, lambda: _fit_head(model, head, trainer))
        fitted = trainer.validate(model, "a new head")
        is_new = before is None or fitted.top1 > before.top1 + NEW_HEAD_MUST_GAIN
        if is_new:
            before = fitted
        else:
            model.load_state_dict(given)

    if epochs := (FINE_TUNING_EPOCHS * is_new if epochs is None else epochs):
        untuned = copy.deepcopy(model.state_dict())
        trainer.fit(model, Stage("dense fine-tuning", epochs, FINE_TUNING_LEARNING_RATE, loss))
        if before and trainer.validate(model, "dense model").loss > before.loss:
            say("fine-tuning did not help, so the dense model stays as it was before")
            model.load_state_dict(untuned)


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
