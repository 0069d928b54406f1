"""Compressing on a user's own loader."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from edgekit.bundle.manifest import Compression, Manifest
from edgekit.core.errors import explained
from edgekit.core.settings import CompressSettings
from edgekit.models.torch_masks import copy_without_masks
from edgekit.tasks.generic.imported import describe_files
from edgekit.tasks.pipeline import Problem
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware, best_hardware
from edgekit.training.job import Job
from edgekit.training.own import Batches, OwnTrainer, split_batch

Metric = Callable[[nn.Module], float]


class OwnLoader(Problem[OwnTrainer]):
    def __init__(
        self,
        job: Job,
        model: nn.Module,
        loader: Batches,
        loss: Callable[[Any, Any], Tensor] | None,
        metric: Metric | None,
    ) -> None:
        self.job, self._loader, self._loss, self._metric = job, loader, loss, metric
        with explained("the model, the loader and the loss fail on the first batch"):
            self.dense, (inputs, targets) = copy_without_masks(model).cpu().eval(), split_batch(next(iter(loader)))
            if loss is None:
                # A model that only runs is often frozen.
                self.dense.requires_grad_()
            outputs = copy.deepcopy(self.dense)(*inputs)
            if loss:
                torch.autograd.backward(loss(outputs, targets))
            self.fingerprint = f"{len(loader)} batches"
        self.example = tuple(tensor[:1] for tensor in inputs)
        self._dense_scores: dict[str, float] = {}

    def check_data(self) -> None:
        self._dense_scores = self._scores(self.dense)

    def hardware(self) -> Hardware:
        """A user's loss may not bear low precision, nor their model another layout."""
        return Hardware(best_hardware().device, False, torch.contiguous_format)

    def trainer(self, settings: CompressSettings, hardware: Hardware, checkpoints: Checkpoints) -> OwnTrainer:
        return OwnTrainer(self._loader, self._loss, hardware, checkpoints, settings)

    def describe(self, staged: Path, compressed: nn.Module, compression: Compression) -> Manifest:
        metrics = {"dense": self._dense_scores, "compressed": self._scores(compressed)} if self._metric else {}
        return describe_files(staged, None).model_copy(update={"compression": compression, "metrics": metrics})

    def _scores(self, model: nn.Module) -> dict[str, float]:
        with torch.no_grad(), explained("the metric fails, or does not give one number"):
            return {"metric": float(self._metric(model.cpu().eval()))} if self._metric else {}
