"""Training all of a mixture's exits together, and judging its networks on validation data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, interpolate
from torch.optim.swa_utils import update_bn

from edgekit.core.settings import CompressSettings
from edgekit.data.masks import UNLABELLED
from edgekit.tasks.mixture.grid import Network
from edgekit.tasks.mixture.network import Mixture, enlarge
from edgekit.tasks.tallies import Tallies, metric, tally
from edgekit.training import ranks
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware
from edgekit.training.loop import Batch, Loop, Stage, keeping_sizes
from edgekit.training.pixels import Pixels

LEARNING_RATE, FURTHER_LEARNING_RATE = 0.07, 0.03
# An early exit's share of learning from the last one, and how much both are softened for it.
DISTILLED_SHARE, SOFTENING = 0.5, 2
NORM_BATCHES = 40
# A rare class weighs more, by its share of the pixels to this power.
RARITY_POWER = -0.3
PIXELS_TO_RANK_BLOCKS = 2**19


@dataclass(frozen=True)
class MixtureTrainer(Loop):
    train: Pixels
    choose: Pixels
    classes: int
    hardware: Hardware
    checkpoints: Checkpoints
    settings: CompressSettings
    ignored: int | None = None

    @property
    def batch_count(self) -> int:
        return max(1, len(self.train.images) // self.settings.batch_size)

    def batches(self, model: nn.Module, stage: Stage, epoch: int) -> Iterator[Batch]:
        model.train()
        return self._varied(ranks.share(self._shuffled()))

    def train_mixture(self, model: Mixture) -> None:
        self.train_weights(model, model.matrices(), partial(self._whole_loss, model))
        self.measure_norms(model, "batch norm")

    def train_further(self, model: Mixture, name: str, epochs: int, **changes: Any) -> None:
        """`changes` are to the stage."""
        loss, keep_sizes = partial(self._whole_loss, model), keeping_sizes(model.matrices())
        stage = Stage(name, epochs, FURTHER_LEARNING_RATE, loss, matrices=model.matrices(), **changes)

        def after_step(done: float) -> None:
            stage.after_step(done)
            keep_sizes(done)

        self.fit(model, replace(stage, after_step=after_step))

    def measure_norms(self, model: Mixture, name: str) -> None:
        self.once(name, model, lambda: self._measure_norms(model))

    def train_weights(self, model: nn.Module, matrices: Sequence[Tensor], loss: Callable[..., Tensor]) -> None:
        keep_sizes = keeping_sizes(matrices)
        self.fit(model, Stage("training", self.settings.epochs, LEARNING_RATE, loss, keep_sizes, matrices=matrices))

    def exits_loss(self, exits: Sequence[Tensor], truths: Tensor) -> Tensor:
        *early, last = (scores.float() for scores in exits)
        taught = (last.detach() / SOFTENING).softmax(1)
        losses = [
            torch.lerp(self._loss(scores, truths), self._soft_loss(scores, taught), DISTILLED_SHARE) for scores in early
        ]
        weights = torch.arange(1, len(exits) + 1, device=last.device)
        return (torch.stack([*losses, self._loss(last, truths)]) * weights).sum() / weights.sum()

    def score(self, model: Mixture, network: Network) -> float:
        return metric(self.judge(model, network, [network.end])[1][0])

    @torch.no_grad()
    def judge(self, model: Mixture, network: Network, ends: Sequence[int]) -> tuple[NDArray[np.float32], Tallies]:
        """Confidences and tallies, by exit and validation image."""
        confidences, tallies = [], []
        for exits, truths in self._held_out(model, network, ends):
            confidences.append([s.softmax(1).amax(1).reshape(len(s), -1).mean(1).cpu().numpy() for s in exits])
            full = [enlarge(scores, 1 << model.grid.halvings) if model.grid.segments else scores for scores in exits]
            pairs = [zip(scores.argmax(1).cpu().numpy(), truths.numpy(), strict=True) for scores in full]
            tallies.append(
                [[tally(guess, truth, self.classes, self.ignored) for guess, truth in of_exit] for of_exit in pairs]
            )
        return np.concatenate(confidences, 1), np.concatenate(tallies, 1)

    @torch.no_grad()
    def quick_loss(self, model: Mixture, network: Network) -> float:
        """On a few validation images."""
        batches = self._held_out(
            model, network, [network.end], 1 + PIXELS_TO_RANK_BLOCKS // int(np.prod(model.grid.size))
        )
        return sum(self._loss(scores, truths.to(scores.device)).item() * len(truths) for (scores,), truths in batches)

    def _whole_loss(self, model: Mixture, images: Tensor, truths: Tensor) -> Tensor:
        return self.exits_loss(model.at_exits(images, model.whole, model.grid.exits), truths)

    def _held_out(
        self, model: Mixture, network: Network, ends: Sequence[int], count: int | None = None
    ) -> Iterator[tuple[list[Tensor], Tensor]]:
        model.eval()
        for images, truths in self.choose.plain(self.settings.batch_size, count):
            with self.hardware.autocast():
                exits = model.at_exits(self.hardware.place_images(images), network, ends)
            yield [scores.float() for scores in exits], truths

    def _shuffled(self) -> Sequence[Tensor]:
        return list(torch.randperm(len(self.train.images)).split(self.settings.batch_size)[: self.batch_count])

    def _varied(self, batches: Sequence[Tensor]) -> Iterator[Batch]:
        for numbers in batches:
            images, truths = self.train.varied(numbers, self.settings.flip)
            yield self.hardware.place_images(images), truths.to(self.hardware.device)

    def _measure_norms(self, model: Mixture) -> None:
        """Those gathered in training are of sampled weights, which inference does not use."""
        sampling, model.sampling = model.sampling, False
        with self.hardware.autocast():
            update_bn(self._varied(self._shuffled()[:NORM_BATCHES]), model)
        model.sampling = sampling

    @cached_property
    def _class_weights(self) -> Tensor:
        counts = sum(
            (mask[mask != UNLABELLED].bincount(minlength=self.classes) for mask in self.train.truths), torch.ones(1)
        )
        weights: Tensor = counts**RARITY_POWER
        return (weights * counts.sum() / (weights @ counts)).to(self.hardware.device)

    def _loss(self, scores: Tensor, truths: Tensor) -> Tensor:
        if truths.dim() == 1:
            return cross_entropy(scores, truths)
        small = interpolate(truths[:, None].float(), scores.shape[2:], mode="nearest-exact")[:, 0].long()
        # Not the mean over labelled pixels, as a batch may have none.
        return cross_entropy(scores, small, self._class_weights, ignore_index=UNLABELLED, reduction="none").mean()

    def _soft_loss(self, scores: Tensor, taught: Tensor) -> Tensor:
        return cross_entropy(scores / SOFTENING, taught) * SOFTENING**2
