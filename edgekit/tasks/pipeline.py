"""The steps from a dense model to a bundle, for any inputs and outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray
from torch import Tensor, nn

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Compression, Manifest
from edgekit.core.progress import say
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import CompressSettings
from edgekit.export.files import try_export, write_model_files
from edgekit.export.int8 import Quantiser, Sample
from edgekit.methods.quantization.method import CarefulQuantiser, sample_count
from edgekit.methods.stages import Stages
from edgekit.models.tensors import to_channel_last
from edgekit.tasks.alternatives import warn_of_alternatives
from edgekit.tasks.scores import Drop, drop_in, warn_of_collapse
from edgekit.tasks.search import MOST_TRAININGS, Search, usable_methods
from edgekit.tasks.strengths import Usual, with_strengths
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware
from edgekit.training.job import Job, hardware_for, memory_explained, recorded_versions
from edgekit.training.loop import PatternLoop
from edgekit.training.trials import Timing, Trials

# Times those of an epoch of recovery: a dense epoch has no teacher, and full-size steps and validation come on top.
DENSE_EPOCH_COST, OTHER_COSTS = 0.75, 1.3

AnyTrainer = TypeVar("AnyTrainer", bound=PatternLoop)


class Problem(ABC, Generic[AnyTrainer]):
    """What a task gives the pipeline. `example` is a batch of one, and `fingerprint` stands for the data."""

    job: Job
    dense: nn.Module
    example: tuple[Tensor, ...]
    fingerprint: str
    usual = Usual()
    most_dense_epochs = 0

    def check_data(self) -> None:
        """The slow checks, which come after all quick ones."""

    def hardware(self) -> Hardware:
        return hardware_for(self.dense, *self.example)

    @abstractmethod
    def trainer(self, settings: CompressSettings, hardware: Hardware, checkpoints: Checkpoints) -> AnyTrainer: ...

    def prepare_dense(self, trainer: AnyTrainer) -> nn.Module:
        """Returns the baseline."""
        return self.dense

    def scorer(self, trainer: AnyTrainer) -> Callable[[nn.Module, str], float] | None:
        """Of a model on validation data, if that needs no export."""
        return None

    def validate(self, files: Mapping[str, Path]) -> Mapping[str, Mapping[str, float]]:
        """The metrics of a search's files, on examples that neither train nor report."""
        raise NotImplementedError

    @abstractmethod
    def describe(self, staged: Path, compressed: nn.Module, compression: Compression) -> Manifest:
        """With the scores of the exported files."""


def run_pipeline(problem: Problem[AnyTrainer]) -> Bundle:
    # Whatever can fail is tried before any training.
    dense, example = problem.dense, problem.example
    job = with_strengths(problem.job, dense, example, problem.usual)
    settings, (sample,) = job.settings, as_samples(example)
    stages, methods = (
        Stages(dense, example, settings),
        usable_methods(dense, example, settings) if job.stopwatch else [],
    )
    run = job.describe(dense, problem.fingerprint) | job.goal.model_dump(exclude_none=True)
    device = {"device": job.stopwatch.device, "profile": job.stopwatch.profile} if job.stopwatch else {}
    checkpoints = job.checkpoints(run | device)
    problem.check_data()
    try_export(dense, sample, Quantiser([sample]) if job.int8 else None)

    hardware, outcome = problem.hardware(), None
    trainer = problem.trainer(settings, hardware, checkpoints)
    with memory_explained(hardware):
        hardware.place_model(dense)
        _say_duration(problem, trainer, MOST_TRAININGS if job.stopwatch else 1)
        quantise = _quantiser(trainer, sample) if job.int8 else None
        baseline = problem.prepare_dense(trainer)
        if job.stopwatch:
            with scratch_folder() as scratch:
                measure = partial(
                    _measure, problem, Trials(baseline, sample, job.stopwatch, scratch, quantise), quantise
                )
                best, outcome = Search(dense, baseline, methods, trainer, measure, job.goal).run()
            settings, compressed, compression = best.settings, best.model, best.compression
        else:
            compressed, compression = stages.compress(dense, trainer)
            if settings.method in ("pattern", "channel"):
                warn_of_alternatives(baseline, compressed, trainer.calibration(1), settings, problem.scorer(trainer))

    def export() -> Manifest:
        write_model_files(staged, baseline, compressed, sample, quantise)
        job.store_weights(staged)
        manifest = problem.describe(staged, compressed, compression)
        warn_of_collapse(manifest.metrics)
        recorded = run | settings.model_dump() | {"hardware": str(hardware), "int8": job.int8}
        changes = {"method": settings.method, "outcome": outcome, "settings": recorded, "versions": recorded_versions()}
        return manifest.model_copy(update=changes)

    with job.staging() as staged:
        return job.publish(staged, export, checkpoints)


def _quantiser(trainer: PatternLoop, sample: Sample) -> CarefulQuantiser:
    trainer.seed("int8")
    return CarefulQuantiser(as_samples(trainer.calibration(sample_count(sample))))


def _measure(
    problem: Problem[AnyTrainer], trials: Trials, quantise: CarefulQuantiser | None, model: nn.Module, is_brief: bool
) -> tuple[Timing, Drop]:
    timing = trials.time(model, quantise.briefer() if quantise and is_brief else None)
    return timing, drop_in(problem.validate(trials.shipped_files))


def as_samples(batch: tuple[Tensor, ...]) -> list[tuple[NDArray[Any], ...]]:
    """Each example as the TFLite files take it."""
    examples = zip(*(tensor.cpu().split(1) for tensor in batch), strict=True)
    return [tuple(to_channel_last(tensor).numpy() for tensor in example) for example in examples]


def _say_duration(problem: Problem[AnyTrainer], trainer: AnyTrainer, trainings: float) -> None:
    if epochs := trainings * trainer.settings.epochs + DENSE_EPOCH_COST * problem.most_dense_epochs:
        minutes = max(1, round(OTHER_COSTS * epochs * trainer.epoch_seconds(problem.dense) / 60))
        say(f"training should take up to about {minutes} min ({trainer.hardware}), and exporting a few more")
