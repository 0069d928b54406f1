"""Training on captions: the decoder alone on cached features, and then the whole captioner on images."""

import copy
import dataclasses
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from edgekit.bundle.manifest import InputSpec
from edgekit.core.errors import explained
from edgekit.core.progress import say, track
from edgekit.core.settings import CompressSettings
from edgekit.data.batches import Augmentation, scoring_batches, training_batches
from edgekit.data.folders import Sample
from edgekit.tasks.captioning.data import Captioned, CaptionSplits
from edgekit.tasks.captioning.encoder import feature_map
from edgekit.tasks.captioning.network import SPARSE_DROPOUT, Captioner, Decoder
from edgekit.tasks.captioning.vocabulary import Vocabulary
from edgekit.training import ranks
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware
from edgekit.training.loop import Batch, PruningLoop, Stage

DENSE_EPOCHS, DENSE_LEARNING_RATE = 6, 0.07
RECOVERY_LEARNING_RATE, BASELINE_LEARNING_RATE = 0.12, 0.04
FINE_TUNING_LEARNING_RATE = 0.002
LEAST_CROP_AREA = 0.7
# `--batch-size` counts images. A batch of cached features is cheap, and has this many times as many captions.
CAPTIONS_PER_IMAGE = 4
# Captions are sorted by length among this many batches, so that few steps of a batch run half empty.
BATCHES_SORTED_TOGETHER = 16

# An image's number in its split, and one of its captions.
Pair = tuple[int, list[int]]


def numbered_samples(images: Sequence[Captioned]) -> list[Sample]:
    return [Sample(image.path, number) for number, image in enumerate(images)]


@torch.no_grad()
def cache_features(
    encoder: nn.Module, images: Sequence[Captioned], spec: InputSpec, hardware: Hardware, batch_size: int, folder: Path
) -> Tensor:
    """In half precision, in a nameless file in `folder`, as a large data set's do not fit in memory."""
    batches = scoring_batches(numbered_samples(images), spec, batch_size, hardware.device)
    with explained(f"cannot keep the encoder's features in {folder}"), tempfile.TemporaryFile(dir=folder) as file:
        for pixels, _ in track(batches, "encoding images"):
            with hardware.autocast():
                features = feature_map(encoder.eval(), hardware.place_images(pixels))
            # The decoder normalises them anyway, and so they cannot overflow.
            file.write(nn.functional.layer_norm(features.float(), features.shape[-1:]).half().cpu().numpy().tobytes())
        file.flush()
        return torch.from_numpy(np.memmap(file, np.float16, "r+", shape=(len(images), *features.shape[1:])))


@dataclass(frozen=True)
class _CaptionLoop(PruningLoop):
    splits: CaptionSplits
    vocabulary: Vocabulary
    hardware: Hardware
    checkpoints: Checkpoints
    settings: CompressSettings

    def _pairs(self, images: Sequence[Captioned]) -> list[Pair]:
        return [(n, self.vocabulary.encode(caption)) for n, image in enumerate(images) for caption in image.captions]

    def _collate(self, pairs: Sequence[Pair]) -> Batch:
        """Each caption's image, its words and its length, longest first."""
        owners, captions = zip(*sorted(pairs, key=lambda pair: -len(pair[1])), strict=True)
        padded = [caption + [0] * (len(captions[0]) - len(caption)) for caption in captions]
        return tuple(torch.tensor(part).to(self.hardware.device) for part in (owners, padded, list(map(len, captions))))

    @torch.no_grad()
    def _validate(self, model: nn.Module, stage: Stage, batches: Iterator[Batch], title: str) -> float:
        model.eval()
        with self.hardware.autocast():
            losses, words = zip(*((stage.loss(*batch).item(), int(batch[-1].sum())) for batch in batches), strict=True)
        loss = ranks.from_leader(lambda: float(np.average(losses, weights=words)))
        say(f"{title}: validation loss {loss:.3f}")
        return loss


