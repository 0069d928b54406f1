"""Compressing a model with no labels, on photos or on arrays."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from edgekit.bundle.folder import sha256
from edgekit.bundle.manifest import Compression, Manifest, SplitRecord
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.progress import say
from edgekit.core.settings import CompressSettings, first_flag
from edgekit.data.arrays import read_arrays
from edgekit.data.batches import shuffled_numbers
from edgekit.data.folders import Split, check_readable, fingerprint, hold_out
from edgekit.data.images import load_input
from edgekit.data.photos import read_photo_splits
from edgekit.methods.counting import multiply_adds
from edgekit.models.head import run_layers
from edgekit.models.layout import to_channel_first
from edgekit.models.loading import LoadedModel
from edgekit.models.tensors import tensors_in
from edgekit.tasks.detection.decoder import Detector
from edgekit.tasks.detection.errors import detector_errors
from edgekit.tasks.generic.decoder import Decoder, Hints
from edgekit.tasks.generic.imported import describe_files
from edgekit.tasks.generic.preprocessing import decoder_of
from edgekit.tasks.generic.scoring import PhotoTest, score_arrays, score_rows
from edgekit.tasks.generic.settings import (
    BATCH_MULTIPLY_ADDS,
    DETECTOR_KEPT,
    LARGEST_BATCH,
    SMALLEST_BATCH,
    UNLABELLED_RATE,
    UNLABELLED_STEPS,
)
from edgekit.tasks.pipeline import Problem
from edgekit.tasks.scores import staged_models
from edgekit.tasks.strengths import Usual
from edgekit.training import ranks
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware
from edgekit.training.images import Trainer
from edgekit.training.job import Job, split_records
from edgekit.training.output_errors import OutputErrors, errors_by_channel
from edgekit.training.own import OwnTrainer

# Each epoch ends in a checkpoint, so few examples come several times in one.
FEWEST_BATCHES = 25
_FOR_PHOTOS = ("mean", "std", "bgr", "resize")


def is_classifier(job: Job) -> bool:
    loaded = job.load(job.model)
    outputs = run_layers(loaded.module, loaded.example_for(job.input_spec(loaded.image_spec)))[1]
    return isinstance(outputs, Tensor) and outputs.dim() == 2


class UnlabelledPhotos(Problem[Trainer]):
    usual = Usual(UNLABELLED_RATE)

    def __init__(self, job: Job, hints: Hints) -> None:
        self._splits, loaded = read_photo_splits(job.data), _teacher(job)
        self.dense = loaded.module
        decoder = decoder_of(job, loaded, hints)
        if isinstance(decoder, Detector):
            self.usual = Usual(UNLABELLED_RATE, DETECTOR_KEPT)
        self._spec, self._test = decoder.spec, PhotoTest.of(decoder, self._splits.report, job.data)
        sample = load_input(self._splits.train.samples[0].path, self._spec)[None]
        self.example = (to_channel_first(torch.from_numpy(sample)),)
        _check_trainable(self.dense, self.example)
        self._errors = _output_errors(decoder, self.dense, self.example)
        # `eval` knows the data by this, and makes no validation split.
        self.fingerprint = fingerprint(self._splits, job.data)
        if job.goal.is_set:
            train, choose = hold_out(self._splits.train.samples)
            self._splits = replace(self._splits, train=Split("train", train), choose=Split("slice of train", choose))
            self._validation = PhotoTest.of(copy.copy(decoder), self._splits.choose, job.data)
        self.job = _with_schedule(job, len(self._splits.train.samples), multiply_adds(self.dense, self.example))

    def check_data(self) -> None:
        check_readable([sample for split in self._splits.by_role().values() for sample in split.samples])

    def trainer(self, settings: CompressSettings, hardware: Hardware, checkpoints: Checkpoints) -> Trainer:
        return Trainer(self._splits, self._spec, hardware, checkpoints, settings, FEWEST_BATCHES, self._errors)

    def validate(self, files: Mapping[str, Path]) -> Mapping[str, Mapping[str, float]]:
        return copy.deepcopy(self._validation).run(files).metrics

    def describe(self, staged: Path, compressed: nn.Module, compression: Compression) -> Manifest:
        manifest = describe_files(staged, self._spec)
        manifest = manifest.model_copy(update={"compression": compression, **self._test.decoder.manifest_changes})
        splits = {role: record for role, record in split_records(self._splits).items() if record.images}
        return self._test.run(staged_models(staged)).added_to(manifest, **splits)


class InputArrays(Problem[OwnTrainer]):
    usual = Usual(UNLABELLED_RATE)

    def __init__(self, job: Job, hints: Hints) -> None:
        if misplaced := [name for name in _FOR_PHOTOS if getattr(job.settings, name)] + ["decode"] * bool(hints.decode):
            raise EdgekitError(f"{first_flag(misplaced)} is for photos, and {job.data} holds the inputs as they are")
        loaded, self._hints = _teacher(job), hints
        names = getattr(loaded.module, "input_names", ())
        self._arrays = read_arrays(job.data, names, len(loaded.example) or None)
        self._rows, held_out = self._arrays.split()
        say(f"{job.data} has {len(self._rows)} examples to train on, and {len(held_out)} to test on")
        self._rows, self._validation_rows = hold_out(self._rows) if job.goal.is_set else (self._rows, [])
        self.dense, self.fingerprint = loaded.module, sha256(job.data)
        with explained(f"cannot read {job.data}"):
            likes = loaded.example or [None] * len(self._arrays.inputs)
            self._inputs = list(map(_as_input, map(torch.from_numpy, self._arrays.inputs), likes))
        self.example = tuple(tensor[self._rows[:1]] for tensor in self._inputs)
        _check_trainable(self.dense, self.example)
        self.job = _with_schedule(job, len(self._rows), multiply_adds(self.dense, self.example))

    def trainer(self, settings: CompressSettings, hardware: Hardware, checkpoints: Checkpoints) -> OwnTrainer:
        batches = _RowBatches(self._inputs, torch.tensor(self._rows), min(settings.batch_size, len(self._rows)))
        return OwnTrainer(batches, None, hardware, checkpoints, settings)

    def validate(self, files: Mapping[str, Path]) -> Mapping[str, Mapping[str, float]]:
        tensors = describe_files(files["dense"].parent, None).tensors
        assert tensors
        return score_rows(files, tensors.inputs, self._arrays, self._validation_rows, self._hints).metrics

    def describe(self, staged: Path, compressed: nn.Module, compression: Compression) -> Manifest:
        manifest = describe_files(staged, None).model_copy(update={"compression": compression})
        assert manifest.tensors
        evaluation = score_arrays(staged_models(staged), manifest.tensors.inputs, self._arrays, True, self._hints)
        rows = {"train": self._rows, "choose": self._validation_rows}
        splits = {role: SplitRecord(source="other rows", images=len(of)) for role, of in rows.items() if of}
        return evaluation.added_to(manifest, **splits)


@dataclass(frozen=True)
class _RowBatches:
    inputs: Sequence[Tensor]
    rows: Tensor
    size: int

    def __len__(self) -> int:
        return ranks.steps_for(_batch_count(len(self.rows), self.size))

    def __iter__(self) -> Iterator[tuple[list[Tensor], None]]:
        order = self.rows[shuffled_numbers(len(self.rows), _batch_count(len(self.rows), self.size) * self.size)]
        for rows in ranks.share(order.split(self.size)):
            yield [tensor[rows] for tensor in self.inputs], None


def _output_errors(decoder: Decoder, model: nn.Module, example: tuple[Tensor, ...]) -> OutputErrors:
    layout = decoder.layout if isinstance(decoder, Detector) else None
    if layout is None or layout.finished:
        return errors_by_channel
    return detector_errors(layout, tensors_in(model.eval()(*map(torch.clone, example)))[0])


def _batch_count(examples: int, batch_size: int) -> int:
    return max(FEWEST_BATCHES, examples // batch_size)


def _with_schedule(job: Job, examples: int, work: int) -> Job:
    affordable = BATCH_MULTIPLY_ADDS // max(1, work)
    job = job.with_defaults({"batch_size": max(SMALLEST_BATCH, min(LARGEST_BATCH, affordable))})
    return job.with_defaults({"epochs": math.ceil(UNLABELLED_STEPS / _batch_count(examples, job.settings.batch_size))})


def _teacher(job: Job) -> LoadedModel:
    if job.settings.from_scratch or job.settings.dense_epochs:
        flag = "--from-scratch" if job.settings.from_scratch else "--dense-epochs"
        raise EdgekitError(f"{flag} is for a classifier with a folder of photos for each class")
    if not (loaded := job.load(job.model)).is_trained:
        say("warning: this model looks untrained, and is the only teacher; --weights gives it yours")
    return loaded


def _as_input(values: Tensor, like: Tensor | None) -> Tensor:
    if like is None:
        return values.float() if values.is_floating_point() else values if values.dtype == torch.bool else values.long()
    if values.is_floating_point() and not like.is_floating_point():
        raise ValueError(f"it has real numbers for an input that takes {str(like.dtype).removeprefix('torch.')}")
    is_channel_last = values.dim() == 4 and values.shape[3] == like.shape[1] != values.shape[1]
    return (to_channel_first(values.to(like.dtype)) if is_channel_last else values).to(like.dtype)


def _check_trainable(model: nn.Module, example: tuple[Tensor, ...]) -> None:
    run_layers(model, example)
    with explained("the model cannot be trained on a batch of two"):
        outputs = tensors_in(copy.deepcopy(model).eval()(*(torch.cat([tensor, tensor]) for tensor in example)))
        if not (sums := [output.sum() for output in outputs if output.requires_grad]):
            raise ValueError("none of its outputs has a gradient; export it without its last step, such as an argmax")
        torch.autograd.backward(sums)
