"""Compressing an image classifier."""

import tempfile
from pathlib import Path

import torch
from torch import nn

from edgekit.bundle.folder import Bundle, publish, staging_folder
from edgekit.bundle.manifest import Manifest
from edgekit.data.folders import check_readable, fingerprint, read_splits
from edgekit.data.images import load_input
from edgekit.export.files import DENSE_NAMES, Array, export_and_verify, write_model_files
from edgekit.export.int8 import CALIBRATION_IMAGES
from edgekit.inference.scoring import score
from edgekit.methods import METHODS
from edgekit.models.checks import check_trainable
from edgekit.models.layout import to_channel_first
from edgekit.models.loading import load_model
from edgekit.progress import say
from edgekit.tasks.job import Job, hardware_for, memory_explained, recorded_versions, split_records
from edgekit.training.dense import prepare_dense
from edgekit.training.images import Trainer


def compress_classifier(job: Job, int8: bool) -> Bundle:
    # Whatever can fail is tried before any training.
    settings, splits = job.settings, read_splits(job.data)
    loaded = load_model(job.model, job.weights)
    dense, spec = loaded.module, job.input_spec(loaded.spec)
    sample = load_input(splits.train.samples[0].path, spec)[None]
    image = to_channel_first(torch.from_numpy(sample))
    is_trained = loaded.is_trained and not settings.from_scratch
    check_trainable(dense, image, len(splits.labels), from_scratch=not is_trained)
    pruning = METHODS[settings.method](dense, image, settings)
    run = job.describe(dense, fingerprint(splits, job.data))
    checkpoints = job.checkpoints(run)
    check_readable([sample for split in splits.by_role().values() for sample in split.samples])
    _try_export(dense, sample, int8)

    hardware = hardware_for(dense, image)
    say(f"training on {len(splits.train.samples)} images of {len(splits.labels)} classes ({hardware})")
    trainer = Trainer(splits, spec, hardware, checkpoints, settings)
    with memory_explained(hardware):
        hardware.place_model(dense)
        prepare_dense(dense, is_trained, trainer)
        compressed, compression = pruning.compress(dense, trainer)

    with staging_folder(job.destination) as staged:
        calibration = [load_input(path, spec)[None] for path, _ in trainer.some_samples(CALIBRATION_IMAGES * int8)]
        write_model_files(staged, dense, compressed, sample, calibration)
        scores = score({path.name: path for path in staged.iterdir()}, splits.report.samples, spec)
        manifest = Manifest(
            method=settings.method,
            input=spec,
            labels=splits.labels,
            metrics=scores.metrics,
            difference=scores.difference,
            splits=split_records(splits),
            compression=compression,
            settings=run | {"hardware": str(hardware), "int8": int8},
            versions=recorded_versions(),
        )
        bundle = publish(staged, manifest, job.destination)
    checkpoints.remove()
    return bundle


def _try_export(model: nn.Module, sample: Array, int8: bool) -> None:
    say("checking that the model can be exported")
    with tempfile.TemporaryDirectory(prefix="edgekit-") as scratch:
        export_and_verify(model, sample, Path(scratch), DENSE_NAMES, [sample] if int8 else [])
