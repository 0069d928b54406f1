"""Compressing an image classifier."""

import torch

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Manifest
from edgekit.core.progress import say
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import DEFAULT_RATE, INT8_BLOCK
from edgekit.data.folders import check_readable, fingerprint, read_splits
from edgekit.data.images import load_input
from edgekit.export.files import try_export, write_model_files
from edgekit.export.int8 import CALIBRATION_IMAGES
from edgekit.methods import METHODS
from edgekit.methods.pattern.method import PatternPruning
from edgekit.models.layout import to_channel_first
from edgekit.tasks.classification.baseline import prepare_dense
from edgekit.tasks.classification.checks import check_trainable
from edgekit.tasks.classification.scoring import open_models, score
from edgekit.tasks.classification.search import Search
from edgekit.tasks.scores import staged_models
from edgekit.training.images import Trainer
from edgekit.training.job import Job, hardware_for, memory_explained, recorded_versions, split_records
from edgekit.training.trials import Trials


def compress_classifier(job: Job) -> Bundle:
    int8, goal, stopwatch = job.int8, job.goal, job.stopwatch
    if job.settings.method == "pattern" and not goal.is_set:
        job = job.with_defaults({"rate": DEFAULT_RATE})
    if int8 and job.settings.block is None and (job.settings.sparsity or goal.is_set):
        job = job.with_implied_block(INT8_BLOCK)
    # Whatever can fail is tried before any training.
    settings, splits = job.settings, read_splits(job.data)
    loaded = job.load(job.model)
    dense, spec = loaded.module, job.input_spec(loaded.image_spec)
    sample = load_input(splits.train.samples[0].path, spec)[None]
    image = to_channel_first(torch.from_numpy(sample))
    is_trained = loaded.is_trained and not settings.from_scratch
    check_trainable(dense, image, len(splits.labels), from_scratch=not is_trained)
    patterns = PatternPruning(dense, image, settings, all_kinds=True) if stopwatch else None
    pruning = patterns or METHODS[settings.method](dense, image, settings)
    run = job.describe(dense, fingerprint(splits, job.data)) | goal.model_dump(exclude_none=True)
    checkpoints = job.checkpoints(
        run | ({"device": stopwatch.device, "profile": stopwatch.profile} if stopwatch else {})
    )
    check_readable([sample for split in splits.by_role().values() for sample in split.samples])
    try_export(dense, sample, [sample] * int8)

    hardware = hardware_for(dense, image)
    say(f"training on {len(splits.train.samples)} images of {len(splits.labels)} classes ({hardware})")
    trainer = Trainer(splits, spec, hardware, checkpoints, settings)
    outcome = None
    with memory_explained(hardware), scratch_folder() as scratch:
        hardware.place_model(dense)
        baseline = prepare_dense(dense, is_trained, trainer)
        if patterns and stopwatch:
            trials = Trials(dense, sample, spec, stopwatch, scratch)
            compressed, compression, outcome = Search(dense, baseline, patterns, trainer, trials, goal).run()
        else:
            compressed, compression = pruning.compress(dense, trainer)

    def export() -> Manifest:
        calibration = [load_input(path, spec)[None] for path, _ in trainer.some_samples(CALIBRATION_IMAGES * int8)]
        write_model_files(staged, baseline, compressed, sample, calibration)
        job.store_weights(staged)
        scores = score(open_models(staged_models(staged)), splits.report.samples, spec)
        return Manifest(
            method=settings.method,
            input=spec,
            labels=splits.labels,
            outcome=outcome,
            metrics=scores.metrics,
            difference=scores.difference,
            splits=split_records(splits),
            compression=compression,
            settings=run | {"hardware": str(hardware), "int8": int8},
            versions=recorded_versions(),
        )

    with job.staging() as staged:
        return job.publish(staged, export, checkpoints)
