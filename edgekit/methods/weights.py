"""Runs a method that prunes single weights, or blocks of them, in edgekit's own training loop."""

import copy
import dataclasses
from collections.abc import Callable
from functools import partial

from torch import nn

from edgekit.bundle.manifest import Compression
from edgekit.core.settings import CompressSettings
from edgekit.methods.blocks.reordering import reorder_channels
from edgekit.methods.counting import measure_compression
from edgekit.methods.gates.method import Gates
from edgekit.methods.magnitude.gradual import Gradual
from edgekit.methods.magnitude.hard import Hard
from edgekit.methods.masking import Pruner, prunable_weights
from edgekit.models.tensors import Inputs
from edgekit.training.loop import PruningLoop


class WeightPruning:
    def __init__(self, model: nn.Module, example: Inputs | None, settings: CompressSettings) -> None:
        """Without an example, channels keep their order."""
        assert settings.sparsity is not None
        prunable_weights(model)
        pruners: dict[str, Callable[..., Pruner]] = {
            "gates": Gates,
            "gradual": Gradual,
            "hard": partial(Hard, criterion=settings.criterion or "class-blind"),
        }
        self._pruner, self._sparsity, self._name = pruners[settings.method], settings.sparsity, settings.method
        self._example, self._block = example, settings.block or 1

    def compress(self, dense: nn.Module, trainer: PruningLoop) -> tuple[nn.Module, Compression]:
        if self._block > 1 and self._example is not None:
            # The teacher is reordered too, since its features are matched channel by channel.
            dense = copy.deepcopy(dense)
            trainer.once(
                "reordering", dense, partial(reorder_channels, dense, self._example, self._sparsity, self._block)
            )
        model = copy.deepcopy(dense)
        stage = trainer.recovery(model, dense)
        trainer.seed(self._name)
        pruner = self._pruner(model, self._sparsity, stage.epochs * trainer.steps_per_epoch, block=self._block)
        trainer.fit(model, dataclasses.replace(stage, name=self._name, after_step=lambda done: pruner.step()))
        weights = dict(zip(pruner.finish(), pruner.weights, strict=True))
        compression = measure_compression(model, weights)
        return model, compression.model_copy(update={"sparsity": 1 - 1 / compression.rate, "block": self._block})
