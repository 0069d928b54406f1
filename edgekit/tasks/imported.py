"""Bundles of models that arrive compressed, or that somebody else's loop has trained."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from edgekit.bundle.folder import MODEL_TFLITE, Bundle
from edgekit.bundle.graph import read_graph
from edgekit.bundle.manifest import Compression, InputSpec, Manifest, TensorRecord, Tensors
from edgekit.data.folders import Split, class_names, read_scoring_split
from edgekit.errors import EdgekitError
from edgekit.export.files import write_model_files
from edgekit.export.foreign import write_tflite_files
from edgekit.export.keras import convert_tensorflow
from edgekit.inference.litert import LiteModel
from edgekit.inference.scoring import score
from edgekit.models.loading import IMAGENET, check_model_file
from edgekit.models.tensors import to_channel_last
from edgekit.options import first_flag, is_tensorflow_model
from edgekit.progress import say
from edgekit.scratch import scratch_folder
from edgekit.tasks.job import Job, recorded_versions, split_record, without_folders

METHOD = "imported"
# Fewer zeros than this are chance, and not pruning.
LEAST_SPARSITY = 0.05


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


def describe_files(folder: Path, spec: InputSpec | None, is_quantised: bool = False) -> Manifest:
    """Of a model about which nothing is known but its files."""
    model, layers = LiteModel(folder / MODEL_TFLITE), read_graph(folder / MODEL_TFLITE).layers()
    inputs, outputs = (
        [TensorRecord(name=of["name"], shape=of["shape"].tolist(), dtype=np.dtype(of["dtype"]).name) for of in group]
        for group in (model.inputs, model.outputs)
    )
    pruned = [layer for layer in layers if (layer.sparsity or 0) >= LEAST_SPARSITY]
    rate, whole_model_rate = (
        max(1, sum(node.weights for node in nodes)) / max(1, sum(node.nonzero_weights for node in nodes))
        for nodes in ([node for layer in group for node in layer.nodes] for group in (pruned, layers))
    )
    is_classifier = spec is not None and [output.shape[:-1] for output in outputs] == [[1]]
    return Manifest(
        method=METHOD,
        input=spec,
        labels=[str(number) for number in range(outputs[0].shape[-1] * is_classifier)],
        tensors=Tensors(inputs=inputs, outputs=outputs, is_quantised=is_quantised),
        compression=Compression(
            rate=rate, whole_model_rate=whole_model_rate, layers={layer.name: layer.sparsity or 0 for layer in pruned}
        ),
        versions=recorded_versions(),
    )


def _from_pytorch(job: Job, staged: Path) -> Manifest:
    loaded = job.load(job.model)
    if not loaded.is_trained:
        say("warning: this model looks untrained; --weights gives it yours")
    spec = job.input_spec(loaded.spec) if loaded.takes_one_image else None
    write_any_model(staged, loaded.module, loaded.module, loaded.example_for(spec))
    return describe_files(staged, spec)


def _from_tflite(job: Job, source: Path, staged: Path) -> Manifest:
    if job.weights:
        raise EdgekitError(f"--weights is for PyTorch models, and {source} has its own")
    check_model_file(source)
    with scratch_folder() as scratch:
        if is_tensorflow_model(source):
            say("converting it with TensorFlow")
            convert_tensorflow(source, scratch / MODEL_TFLITE, job.settings.size or IMAGENET.size, job.trust_pickle)
            source = scratch / MODEL_TFLITE
        is_quantised = write_tflite_files(staged, source)
    first, *others = LiteModel(staged / MODEL_TFLITE).inputs
    if others or first["dtype"] != np.float32 or first["shape"][::3].tolist() not in ([1, 1], [1, 3]):
        return describe_files(staged, None, is_quantised)
    _, height, width, channels = first["shape"].tolist()
    if job.settings.size not in (None, (height, width)):
        raise EdgekitError(f"{job.model} takes only images of {height}x{width}")
    spec = job.input_spec(InputSpec(size=(height, width), mean=(0,) * channels, std=(1,) * channels))
    return describe_files(staged, spec, is_quantised)


def _refuse_image_options(job: Job, data: Path | None, inputs: list[TensorRecord]) -> None:
    is_size_used = any(tuple(tensor.shape[1:3]) == job.settings.size for tensor in inputs)
    given = dict(job.settings) | {"data": data, "input_size": job.settings.size and not is_size_used}
    if unused := [name for name in ("data", "mean", "std", "input_size") if given[name]]:
        shapes = " and ".join(f"{tensor.dtype} {tuple(tensor.shape)}" for tensor in inputs)
        raise EdgekitError(f"{first_flag(unused)} is for one channel-last float image, and this model takes {shapes}")


def _scored(manifest: Manifest, folder: Path, labels: list[str], split: Split) -> Manifest:
    if len(manifest.labels) != len(labels):
        raise EdgekitError(f"the data has {len(labels)} classes, and the model does not give one score for each")
    scores = score({path.name: path for path in folder.iterdir()}, split.samples, manifest.image)
    return manifest.model_copy(update={"labels": labels, "splits": {"report": split_record(split)}, **vars(scores)})
