"""The one training loop. A method describes its stages, and the trainer runs them."""

import copy
import itertools
import math
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say, track
from edgekit.core.settings import CompressSettings
from edgekit.training import ranks
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.distillation import Distillation, KeptChannels
from edgekit.training.hardware import Hardware
from edgekit.training.memory import reusing_memory
from edgekit.training.muon import Muon
from edgekit.training.output_errors import OutputErrors

WARM_UP_SHARE = 0.05
# Keeps tensors that start at or near zero, such as biases, moving.
LEAST_WEIGHT_SCALE = 0.02
MUON_SHARE_OF_RATE = 0.6
TRANSFORMER_SHARE_OF_RATE = 0.28
RECOVERY_LEARNING_RATE = 0.005
TIMED_STEPS = 3

Batch = tuple[Tensor, ...]


@dataclass(frozen=True)
class Stage:
    """A run of epochs with one loss, which takes the tensors of a batch.

    `learning_rate` is relative to each tensor's root mean square, because the scale of pretrained
    weights differs tenfold between training recipes. `after_step` gets the share of the stage done.
    `state` is checkpointed with the model and restored in place. Muon trains the `matrices`, and Adam the rest.
    Batch norm keeps its statistics, unless the stage is `from_scratch` or `trains_norms`.
    """

    name: str
    epochs: int
    learning_rate: float
    loss: Callable[..., Tensor]
    after_step: Callable[[float], None] = lambda done: None
    state: dict[str, Tensor] = field(default_factory=dict)
    anneal: bool = True
    from_scratch: bool = False
    trains_norms: bool = False
    needs_full_size: bool = False
    matrices: Sequence[Tensor] = ()


class Loop(ABC):
    """A subclass supplies the data."""

    hardware: Hardware
    checkpoints: Checkpoints
    settings: CompressSettings

    @property
    @abstractmethod
    def batch_count(self) -> int:
        """Of an epoch, on all ranks together."""

    @property
    def steps_per_epoch(self) -> int:
        return ranks.steps_for(self.batch_count)

    @abstractmethod
    def batches(self, model: nn.Module, stage: Stage, epoch: int) -> Iterator[Batch]:
        """This rank's share, on the device, and with the model in the mode in which it should train."""

    def fit(self, model: nn.Module, stage: Stage) -> None:
        learning_rate = self.settings.learning_rate or stage.learning_rate
        optimizers = _optimizers(model, stage.matrices, learning_rate, self.hardware.precision)
        first_epoch = self._restore(model, optimizers, stage)
        stage = replace(stage, loss=ranks.with_shared_gradients(model, stage.loss))
        for epoch in range(first_epoch, stage.epochs):
            title, started = f"{stage.name} {epoch + 1}/{stage.epochs}", time.monotonic()
            self.seed(title)
            loss = self._train_epoch(model, optimizers, stage, epoch, title)
            # Batch norm's statistics and the gates that were drawn are each rank's own.
            ranks.copy_leader(model)
            is_last = epoch + 1 == stage.epochs
            self.checkpoints.save(
                stage.name,
                {
                    "epochs": epoch + 1,
                    "model": model.state_dict(),
                    **{key: None if is_last else optimizer.state_dict() for key, optimizer in optimizers.items()},
                    "state": stage.state,
                },
            )
            say(f"{title}: loss {loss:.3f} ({time.monotonic() - started:.0f} s)")
        model.eval()

    def seed(self, position: str) -> None:
        """Seeding by position makes a resumed run draw what an unbroken one would."""
        torch.manual_seed(zlib.crc32(f"{self.settings.seed} {position}".encode()))

    def once(self, name: str, model: nn.Module, change: Callable[[], object]) -> None:
        """Make a change to the model that is not training, unless a checkpoint holds its result."""
        if (saved := self.checkpoints.load(name)) is not None:
            model.load_state_dict(saved["model"])
            return
        self.seed(name)
        ranks.from_leader(change)
        ranks.copy_leader(model)
        self.checkpoints.save(name, {"model": model.state_dict()})

    def _restore(self, model: nn.Module, optimizers: Mapping[str, Optimizer], stage: Stage) -> int:
        saved = self.checkpoints.load(stage.name)
        if saved is None:
            return 0
        model.load_state_dict(saved["model"])
        for key, optimizer in optimizers.items():
            if saved.get(key):
                optimizer.load_state_dict(saved[key])
        for name, tensor in stage.state.items():
            tensor.copy_(saved["state"][name])
        say(f"{stage.name}: resumed after epoch {saved['epochs']} of {stage.epochs}")
        return int(saved["epochs"])

    @reusing_memory()
    def _train_epoch(
        self, model: nn.Module, optimizers: Mapping[str, Optimizer], stage: Stage, epoch: int, title: str
    ) -> float:
        count = self.steps_per_epoch
        steps, total_loss = stage.epochs * count, 0.0
        numbers = track(range(epoch * count, (epoch + 1) * count), title)
        for step, batch in zip(numbers, self.batches(model, stage, epoch), strict=True):
            for group in (group for optimizer in optimizers.values() for group in optimizer.param_groups):
                group["lr"] = group["peak_lr"] * _schedule((step + 0.5) / steps, stage.anneal)
            with self.hardware.autocast():
                loss = stage.loss(*batch)
            total_loss += loss.item()
            if not math.isfinite(total_loss):
                raise EdgekitError(f"training diverged in {title}; try a lower --learning-rate")
            torch.autograd.backward(loss)
            for optimizer in optimizers.values():
                optimizer.step()
                optimizer.zero_grad()
            with torch.no_grad():
                stage.after_step((step + 1) / steps)
        return total_loss / count


