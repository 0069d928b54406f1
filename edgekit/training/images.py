"""Training on an image folder."""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.parametrize import ParametrizationList

from edgekit.bundle.manifest import InputSpec
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say, track
from edgekit.core.settings import CompressSettings
from edgekit.data.batches import Augmentation, scoring_batches, training_batches
from edgekit.data.folders import Sample, Splits
from edgekit.data.images import load_input
from edgekit.training import ranks
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.distillation import Distillation
from edgekit.training.hardware import Hardware
from edgekit.training.loop import Batch, PatternLoop, Stage
from edgekit.training.memory import reusing_memory
from edgekit.training.output_errors import OutputErrors, errors_by_channel

# Fine-tuning runs on small crops, which fits nearly three steps into the time of one, but for its last steps.
# Batch norm needs more of those to find its statistics.
FULL_SIZE_SHARE, FULL_SIZE_SHARE_WITH_NORMS = 0.12, 0.35
SMALL_CROP_SCALE = 0.6
SMALLEST_CROP, COARSEST_STRIDE = 96, 32
SMALL_CROP_LEAST_AREA = 0.3
FULL_CROP_LEAST_AREA = 0.6


class Validation(NamedTuple):
    top1: float
    loss: float


@dataclass(frozen=True)
class Trainer(PatternLoop):
    """With no labels in `splits`, only a teacher can train the model. Few images come several times an epoch."""

    splits: Splits
    spec: InputSpec
    hardware: Hardware
    checkpoints: Checkpoints
    settings: CompressSettings
    fewest_batches: int = 1
    errors: OutputErrors = errors_by_channel
    most_batches: int | None = None

    @property
    def batch_count(self) -> int:
        """A short last batch is dropped, because batch norm cannot train on one image."""
        return self.most_batches or max(self.fewest_batches, len(self.splits.train.samples) // self.settings.batch_size)

    @property
    def batch_size(self) -> int:
        return min(self.settings.batch_size, len(self.splits.train.samples))

    def loss_of(self, distillation: Distillation) -> Callable[..., Tensor]:
        return distillation.with_labels if self.splits.labels else lambda images, _: distillation.alone(images)

    def timed_stage(self, model: nn.Module, dense: nn.Module) -> Stage:
        """With no labels, since the head may not yet have the data's classes."""
        return replace(self, splits=replace(self.splits, labels=[])).recovery(model, dense)

    def validate(self, model: nn.Module, title: str) -> Validation:
        """On the split that choices are made on."""
        samples = self.splits.choose.samples
        scores = ranks.from_leader(lambda: self.outputs(model, samples, "validating"))
        labels = torch.tensor([label for _, label in samples])
        result = Validation((scores.argmax(1) == labels).float().mean().item(), cross_entropy(scores, labels).item())
        say(f"{title}: validation top-1 {result.top1:.1%}, loss {result.loss:.3f}")
        return result

    def some_samples(self, count: int) -> list[Sample]:
        """Training images, with the classes taking turns so that none is left out."""
        shuffled = random.Random(self.settings.seed).sample(self.splits.train.samples, len(self.splits.train.samples))
        turns = defaultdict[int, Iterator[int]](itertools.count)
        return sorted(shuffled, key=lambda sample: next(turns[sample.label]))[:count]

    def calibration(self, count: int) -> tuple[Tensor]:
        pixels = [torch.from_numpy(load_input(path, self.spec)) for path, _ in self.some_samples(count)]
        return (self.hardware.place_images(torch.stack(pixels).permute(0, 3, 1, 2)),)

    @reusing_memory()
    def outputs(self, model: nn.Module, samples: Sequence[Sample], title: str) -> Tensor:
        batches = scoring_batches(samples, self.spec, self.settings.batch_size, self.hardware.device)
        model.eval()
        with torch.no_grad(), self.hardware.autocast():
            results = [model(self.hardware.place_images(images)).float().cpu() for images, _ in track(batches, title)]
        return torch.cat(results)

    def batches(self, model: nn.Module, stage: Stage, epoch: int) -> Iterator[Batch]:
        samples, flip = self.splits.train.samples, self.settings.flip
        batch_size, steps = self.batch_size, self.batch_count
        scale = max(SMALL_CROP_SCALE, SMALLEST_CROP / min(self.spec.size))
        # A model that joins feature maps of several scales needs sides that all of them divide.
        sizes = [tuple(step * round(side * scale / step) for side in self.spec.size) for step in (1, COARSEST_STRIDE)]
        fitting = ((height, width) for height, width in sizes if self._accepts(model, (height, width)))
        small, small_steps = self.spec.size, 0.0
        if not (stage.from_scratch or stage.needs_full_size) and scale < 1:
            small = next(fitting, small)
        if small != self.spec.size:
            full_size_share = FULL_SIZE_SHARE_WITH_NORMS if stage.trains_norms else FULL_SIZE_SHARE
            small_steps = (stage.epochs * (1 - full_size_share * stage.anneal) - epoch) * steps
        crops = [
            Augmentation(small, SMALL_CROP_LEAST_AREA, flip)
            if step < small_steps
            else Augmentation(self.spec.size, FULL_CROP_LEAST_AREA, flip)
            for step in range(steps)
        ]
        model.train(stage.from_scratch or stage.trains_norms)
        for module in model.modules():
            if isinstance(module, ParametrizationList):
                module.train()
        batches = training_batches(samples, self.spec, batch_size, crops, self.hardware.device, ranks.share)
        for images, labels in batches:
            yield self.hardware.place_images(images), labels.to(self.hardware.device)

    def _accepts(self, model: nn.Module, size: tuple[int, int]) -> bool:
        """Models that flatten their last feature map take one image size only."""
        try:
            with torch.no_grad():
                model.eval()(torch.zeros(1, self.spec.channels, *size, device=self.hardware.device))
        except (RuntimeError, AssertionError, ValueError, EdgekitError):
            return False
        return True
