"""The one training loop. A method describes its stages, and the trainer runs them."""

import itertools
import math
import random
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from edgekit.bundle.manifest import InputSpec
from edgekit.data.batches import Augmentation, Batches, scoring_batches, training_batches
from edgekit.data.folders import Sample, Splits
from edgekit.errors import EdgekitError
from edgekit.options import CompressSettings
from edgekit.progress import say, track
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware

WARM_UP_SHARE = 0.05
# Fine-tuning runs on small crops, which fits nearly three steps into the time of one, but for its last steps.
FULL_SIZE_SHARE = 0.12
SMALL_CROP_SCALE = 0.6
SMALLEST_CROP = 96
SMALL_CROP_LEAST_AREA = 0.3
FULL_CROP_LEAST_AREA = 0.6
# Keeps tensors that start at or near zero, such as biases, moving.
LEAST_WEIGHT_SCALE = 0.02


@dataclass(frozen=True)
class Stage:
    """A run of epochs with one loss.

    `learning_rate` is relative to each tensor's root mean square, because the scale of pretrained
    weights differs tenfold between training recipes. `after_step` gets the share of the stage done.
    `state` is checkpointed with the model and restored in place.
    """

    name: str
    epochs: int
    learning_rate: float
    loss: Callable[[Tensor, Tensor], Tensor]
    after_step: Callable[[float], None] = lambda done: None
    state: dict[str, Tensor] = field(default_factory=dict)
    anneal: bool = True
    from_scratch: bool = False


class Validation(NamedTuple):
    top1: float
    loss: float


