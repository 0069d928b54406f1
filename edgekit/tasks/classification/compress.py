"""Compressing an image classifier."""

from pathlib import Path

import torch
from torch import nn

from edgekit.bundle.manifest import Compression, Manifest, Outcome
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import CompressSettings
from edgekit.data.folders import check_readable, fingerprint, read_splits
from edgekit.data.images import load_input
from edgekit.methods import Method
from edgekit.methods.pattern.method import PatternPruning
from edgekit.models.layout import to_channel_first
from edgekit.tasks.classification.baseline import most_dense_epochs, prepare_dense
from edgekit.tasks.classification.checks import check_trainable
from edgekit.tasks.classification.scoring import open_models, score
from edgekit.tasks.classification.search import MOST_TRAININGS, Search
from edgekit.tasks.pipeline import Problem
from edgekit.tasks.scores import staged_models
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware
from edgekit.training.images import Trainer
from edgekit.training.job import Job, split_records
from edgekit.training.trials import Trials


class LabelledPhotos(Problem[Trainer]):
    def __init__(self, job: Job) -> None:
        self.job, self._splits, loaded = job, read_splits(job.data), job.load(job.model)
        self.dense, self._spec = loaded.module, job.input_spec(loaded.image_spec)
        self._sample = load_input(self._splits.train.samples[0].path, self._spec)[None]
        self.example = (to_channel_first(torch.from_numpy(self._sample)),)
        self._is_trained = loaded.is_trained and not job.settings.from_scratch
        check_trainable(self.dense, *self.example, len(self._splits.labels), from_scratch=not self._is_trained)
        self.fingerprint = fingerprint(self._splits, job.data)
        self.most_dense_epochs = most_dense_epochs(self._is_trained, job.settings)
        self.most_trainings = MOST_TRAININGS if job.goal.is_set else 1

    def check_data(self) -> None:
        check_readable([sample for split in self._splits.by_role().values() for sample in split.samples])

    def method(self, settings: CompressSettings) -> Method:
        if self.job.goal.is_set:
            return PatternPruning(self.dense, self.example, settings, all_kinds=True)
        return super().method(settings)

    def trainer(self, settings: CompressSettings, hardware: Hardware, checkpoints: Checkpoints) -> Trainer:
        return Trainer(self._splits, self._spec, hardware, checkpoints, settings)

    def prepare_dense(self, trainer: Trainer) -> nn.Module:
        return prepare_dense(self.dense, self._is_trained, trainer)

    def prune(
        self, method: Method, baseline: nn.Module, trainer: Trainer
    ) -> tuple[nn.Module, Compression, Outcome | None]:
        if self.job.stopwatch is None:
            return super().prune(method, baseline, trainer)
        assert isinstance(method, PatternPruning)
        with scratch_folder() as scratch:
            trials = Trials(self.dense, self._sample, self._spec, self.job.stopwatch, scratch)
            return Search(self.dense, baseline, method, trainer, trials, self.job.goal).run()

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
