"""The steps from a dense model to a bundle, for any inputs and outputs."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray
from torch import Tensor, nn

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Compression, Manifest, Outcome
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.settings import DEFAULT_RATE, DEFAULT_SPARSITY, INT8_BLOCK, CompressSettings, first_flag
from edgekit.export.files import try_export, write_model_files
from edgekit.export.int8 import CALIBRATION_IMAGES
from edgekit.methods import METHODS, Method
from edgekit.methods.pattern.choice import find_layers
from edgekit.models.tensors import to_channel_last
from edgekit.tasks.scores import warn_of_collapse
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware
from edgekit.training.job import Job, hardware_for, memory_explained, recorded_versions
from edgekit.training.loop import PatternLoop

# With less of the multiply-adds than this, 1x1 and linear layers are not worth the accuracy that their zeros cost.
LEAST_POINTWISE_SHARE = 0.4
# Times those of an epoch of recovery: a dense epoch has no teacher, and full-size steps and validation come on top.
DENSE_EPOCH_COST, OTHER_COSTS = 0.75, 1.3

AnyTrainer = TypeVar("AnyTrainer", bound=PatternLoop)


class Problem(ABC, Generic[AnyTrainer]):
    """What a task gives the pipeline. `example` is a batch of one, and `fingerprint` stands for the data."""

    job: Job
    dense: nn.Module
    example: tuple[Tensor, ...]
    fingerprint: str
    default_rate = DEFAULT_RATE
    most_dense_epochs = 0
    most_trainings = 1

    def check_data(self) -> None:
        """The slow checks, which come after all quick ones."""

    def hardware(self) -> Hardware:
        return hardware_for(self.dense, *self.example)

    def method(self, settings: CompressSettings) -> Method:
        if goals := self.job.goal.model_dump(exclude_none=True):
            raise EdgekitError(f"{first_flag(goals)} is for classifiers with a folder of photos for each class")
        return METHODS[settings.method](self.dense, self.example, settings)

    @abstractmethod
    def trainer(self, settings: CompressSettings, hardware: Hardware, checkpoints: Checkpoints) -> AnyTrainer: ...

    def prepare_dense(self, trainer: AnyTrainer) -> nn.Module:
        """Returns the baseline."""
        return self.dense

    def prune(
        self, method: Method, baseline: nn.Module, trainer: AnyTrainer
    ) -> tuple[nn.Module, Compression, Outcome | None]:
        return *method.compress(self.dense, trainer), None

    @abstractmethod
    def describe(self, staged: Path, compressed: nn.Module, compression: Compression) -> Manifest:
        """With the scores of the exported files."""


def run_pipeline(problem: Problem[AnyTrainer]) -> Bundle:
    # Whatever can fail is tried before any training.
    job, dense = _with_strengths(problem), problem.dense
    settings, (sample,) = job.settings, as_samples(problem.example)
    method = problem.method(settings)
    run = job.describe(dense, problem.fingerprint) | job.goal.model_dump(exclude_none=True)
    device = {"device": job.stopwatch.device, "profile": job.stopwatch.profile} if job.stopwatch else {}
    checkpoints = job.checkpoints(run | device)
    problem.check_data()
    try_export(dense, sample, [sample] * job.int8)

    hardware = problem.hardware()
    trainer = problem.trainer(settings, hardware, checkpoints)
    with memory_explained(hardware):
        hardware.place_model(dense)
        _say_duration(problem, trainer)
        baseline = problem.prepare_dense(trainer)
        compressed, compression, outcome = problem.prune(method, baseline, trainer)

    def export() -> Manifest:
        trainer.seed("int8")
        calibration = as_samples(trainer.calibration(CALIBRATION_IMAGES)) if job.int8 else []
        write_model_files(staged, baseline, compressed, sample, calibration)
        job.store_weights(staged)
        manifest = problem.describe(staged, compressed, compression)
        warn_of_collapse(manifest.metrics)
        recorded = run | {"hardware": str(hardware), "int8": job.int8}
        changes = {"method": settings.method, "outcome": outcome, "settings": recorded, "versions": recorded_versions()}
        return manifest.model_copy(update=changes)

    with job.staging() as staged:
        return job.publish(staged, export, checkpoints)


def as_samples(batch: tuple[Tensor, ...]) -> list[tuple[NDArray[Any], ...]]:
    """Each example as the TFLite files take it."""
    examples = zip(*(tensor.cpu().split(1) for tensor in batch), strict=True)
    return [tuple(to_channel_last(tensor).numpy() for tensor in example) for example in examples]


def _with_strengths(problem: Problem[AnyTrainer]) -> Job:
    """For those that the user left open."""
    job, settings = problem.job, problem.job.settings
    if settings.method == "pattern" and not job.goal.is_set and settings.rate is None:
        job = job.with_chosen({"rate": problem.default_rate})
        if settings.sparsity is None:
            share = find_layers(problem.dense, problem.example, with_pointwise=True).pointwise_share
            job = job.with_chosen({"sparsity": DEFAULT_SPARSITY if share >= LEAST_POINTWISE_SHARE else None})
    if job.int8 and settings.block is None and (job.settings.sparsity or job.goal.is_set):
        job = job.with_chosen({"block": INT8_BLOCK})
    return job


def _say_duration(problem: Problem[AnyTrainer], trainer: AnyTrainer) -> None:
    if epochs := problem.most_trainings * trainer.settings.epochs + DENSE_EPOCH_COST * problem.most_dense_epochs:
        minutes = max(1, round(OTHER_COSTS * epochs * trainer.epoch_seconds(problem.dense) / 60))
        say(f"training should take up to about {minutes} min ({trainer.hardware}), and exporting a few more")
