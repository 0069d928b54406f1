"""Training and compressing an image captioner."""

import copy
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Captioning, Compression, InputSpec, Manifest, SplitRecord
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import CLASSIFIER_EPOCHS, CompressSettings, validated
from edgekit.data.folders import Split, Splits, check_readable
from edgekit.data.images import drawn_inputs, load_input
from edgekit.export.files import COMPRESSED_NAMES, DENSE_NAMES, Array, write_sample_and_weights
from edgekit.export.int8 import Quantiser
from edgekit.methods.counting import measure_compression
from edgekit.methods.pattern.method import PatternPruning
from edgekit.methods.quantization.method import CarefulQuantiser, sample_count
from edgekit.methods.weights import WeightPruning
from edgekit.models.layout import to_channel_first
from edgekit.tasks.captioning.data import CaptionSplits, read_caption_splits
from edgekit.tasks.captioning.encoder import FlatFeatures, prepare_encoder
from edgekit.tasks.captioning.export import export_captioner, float_decoder, read_decoder_rate
from edgekit.tasks.captioning.network import CELLS, Captioner, Decoder
from edgekit.tasks.captioning.running import first_probabilities, open_captioner
from edgekit.tasks.captioning.scoring import hash_captions, score_captions
from edgekit.tasks.captioning.settings import CaptionerSettings
from edgekit.tasks.captioning.strengths import with_strengths
from edgekit.tasks.captioning.training import CaptionerTrainer, DecoderTrainer, cache_features, numbered_samples
from edgekit.tasks.captioning.vocabulary import Vocabulary
from edgekit.tasks.scores import staged_models
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import Hardware
from edgekit.training.images import Trainer
from edgekit.training.job import Job, hardware_for, memory_explained, recorded_versions, without_folders


def compress_captioner(job: Job) -> Bundle:
    # Whatever can fail is tried before any training.
    options, splits = validated(CaptionerSettings, job.options), read_caption_splits(job.data)
    vocabulary, loaded = Vocabulary(splits.train.captions()), job.load(options.encoder)
    spec = job.input_spec(loaded.image_spec)
    sample = load_input(splits.train.images[0].path, spec)[None]
    image = to_channel_first(torch.from_numpy(sample))
    channels = prepare_encoder(loaded.module, image)
    dense = Captioner(loaded.module, Decoder(CELLS[job.model](), len(vocabulary.words), channels, options.hidden_size))
    job = with_strengths(job, None if options.dense_encoder else FlatFeatures(dense.encoder), image)
    settings = job.settings
    patterns = PatternPruning(FlatFeatures(dense.encoder), image, _for_encoder(settings)) if settings.rate else None
    run = (
        job.describe(dense, splits.fingerprint()) | options.model_dump() | {"encoder": without_folders(options.encoder)}
    )
    checkpoints = job.checkpoints(run)
    check_readable(numbered_samples([image for split in splits.by_role().values() for image in split.images]))
    say("checking that the model can be exported")
    with scratch_folder() as scratch:
        trial = Quantiser([sample], float_decoder(False)) if job.int8 else None
        export_captioner(dense, sample, options.beam, scratch, DENSE_NAMES, trial)

    hardware = hardware_for(FlatFeatures(dense.encoder), image)
    say(f"training on {len(splits.train.captions())} captions with {len(vocabulary.words)} words ({hardware})")
    with job.staging() as staged:
        training = _Training(splits, vocabulary, spec, hardware, checkpoints, settings, staged.parent)
        with memory_explained(hardware):
            hardware.place_model(dense)
            compressed, compression = training.run(dense, patterns, options.fine_tune_epochs)

        def export() -> Manifest:
            write = partial(_write_files, staged, dense, compressed, sample, options.beam, settings.method != "pattern")
            try:
                paths = [path for path, _ in splits.train.images]
                captioning = write(drawn_inputs(paths, spec, sample_count(sample), settings.seed))
            except EdgekitError as error:
                if job.int8:
                    raise
                for name in (files.DENSE_INT8, files.MODEL_INT8):
                    (staged / name).unlink(missing_ok=True)
                captioning = write(())
                say(f"warning: there are no int8 files, as {error}")
            job.store_weights(staged, first_probabilities)
            seen = np.unique(hash_captions(map(" ".join, splits.train.captions())))
            np.save(staged / files.SEEN_CAPTIONS, seen)
            scores = score_captions(staged_models(staged), seen, splits.report.images, spec, vocabulary.words)
            return Manifest(
                method=settings.method,
                input=spec,
                labels=vocabulary.words,
                captioning=captioning,
                metrics=scores.metrics,
                difference=scores.difference,
                splits={
                    role: SplitRecord(source=s.source, images=len(s.images)) for role, s in splits.by_role().items()
                },
                compression=compression.model_copy(
                    update={"decoder_rate": read_decoder_rate(staged / files.MODEL_TFLITE)}
                ),
                settings=run | {"hardware": str(hardware), "int8": "compressed_int8" in scores.metrics},
                versions=recorded_versions("pycocoevalcap"),
            )

        return job.publish(staged, export, checkpoints)


