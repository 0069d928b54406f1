"""Training a Puppet-CNN, and a conventional CNN of its middle level's shape on the same schedule."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import InputSpec, Manifest
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.progress import say
from edgekit.core.settings import validated
from edgekit.core.user_code import user_function
from edgekit.data.folders import Sample, Splits, check_readable, fingerprint, read_splits
from edgekit.data.images import load_input, read_image
from edgekit.export.files import Array
from edgekit.tasks.puppet.backbones import Conventional, total_stride
from edgekit.tasks.puppet.bundles import export_and_score
from edgekit.tasks.puppet.complexity import Entropy, Judge, Measure, choose_thresholds
from edgekit.tasks.puppet.export import write_puppet
from edgekit.tasks.puppet.network import Puppet
from edgekit.tasks.puppet.settings import PUPPET_DEFAULTS, PuppetSettings
from edgekit.tasks.puppet.training import LevelTrainer
from edgekit.training.hardware import best_hardware
from edgekit.training.job import (
    FROM_SCRATCH_NORMALISATION,
    LARGEST_DEFAULT_SIDE,
    Job,
    memory_explained,
    without_folders,
)
from edgekit.training.pixels import Pixels, decode

ENTROPY = "entropy"


def compress_puppet(job: Job) -> Bundle:
    options, complexity = validated(PuppetSettings, job.options), job.options.get("complexity")
    # A run that began before these settings existed goes on as it began.
    earlier = job.earlier_run()
    unknown = set() if earlier is None else {"stored_layers", "rank", "dropout"}.difference(earlier)
    options = options if "rank" in unknown else options.for_new_run()
    left_out = {name for name in unknown if not getattr(options, name)}
    job = replace(job, recipe={**job.recipe, "stored_layers": options.stored_layers, "rank": options.rank})
    job, splits = job.with_defaults(PUPPET_DEFAULTS), read_splits(job.data)
    model = Puppet(options, len(splits.labels))
    conventional = Conventional(model.shapes[model.middle], len(splits.labels))
    spec = input_spec(job, splits, total_stride(model.shapes[0]))
    measure, measure_name = _load_measure(complexity, spec)
    judge, hardware = Judge(measure, spec), best_hardware()
    check_readable([sample for split in splits.by_role().values() for sample in split.samples])

    with job.staging() as staged:
        train = decode(splits.train.samples, None, spec, staged.parent)
        complexities = calibrate(judge, train, len(model.levels))
        networks = judge.levels_of(complexities).long() - 1
        run = job.describe(model, fingerprint(splits, job.data)) | options.model_dump(exclude=left_out)
        run |= {"complexity": measure_name, "levels_sha256": hashlib.sha256(networks.numpy().data).hexdigest()}
        checkpoints = job.checkpoints(run)
        samples = _typical_images(splits.train.samples, complexities, networks, spec)
        if complexity is not None:
            say("checking that the complexity function can be exported")
            write_puppet(model, judge, samples, staged)

        depths = ", ".join(str(len(shape)) for shape in model.shapes)
        say(f"training on {len(train.images)} images of {len(splits.labels)} classes, at depths {depths} ({hardware})")
        trainer = LevelTrainer(
            "puppet", train, networks, options.augment, hardware, checkpoints, job.settings, options.dropout
        )
        with memory_explained(hardware):
            trainer.train_model(model)
            replace(trainer, name="conventional", networks=torch.zeros_like(networks)).train_model(conventional)

        def export() -> Manifest:
            manifest = export_and_score(model, conventional, judge, options, samples, splits, spec, staged)
            return manifest.model_copy(update={"settings": run | {"hardware": str(hardware)}})

        return job.publish(staged, export, checkpoints)


def input_spec(job: Job, splits: Splits, stride: int) -> InputSpec:
    if any(side % stride for side in job.settings.size or ()):
        raise EdgekitError(f"with this backbone, --input-size must be a multiple of {stride}")
    side = max(1, min(*read_image(splits.train.samples[0].path).size, LARGEST_DEFAULT_SIDE) // stride) * stride
    return job.input_spec(InputSpec.model_validate({"size": (side, side), **FROM_SCRATCH_NORMALISATION}))


def calibrate(judge: Judge, train: Pixels, levels: int) -> Tensor:
    """Sets the judge's thresholds, and returns each training image's complexity."""
    complexities = measure_all(judge, train)
    judge.thresholds = torch.tensor(choose_thresholds(complexities.numpy(), levels))
    return complexities


def measure_all(judge: Judge, pixels: Pixels) -> Tensor:
    """One at a time as on a device, in case a user's function mixes the images of a batch."""
    return torch.cat([judge.complexities(image) for image, _ in pixels.plain(1)])


def _load_measure(given: str | Measure | None, spec: InputSpec) -> tuple[Measure, str]:
    """And its name."""
    if given is None:
        return Entropy(spec.size), ENTROPY
    if not isinstance(given, str):
        return given, getattr(given, "__name__", type(given).__name__)
    found = user_function(given, "complexity")
    with explained(f"cannot make a {given.rpartition(':')[2]} with no arguments"):
        return found() if isinstance(found, type) else found, without_folders(given)


def _typical_images(samples: Sequence[Sample], complexities: Tensor, networks: Tensor, spec: InputSpec) -> list[Array]:
    """Each level's median, which no rounding will move to another level."""
    order = complexities.argsort(stable=True)
    members = (order[networks[order] == network] for network in networks.unique())
    return [load_input(samples[int(numbers[len(numbers) // 2])].path, spec)[None] for numbers in members]
