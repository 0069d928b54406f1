"""Methods one after another: a smaller input, then fewer channels, then zeros. Each learns from the one before."""

from collections.abc import Callable
from typing import Protocol

from torch import nn

from edgekit.bundle.manifest import Compression
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.settings import CompressSettings
from edgekit.methods.channel.method import ChannelPruning
from edgekit.methods.pattern.method import PatternPruning
from edgekit.methods.scaling import InputScaling
from edgekit.methods.weights import WeightPruning
from edgekit.models.tensors import Inputs
from edgekit.training.loop import PatternLoop

# Of the epochs, for each stage but the last.
EARLY_SHARE = 0.25


class Method(Protocol):
    """Made from a model, an input and the settings before any training, so that it can refuse early."""

    def compress(self, dense: nn.Module, trainer: PatternLoop) -> tuple[nn.Module, Compression]:
        """A compressed copy of `dense`, which stays as it is."""


Maker = Callable[[nn.Module, Inputs, CompressSettings], Method]

METHODS: dict[str, Maker] = {
    "pattern": PatternPruning,
    "channel": ChannelPruning,
    "gates": WeightPruning,
    "gradual": WeightPruning,
    "hard": WeightPruning,
}


class Stages:
    def __init__(self, model: nn.Module, example: Inputs, settings: CompressSettings) -> None:
        wanted: dict[Maker, object] = {InputScaling: settings.input_scale, ChannelPruning: settings.channels}
        last = METHODS[settings.method]
        wanted[last] = wanted.get(last) or settings.rate or settings.sparsity or settings.speed_up
        self._makers, self._settings = [maker for maker, strength in wanted.items() if strength], settings
        self._first = [maker(model, example, settings) for maker in self._makers][:1]

    def compress(self, dense: nn.Module, trainer: PatternLoop) -> tuple[nn.Module, Compression]:
        model, whole = dense, Compression(rate=1, whole_model_rate=1, layers={})
        epochs = [int(EARLY_SHARE * trainer.settings.epochs)] * (len(self._makers) - 1)
        epochs.append(trainer.settings.epochs - sum(epochs))
        for number, maker in enumerate(self._makers):
            try:
                method = maker(model, trainer.calibration(1), self._settings) if number else self._first[0]
            except EdgekitError as error:
                say(f"warning: a stage is left out, since after those before it {error}")
                continue
            model, last = method.compress(model, trainer.with_epochs(epochs[number]))
            rate, details = whole.whole_model_rate * last.whole_model_rate, whole.details | last.details
            whole = last.model_copy(update={"whole_model_rate": rate, "details": details})
        return model, whole