class PruningLoop(Loop):
    @abstractmethod
    def recovery(self, model: nn.Module, dense: nn.Module) -> Stage:
        """How a copy of `dense` should train while it loses weights."""


class PatternLoop(PruningLoop):
    errors: OutputErrors
    # Of an epoch, if it is cut short.
    most_batches: int | None

    @abstractmethod
    def calibration(self, count: int) -> tuple[Tensor, ...]:
        """One batch of up to so many training inputs, on the device."""

    @abstractmethod
    def loss_of(self, distillation: Distillation) -> Callable[..., Tensor]:
        """With the labels, if there are any."""

    def matching_loss(
        self, model: nn.Module, dense: nn.Module, layers: Sequence[str], kept: KeptChannels | None = None
    ) -> Callable[..., Tensor]:
        """It also pulls what `layers` receive towards what they do in `dense`."""
        return self.loss_of(Distillation(model, dense, layers, self.errors, kept or {}))

    def recovery(self, model: nn.Module, dense: nn.Module, kept: KeptChannels | None = None) -> Stage:
        # A depthwise layer that has lost channels no longer receives what it does in `dense`.
        weighted = [
            name
            for name, layer in model.named_modules()
            if isinstance(layer, nn.Linear)
            or (isinstance(layer, nn.Conv2d) and layer.groups == dense.get_submodule(name).groups)
        ]
        loss = self.matching_loss(model, dense, weighted[1:], kept)
        return Stage("recovery", self.settings.epochs, RECOVERY_LEARNING_RATE, loss)

    def with_epochs(self, epochs: int) -> Self:
        trainer: Self = replace(cast(Any, self), settings=self.settings.model_copy(update={"epochs": epochs}))
        return trainer

    def briefer(self, share: float) -> Self:
        """With that share of all the steps, as one epoch."""
        epochs = self.settings.epochs
        most_batches = max(1, round(share * epochs * self.batch_count))
        trainer: Self = replace(cast(Any, self.with_epochs(min(1, epochs))), most_batches=most_batches)
        return trainer

    def timed_stage(self, model: nn.Module, dense: nn.Module) -> Stage:
        return self.recovery(model, dense)

    @reusing_memory()
    def epoch_seconds(self, dense: nn.Module) -> float:
        """Of recovery, going by its first steps."""
        stage, ends = self.timed_stage(trial := copy.deepcopy(dense), dense), []
        for batch in itertools.islice(self.batches(trial, stage, 0), TIMED_STEPS):
            with self.hardware.autocast():
                loss = stage.loss(*batch)
            torch.autograd.backward(loss)
            # It waits for a GPU.
            loss.item()
            ends.append(time.monotonic())
        return min((end - start for start, end in itertools.pairwise(ends)), default=0) * self.steps_per_epoch


def suited_rate(learning_rate: float, model: nn.Module) -> float:
    """A transformer that was solved layer by layer gets worse at a rate that suits convolutions."""
    linear, convolutions = (sum(isinstance(of, kind) for of in model.modules()) for kind in (nn.Linear, nn.Conv2d))
    return learning_rate * (TRANSFORMER_SHARE_OF_RATE if linear > convolutions else 1)


def keeping_sizes(matrices: Sequence[Tensor]) -> Callable[[float], None]:
    """For `after_step`. A matrix that grew would learn more slowly than the schedule says."""
    sizes = {matrix: matrix.detach().norm() for matrix in matrices}

    def restore(done: float) -> None:
        for matrix, size in sizes.items():
            matrix.mul_(size / matrix.norm())

    return restore


def _optimizers(
    model: nn.Module, matrices: Sequence[Tensor], learning_rate: float, precision: torch.dtype
) -> dict[str, Optimizer]:
    """By their keys in a checkpoint."""
    for_muon = set(matrices)
    groups = [
        {"params": [tensor], "peak_lr": learning_rate * max(_root_mean_square(tensor), LEAST_WEIGHT_SCALE)}
        for tensor in model.parameters()
        if tensor.requires_grad and tensor not in for_muon
    ]
    optimizers: dict[str, Optimizer] = {"optimizer": Adam(groups, betas=(0.9, 0.99), fused=True)}
    groups = [
        {"params": [matrix], "peak_lr": learning_rate * MUON_SHARE_OF_RATE * _root_mean_square(matrix)}
        for matrix in matrices
    ]
    if groups:
        optimizers["muon"] = Muon(groups, precision)
    return optimizers


def _root_mean_square(tensor: Tensor) -> float:
    return tensor.detach().square().mean().sqrt().item()


def _schedule(done: float, anneal: bool) -> float:
    warm = min(1.0, done / WARM_UP_SHARE)
    return warm * (1 - done) if anneal else warm
