"""Compression methods. Each is a folder, and a line here."""

from collections.abc import Callable
from typing import Protocol

from torch import nn

from edgekit.bundle.manifest import Compression
from edgekit.core.settings import CompressSettings
from edgekit.methods.blocks.reordering import reorder_channels
from edgekit.methods.gates.method import Gates
from edgekit.methods.magnitude.gradual import Gradual
from edgekit.methods.magnitude.hard import Hard
from edgekit.methods.masking import fold_masks
from edgekit.methods.pattern.method import PatternPruning
from edgekit.methods.weights import WeightPruning
from edgekit.models.tensors import Inputs
from edgekit.training.loop import PatternLoop

__all__ = ["METHODS", "Gates", "Gradual", "Hard", "Method", "fold_masks", "reorder_channels"]


class Method(Protocol):
    """Made from a model, an input and the settings before any training, so that it can refuse early."""

    def compress(self, dense: nn.Module, trainer: PatternLoop) -> tuple[nn.Module, Compression]:
        """A compressed copy of `dense`, which stays as it is."""


METHODS: dict[str, Callable[[nn.Module, Inputs, CompressSettings], Method]] = {
    "pattern": PatternPruning,
    "gates": WeightPruning,
    "gradual": WeightPruning,
    "hard": WeightPruning,
}
