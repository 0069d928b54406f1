"""Bundles of models that arrive compressed, or that somebody else's loop has trained."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from edgekit.bundle.folder import MODEL_TFLITE, Bundle
from edgekit.bundle.manifest import InputSpec, Manifest, TensorRecord
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import first_flag, is_tensorflow_model
from edgekit.data.folders import Split, class_names, read_scoring_split
from edgekit.data.images import load_input
from edgekit.data.masks import has_masks
from edgekit.data.photos import calibration_photos, has_no_class_folders, read_scoring_photos
from edgekit.export.describing import read_manifest, with_image
from edgekit.export.files import write_model_files
from edgekit.export.foreign import Conversion
from edgekit.export.importing import import_tflite
from edgekit.export.keras import convert_tensorflow
from edgekit.export.sources import check_tflite_file
from edgekit.methods.quantization.method import MOST_SAMPLES, CarefulQuantiser, sample_count
from edgekit.models.loading import IMAGENET
from edgekit.models.tensors import to_channel_last
from edgekit.tasks.classification.scoring import open_models, score
from edgekit.tasks.generic.decoder import Hints
from edgekit.tasks.generic.preprocessing import exported_spec, spec_of_file
from edgekit.tasks.generic.scoring import PhotoTest, decoder_for
from edgekit.tasks.scores import staged_models, warn_of_collapse
from edgekit.training.job import Job, recorded_versions, split_record, without_folders


def export_model(job: Job, data: Path | None) -> Bundle:
    source = Path(job.model).expanduser()
    is_lite = source.suffix.lower() == ".tflite" or is_tensorflow_model(source)
    if job.int8 and (is_tensorflow_model(source) or data is None):
        raise EdgekitError("--int8 needs a PyTorch, ONNX or float TFLite model, and --data with photos to calibrate on")
    labels = None if data is None or has_no_class_folders(data) else class_names(data)
    calibration = calibration_photos(data, MOST_SAMPLES) if data and job.int8 else []
    hints = Hints(has_masks=has_masks(data)) if data else None
    with job.staging() as staged:

        def export() -> Manifest:
            if is_lite and not job.int8:
                manifest = _from_tflite(job, source, staged, hints)
            else:
                manifest = _from_pytorch(job, staged, hints, calibration)
            if manifest.input is None and manifest.tensors:
                _refuse_image_options(job, data, manifest.tensors.inputs)
            if not manifest.compression.layers and not job.int8:
                say("warning: this model has next to no zeros, so it will be no faster; 'edgekit compress' prunes it")
            manifest = manifest.model_copy(update={"settings": {"model": without_folders(job.model)}})
            if data is None or hints is None:
                return manifest
            if labels and manifest.labels:
                manifest = _with_top1(manifest, staged, labels, _without(read_scoring_split(data, labels), calibration))
            else:
                split = _without(read_scoring_photos(data, None), calibration)
                manifest = _with_own_scores(manifest, staged, hints, split, data)
            warn_of_collapse(manifest.metrics)
            return manifest

        return job.publish(staged, export)


def describe_files(folder: Path, spec: InputSpec | None) -> Manifest:
    """Of a model about which nothing is known but its files."""
    return _completed(read_manifest(folder), spec)


def _completed(manifest: Manifest, spec: InputSpec | None) -> Manifest:
    return with_image(manifest, spec).model_copy(update={"versions": recorded_versions()})


def _from_pytorch(job: Job, staged: Path, hints: Hints | None, photos: Sequence[Path]) -> Manifest:
    """`hints` come with data."""
    loaded, spec = job.load(job.model), None
    if not loaded.is_trained:
        say("warning: this model looks untrained; --weights gives it yours")
    if loaded.takes_one_image:
        spec = exported_spec(job, loaded, hints)
    sample = tuple(to_channel_last(tensor).numpy() for tensor in loaded.example_for(spec))
    calibration = [(load_input(photo, spec)[None],) for photo in photos[: sample_count(sample)]] if spec else []
    quantise = CarefulQuantiser(calibration) if calibration else None
    # Noise may lie outside the ranges of int8.
    write_model_files(staged, loaded.module, loaded.module, next(iter(calibration), sample), quantise)
    job.store_weights(staged)
    return describe_files(staged, spec)


def _from_tflite(job: Job, source: Path, staged: Path, hints: Hints | None) -> Manifest:
    check_tflite_file(source, job.weights)
    conversion = Conversion(str(source), job.settings.size, job.float16, is_baseline=not is_tensorflow_model(source))
    with scratch_folder() as scratch:
        if is_tensorflow_model(source):
            say("converting it with TensorFlow")
            convert_tensorflow(source, scratch / MODEL_TFLITE, job.settings.size or IMAGENET.size, job.trust_pickle)
            source = scratch / MODEL_TFLITE
        manifest = import_tflite(staged, source, conversion)
    assert manifest.tensors and manifest.original
    inputs, shapes = manifest.tensors.inputs, [tensor.shape for tensor in manifest.tensors.outputs]
    if not conversion.is_baseline:
        for note in manifest.original.notes:
            say(note)
        manifest = manifest.model_copy(update={"original": None})
    kinds = [(tensor.dtype, len(tensor.shape), tensor.shape[::3]) for tensor in inputs]
    if kinds not in ([("float32", 4, [1, 1])], [("float32", 4, [1, 3])]):
        return _completed(manifest, None)
    _, height, width, channels = inputs[0].shape
    if job.settings.size not in (None, (height, width)):
        raise EdgekitError(f"{job.model} takes only images of {height}x{width}")
    plain = InputSpec(size=(height, width), mean=(0,) * channels, std=(1,) * channels)
    return _completed(manifest, spec_of_file(job, plain, shapes, hints, False))


def _refuse_image_options(job: Job, data: Path | None, inputs: list[TensorRecord]) -> None:
    is_size_used = any(_has_size(tensor.shape, job.settings.size) for tensor in inputs)
    given = dict(job.settings) | {"data": data, "input_size": job.settings.size and not is_size_used}
    if unused := [name for name in ("data", "mean", "std", "bgr", "resize", "input_size") if given[name]]:
        shapes = " and ".join(f"{tensor.dtype} {tuple(tensor.shape)}" for tensor in inputs)
        raise EdgekitError(f"{first_flag(unused)} is for one channel-last float image, and this model takes {shapes}")


def _has_size(shape: list[int], size: tuple[int, int] | None) -> bool:
    """As an image in either layout, or as a sequence."""
    return size is not None and (size in pairwise(shape[1:]) or (len(shape) < 4 and set(size) <= set(shape[1:])))


def _without(split: Split, photos: Sequence[Path]) -> Split:
    """Those that calibrate do not report."""
    if not (samples := [sample for sample in split.samples if sample.path not in photos]):
        raise EdgekitError("no photos are left to score on, besides those that calibrate")
    return Split(split.source, samples)


def _with_top1(manifest: Manifest, folder: Path, labels: list[str], split: Split) -> Manifest:
    if len(manifest.labels) != len(labels):
        raise EdgekitError(f"the data has {len(labels)} classes, and the model does not give one score for each")
    scores = score(open_models(staged_models(folder)), split.samples, manifest.image)
    return manifest.model_copy(update={"labels": labels, "splits": {"report": split_record(split)}, **vars(scores)})


def _with_own_scores(manifest: Manifest, folder: Path, hints: Hints, split: Split, data: Path) -> Manifest:
    assert manifest.input and manifest.tensors
    decoder = decoder_for(manifest.input, [tensor.shape for tensor in manifest.tensors.outputs], hints)
    test = PhotoTest.of(decoder, split, data).run(staged_models(folder))
    return test.added_to(manifest.model_copy(update=decoder.manifest_changes))
