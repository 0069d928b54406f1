"""Compressing an image classifier."""

from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch import nn

from edgekit.bundle.manifest import Compression, Manifest
from edgekit.core.settings import CompressSettings
from edgekit.data.folders import check_readable, fingerprint, read_splits
from edgekit.data.images import load_input
from edgekit.models.layout import to_channel_first
from edgekit.tasks.classification.baseline import most_dense_epochs, prepare_dense
from edgekit.tasks.classification.checks import check_trainable
from edgekit.tasks.classification.scoring import open_models, score
from edgekit.tasks.pipeline import Problem
from edgekit.tasks.scores import staged_models
from edgekit.tasks.strengths import Usual
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware
from edgekit.training.images import Trainer
from edgekit.training.job import Job, split_records

# A model that tells more classes apart has less to spare.
MOST_FEW_CLASSES, RATE_FOR_MANY_CLASSES = 20, 4.0


class LabelledPhotos(Problem[Trainer]):
    def __init__(self, job: Job) -> None:
        self.job, self._splits, loaded = job, read_splits(job.data), job.load(job.model)
        self.dense, self._spec = loaded.module, job.input_spec(loaded.image_spec)
        self._sample = load_input(self._splits.train.samples[0].path, self._spec)[None]
        self.example = (to_channel_first(torch.from_numpy(self._sample)),)
        self._is_trained = loaded.is_trained and not job.settings.from_scratch
        check_trainable(self.dense, *self.example, len(self._splits.labels), from_scratch=not self._is_trained)
        self.fingerprint = fingerprint(self._splits, job.data)
        if len(self._splits.labels) > MOST_FEW_CLASSES:
            self.usual = Usual(RATE_FOR_MANY_CLASSES)
        self.most_dense_epochs = most_dense_epochs(self._is_trained, job.settings)

    def check_data(self) -> None:
        check_readable([sample for split in self._splits.by_role().values() for sample in split.samples])

    def trainer(self, settings: CompressSettings, hardware: Hardware, checkpoints: Checkpoints) -> Trainer:
        return Trainer(self._splits, self._spec, hardware, checkpoints, settings)

    def prepare_dense(self, trainer: Trainer) -> nn.Module:
        return prepare_dense(self.dense, self._is_trained, trainer)

    def scorer(self, trainer: Trainer) -> Callable[[nn.Module, str], float]:
        return lambda model, title: trainer.validate(model, title).top1

    def validate(self, files: Mapping[str, Path]) -> Mapping[str, Mapping[str, float]]:
        return score(open_models(files), self._splits.choose.samples, self._spec).metrics

    def describe(self, staged: Path, compressed: nn.Module, compression: Compression) -> Manifest:
        scores = score(open_models(staged_models(staged)), self._splits.report.samples, self._spec)
        return Manifest(
            method=self.job.settings.method,
            input=self._spec,
            labels=self._splits.labels,
            splits=split_records(self._splits),
            compression=compression,
            **vars(scores),
        )