def _write_files(
    folder: Path,
    dense: Captioner,
    compressed: Captioner,
    sample: Array,
    beam: int,
    is_decoder_pruned: bool,
    calibration: Sequence[Array],
) -> Captioning:
    outputs = dict[str, Array]()
    for model, names in ((dense, DENSE_NAMES), (compressed, COMPRESSED_NAMES)):
        say(f"exporting the {'compressed' if names.is_sparse else 'dense'} model")
        layers = float_decoder(is_decoder_pruned and names.is_sparse)
        quantise = CarefulQuantiser(calibration, layers) if calibration else None
        outputs |= export_captioner(model, sample, beam, folder, names, quantise)
    write_sample_and_weights(folder, compressed, sample, outputs)
    steps = (open_captioner(path).caption(sample).steps for path in staged_models(folder).values())
    return Captioning(beam=beam, sample_steps=max(steps))


def _for_encoder(settings: CompressSettings) -> CompressSettings:
    """Unless patterns are the method, `sparsity`, `epochs` and `learning_rate` are the decoder's."""
    changes = {"sparsity": None, "epochs": min(settings.epochs, CLASSIFIER_EPOCHS), "learning_rate": None}
    return settings if settings.method == "pattern" else settings.model_copy(update=changes)


@dataclass(frozen=True)
class _Training:
    splits: CaptionSplits
    vocabulary: Vocabulary
    spec: InputSpec
    hardware: Hardware
    checkpoints: Checkpoints
    settings: CompressSettings
    scratch: Path

    def run(
        self, dense: Captioner, patterns: PatternPruning | None, tuning_epochs: int
    ) -> tuple[Captioner, Compression]:
        parts = (self.splits, self.vocabulary, self.hardware, self.checkpoints)
        trainer = dense_trainer = DecoderTrainer(*parts, self.settings, self._features(dense.encoder))
        trainer.train_dense(dense.decoder)
        trainer.validate(dense.decoder, "dense decoder")
        model, layers, details = copy.deepcopy(dense), list[str](), dict[str, Any]()
        if patterns:
            flat, of_encoder = patterns.compress(FlatFeatures(dense.encoder), self._encoder_trainer())
            model.encoder, details = (
                flat.get_submodule("encoder"),
                of_encoder.details | {"encoder_rate": of_encoder.rate},
            )
            compression, layers = of_encoder, list(of_encoder.layers)
            trainer = dataclasses.replace(trainer, features=self._features(model.encoder))
        if self.settings.method != "pattern":
            decoder, compression = WeightPruning(dense.decoder, None, self.settings).compress(dense.decoder, trainer)
            model.set_submodule("decoder", decoder)
            layers += [f"decoder.{name}" for name in compression.layers]
            dense_trainer.train_baseline(dense.decoder)
        trainer.validate(model.decoder, "compressed model")
        if tuning_epochs:
            tuner = CaptionerTrainer(
                *parts, self.settings.model_copy(update={"epochs": tuning_epochs, "learning_rate": None}), self.spec
            )
            tuner.fine_tune(dense, "dense fine-tuning", keep_zeros=False)
            tuner.fine_tune(model, "fine-tuning", keep_zeros=True)
        counted = measure_compression(
            model, {name: model.get_parameter(f"{name}.weight") for name in layers}, **details
        )
        return model, counted.model_copy(update=compression.model_dump(include={"rate", "sparsity", "block"}))

    def _features(self, encoder: nn.Module) -> dict[str, Tensor]:
        return {
            role: cache_features(
                encoder, split.images, self.spec, self.hardware, self.settings.batch_size, self.scratch
            )
            for role, split in {"train": self.splits.train, "choose": self.splits.choose}.items()
        }

    def _encoder_trainer(self) -> Trainer:
        splits = [Split(split.source, numbered_samples(split.images)) for split in self.splits.by_role().values()]
        return Trainer(Splits([], *splits), self.spec, self.hardware, self.checkpoints, _for_encoder(self.settings))