@dataclass(frozen=True)
class Trainer:
    splits: Splits
    spec: InputSpec
    hardware: Hardware
    checkpoints: Checkpoints
    settings: CompressSettings

    def fit(self, model: nn.Module, stage: Stage) -> None:
        optimizer = _optimizer(model, self.settings.learning_rate or stage.learning_rate)
        first_epoch = self._restore(model, optimizer, stage)
        for epoch in range(first_epoch, stage.epochs):
            title, started = f"{stage.name} {epoch + 1}/{stage.epochs}", time.monotonic()
            self.seed(title)
            loss = self._train_epoch(model, optimizer, stage, epoch, title)
            is_last = epoch + 1 == stage.epochs
            self.checkpoints.save(
                stage.name,
                {
                    "epochs": epoch + 1,
                    "model": model.state_dict(),
                    "optimizer": None if is_last else optimizer.state_dict(),
                    "state": stage.state,
                },
            )
            say(f"{title}: loss {loss:.3f} ({time.monotonic() - started:.0f} s)")
        model.eval()

    def validate(self, model: nn.Module, title: str) -> Validation:
        """On the split that choices are made on."""
        samples = self.splits.choose.samples
        scores, labels = self.outputs(model, samples, "validating"), torch.tensor([label for _, label in samples])
        result = Validation((scores.argmax(1) == labels).float().mean().item(), cross_entropy(scores, labels).item())
        say(f"{title}: validation top-1 {result.top1:.1%}, loss {result.loss:.3f}")
        return result

    def some_samples(self, count: int) -> list[Sample]:
        """Training images, with the classes taking turns so that none is left out."""
        shuffled = random.Random(self.settings.seed).sample(self.splits.train.samples, len(self.splits.train.samples))
        turns = defaultdict[int, Iterator[int]](itertools.count)
        return sorted(shuffled, key=lambda sample: next(turns[sample.label]))[:count]

    def seed(self, position: str) -> None:
        """Seeding by position makes a resumed run draw what an unbroken one would."""
        torch.manual_seed(zlib.crc32(f"{self.settings.seed} {position}".encode()))

    def once(self, name: str, model: nn.Module, change: Callable[[], None]) -> None:
        """Make a change to the model that is not training, unless a checkpoint holds its result."""
        if (saved := self.checkpoints.load(name)) is not None:
            model.load_state_dict(saved["model"])
            return
        self.seed(name)
        change()
        self.checkpoints.save(name, {"model": model.state_dict()})

    def outputs(self, model: nn.Module, samples: Sequence[Sample], title: str) -> Tensor:
        batches = scoring_batches(samples, self.spec, self.settings.batch_size, self.hardware.device)
        model.eval()
        with torch.no_grad(), self.hardware.autocast():
            results = [model(self.hardware.place_images(images)).float().cpu() for images, _ in track(batches, title)]
        return torch.cat(results)

    def _restore(self, model: nn.Module, optimizer: torch.optim.Optimizer, stage: Stage) -> int:
        saved = self.checkpoints.load(stage.name)
        if saved is None:
            return 0
        model.load_state_dict(saved["model"])
        if saved["optimizer"]:
            optimizer.load_state_dict(saved["optimizer"])
        for name, tensor in stage.state.items():
            tensor.copy_(saved["state"][name])
        say(f"{stage.name}: resumed after epoch {saved['epochs']} of {stage.epochs}")
        return int(saved["epochs"])

    def _train_epoch(
        self, model: nn.Module, optimizer: torch.optim.Optimizer, stage: Stage, epoch: int, title: str
    ) -> float:
        batches = self._batches(model, stage, epoch)
        steps, total_loss = stage.epochs * len(batches), 0.0
        # Fine-tuning keeps batch norm's statistics, so that small crops and small batches cannot spoil them.
        model.train(stage.from_scratch)
        for step, (images, labels) in enumerate(track(batches, title), start=epoch * len(batches)):
            for group in optimizer.param_groups:
                group["lr"] = group["peak_lr"] * _schedule((step + 0.5) / steps, stage.anneal)
            with self.hardware.autocast():
                loss = stage.loss(self.hardware.place_images(images), labels.to(self.hardware.device))
            total_loss += loss.item()
            if not math.isfinite(total_loss):
                raise EdgekitError(f"training diverged in {title}; try a lower --learning-rate")
            torch.autograd.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
            with torch.no_grad():
                stage.after_step((step + 1) / steps)
        return total_loss / len(batches)

    def _batches(self, model: nn.Module, stage: Stage, epoch: int) -> Batches:
        samples, flip = self.splits.train.samples, self.settings.flip
        batch_size = min(self.settings.batch_size, len(samples))
        # A short last batch is dropped, because batch norm cannot train on one image.
        steps = len(samples) // batch_size
        scale = max(SMALL_CROP_SCALE, SMALLEST_CROP / min(self.spec.size))
        small = (round(self.spec.size[0] * scale), round(self.spec.size[1] * scale))
        small_steps = 0.0
        if not stage.from_scratch and scale < 1 and self._accepts(model, small):
            small_steps = (stage.epochs * (1 - FULL_SIZE_SHARE * stage.anneal) - epoch) * steps
        crops = [
            Augmentation(small, SMALL_CROP_LEAST_AREA, flip)
            if step < small_steps
            else Augmentation(self.spec.size, FULL_CROP_LEAST_AREA, flip)
            for step in range(steps)
        ]
        return training_batches(samples, self.spec, batch_size, crops, self.hardware.device)

    def _accepts(self, model: nn.Module, size: tuple[int, int]) -> bool:
        """Models that flatten their last feature map take one image size only."""
        try:
            with torch.no_grad():
                model.eval()(torch.zeros(1, self.spec.channels, *size, device=self.hardware.device))
        except (RuntimeError, AssertionError, ValueError):
            return False
        return True


def _optimizer(model: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    groups = [
        {"params": [tensor], "peak_lr": learning_rate * max(_root_mean_square(tensor), LEAST_WEIGHT_SCALE)}
        for tensor in model.parameters()
        if tensor.requires_grad
    ]
    return torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)


def _root_mean_square(tensor: Tensor) -> float:
    return tensor.detach().square().mean().sqrt().item()


def _schedule(done: float, anneal: bool) -> float:
    warm = min(1.0, done / WARM_UP_SHARE)
    return warm * (1 - done) if anneal else warm