@dataclass(frozen=True)
class DecoderTrainer(_CaptionLoop):
    """`features` has the cached features of the splits `train` and `choose`."""

    features: dict[str, Tensor]

    @cached_property
    def _training_pairs(self) -> list[Pair]:
        return self._pairs(self.splits.train.images)

    @property
    def _batch_size(self) -> int:
        return self.settings.batch_size * CAPTIONS_PER_IMAGE

    @property
    def batch_count(self) -> int:
        return max(1, len(self._training_pairs) // self._batch_size)

    def batches(self, model: nn.Module, stage: Stage, epoch: int) -> Iterator[Batch]:
        size, count = self._batch_size, self.batch_count
        order = torch.randperm(len(self._training_pairs))[: size * count]
        pairs = [
            pair
            for chunk in order.split(size * BATCHES_SORTED_TOGETHER)
            for pair in sorted((self._training_pairs[index] for index in chunk.tolist()), key=lambda pair: len(pair[1]))
        ]
        model.train()
        for number in ranks.share(torch.randperm(count).tolist()):
            yield self._batch("train", pairs[number * size : (number + 1) * size])

    def recovery(self, model: nn.Module, dense: nn.Module) -> Stage:
        assert isinstance(model, Decoder)
        model.dropout = SPARSE_DROPOUT
        return Stage("recovery", self.settings.epochs, RECOVERY_LEARNING_RATE, model.loss)

    def train_dense(self, decoder: Decoder) -> None:
        epochs = DENSE_EPOCHS if self.settings.dense_epochs is None else self.settings.dense_epochs
        self.fit(decoder, Stage("dense training", epochs, DENSE_LEARNING_RATE, decoder.loss))

    def train_baseline(self, decoder: Decoder) -> None:
        """For as long as its pruned copy has trained. Undone if the validation loss rises."""
        untrained, before = copy.deepcopy(decoder.state_dict()), self.validate(decoder, "before baseline")
        self.fit(decoder, Stage("baseline", self.settings.epochs, BASELINE_LEARNING_RATE, decoder.loss))
        if not self.validate(decoder, "after baseline") <= before:
            say("more training did not help, so the dense decoder stays as it was before")
            decoder.load_state_dict(untrained)

    def validate(self, decoder: Decoder, title: str) -> float:
        pairs, size = sorted(self._pairs(self.splits.choose.images), key=lambda pair: len(pair[1])), self._batch_size
        batches = (self._batch("choose", pairs[start : start + size]) for start in range(0, len(pairs), size))
        return self._validate(decoder, Stage(title, 0, 0, decoder.loss), batches, title)

    def _batch(self, role: str, pairs: Sequence[Pair]) -> Batch:
        owners, captions, lengths = self._collate(pairs)
        return self.features[role][owners.cpu()].to(self.hardware.device).float(), captions, lengths


@dataclass(frozen=True)
class CaptionerTrainer(_CaptionLoop):
    spec: InputSpec

    @property
    def batch_count(self) -> int:
        return max(1, len(self.splits.train.images) // self.settings.batch_size)

    def batches(self, model: nn.Module, stage: Stage, epoch: int) -> Iterator[Batch]:
        assert isinstance(model, Captioner)
        images = self.splits.train.images
        crops = [Augmentation(self.spec.size, LEAST_CROP_AREA, self.settings.flip)] * self.batch_count
        size = min(self.settings.batch_size, len(images))
        # Batch norm keeps its statistics.
        model.train().encoder.eval()
        batches = training_batches(numbered_samples(images), self.spec, size, crops, self.hardware.device, ranks.share)
        for pixels, numbers in batches:
            yield self._batch(images, pixels, numbers)

    def recovery(self, model: nn.Module, dense: nn.Module) -> Stage:
        assert isinstance(model, Captioner)

        def loss(pixels: Tensor, owners: Tensor, captions: Tensor, lengths: Tensor) -> Tensor:
            return model.decoder.loss(feature_map(model.encoder, pixels).float()[owners], captions, lengths)

        return Stage("fine-tuning", self.settings.epochs, FINE_TUNING_LEARNING_RATE, loss)

    def fine_tune(self, model: Captioner, title: str, keep_zeros: bool) -> None:
        """Undone if the validation loss rises."""
        masks = {tensor: tensor != 0 for tensor in model.parameters() if keep_zeros and tensor.dim() > 1}

        def apply_masks(done: float) -> None:
            for tensor, mask in masks.items():
                tensor.mul_(mask)

        stage = dataclasses.replace(self.recovery(model, model), name=title, after_step=apply_masks)
        untuned, before = (
            copy.deepcopy(model.state_dict()),
            self._validate(model, stage, self._held_out(), f"before {title}"),
        )
        self.fit(model, stage)
        if not self._validate(model, stage, self._held_out(), f"after {title}") <= before:
            say(f"{title} did not help, so the model stays as it was before")
            model.load_state_dict(untuned)

    def _held_out(self) -> Iterator[Batch]:
        images = self.splits.choose.images
        batches = scoring_batches(numbered_samples(images), self.spec, self.settings.batch_size, self.hardware.device)
        return (self._batch(images, pixels, numbers) for pixels, numbers in track(batches, "validating"))

    def _batch(self, images: Sequence[Captioned], pixels: Tensor, numbers: Tensor) -> Batch:
        pairs = self._pairs([images[number] for number in numbers.tolist()])
        return self.hardware.place_images(pixels), *self._collate(pairs)
