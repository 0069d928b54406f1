"""Bundles of models that arrive compressed, or that somebody else's loop has trained."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from torch import Tensor, nn

from edgekit.bundle.folder import MODEL_TFLITE, Bundle
from edgekit.bundle.manifest import InputSpec, Manifest, TensorRecord
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import first_flag, is_tensorflow_model
from edgekit.data.folders import Split, class_names, read_scoring_split
from edgekit.export.describing import read_manifest, with_image
from edgekit.export.files import write_model_files
from edgekit.export.foreign import Conversion
from edgekit.export.importing import import_tflite
from edgekit.export.keras import convert_tensorflow
from edgekit.models.loading import IMAGENET, check_model_file
from edgekit.models.tensors import to_channel_last
from edgekit.tasks.classification.scoring import open_models, score
from edgekit.tasks.scores import staged_models
from edgekit.training.job import Job, recorded_versions, split_record, without_folders


def export_model(job: Job, data: Path | None) -> Bundle:
    labels = None if data is None else class_names(data)
    with job.staging() as staged:

        def export() -> Manifest:
            source = Path(job.model).expanduser()
            is_lite = source.suffix.lower() == ".tflite" or is_tensorflow_model(source)
            manifest = _from_tflite(job, source, staged) if is_lite else _from_pytorch(job, staged)
            if manifest.input is None and manifest.tensors:
                _refuse_image_options(job, data, manifest.tensors.inputs)
            if not manifest.compression.layers:
                say("warning: this model has next to no zeros, so it will be no faster; 'edgekit compress' prunes it")
            manifest = manifest.model_copy(update={"settings": {"model": without_folders(job.model)}})
            return _scored(manifest, staged, labels, read_scoring_split(data, labels)) if data and labels else manifest

        return job.publish(staged, export)


def write_any_model(folder: Path, dense: nn.Module, compressed: nn.Module, example: Sequence[Tensor]) -> None:
    write_model_files(folder, dense, compressed, tuple(to_channel_last(one.cpu()).numpy() for one in example))


def describe_files(folder: Path, spec: InputSpec | None) -> Manifest:
    """Of a model about which nothing is known but its files."""
    return _completed(read_manifest(folder), spec)


def _completed(manifest: Manifest, spec: InputSpec | None) -> Manifest:
    return with_image(manifest, spec).model_copy(update={"versions": recorded_versions()})


def _from_pytorch(job: Job, staged: Path) -> Manifest:
    loaded = job.load(job.model)
    if not loaded.is_trained:
        say("warning: this model looks untrained; --weights gives it yours")
    spec = job.input_spec(loaded.spec) if loaded.takes_one_image else None
    write_any_model(staged, loaded.module, loaded.module, loaded.example_for(spec))
    job.store_weights(staged)
    return describe_files(staged, spec)


def _from_tflite(job: Job, source: Path, staged: Path) -> Manifest:
    if job.weights:
        raise EdgekitError(f"--weights is for PyTorch models, and {source} has its own")
    check_model_file(source)
    conversion = Conversion(str(source), job.settings.size, job.float16, is_baseline=not is_tensorflow_model(source))
    with scratch_folder() as scratch:
        if is_tensorflow_model(source):
            say("converting it with TensorFlow")
            convert_tensorflow(source, scratch / MODEL_TFLITE, job.settings.size or IMAGENET.size, job.trust_pickle)
            source = scratch / MODEL_TFLITE
        manifest = import_tflite(staged, source, conversion)
    assert manifest.tensors and manifest.original
    inputs = manifest.tensors.inputs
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
    spec = job.input_spec(InputSpec(size=(height, width), mean=(0,) * channels, std=(1,) * channels))
    return _completed(manifest, spec)


def _refuse_image_options(job: Job, data: Path | None, inputs: list[TensorRecord]) -> None:
    is_size_used = any(_has_size(tensor.shape, job.settings.size) for tensor in inputs)
    given = dict(job.settings) | {"data": data, "input_size": job.settings.size and not is_size_used}
    if unused := [name for name in ("data", "mean", "std", "bgr", "resize", "input_size") if given[name]]:
        shapes = " and ".join(f"{tensor.dtype} {tuple(tensor.shape)}" for tensor in inputs)
        raise EdgekitError(f"{first_flag(unused)} is for one channel-last float image, and this model takes {shapes}")


def _has_size(shape: list[int], size: tuple[int, int] | None) -> bool:
    """As an image in either layout, or as a sequence."""
    return size is not None and (size in pairwise(shape[1:]) or (len(shape) < 4 and set(size) <= set(shape[1:])))


def _scored(manifest: Manifest, folder: Path, labels: list[str], split: Split) -> Manifest:
    if len(manifest.labels) != len(labels):
        raise EdgekitError(f"the data has {len(labels)} classes, and the model does not give one score for each")
    scores = score(open_models(staged_models(folder)), split.samples, manifest.image)
    return manifest.model_copy(update={"labels": labels, "splits": {"report": split_record(split)}, **vars(scores)})
