"""The manifest of a model about which nothing is known but its files."""

from pathlib import Path

import numpy as np

from edgekit.bundle.folder import MODEL_TFLITE
from edgekit.bundle.graph import read_graph
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.manifest import Compression, InputSpec, Manifest, TensorRecord, Tensors

METHOD = "imported"
# Fewer zeros than this are chance, and not pruning.
LEAST_SPARSITY = 0.05


def read_manifest(folder: Path, is_quantised: bool = False) -> Manifest:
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
    return Manifest(
        method=METHOD,
        input=None,
        labels=[],
        tensors=Tensors(inputs=inputs, outputs=outputs, is_quantised=is_quantised),
        compression=Compression(
            rate=rate, whole_model_rate=whole_model_rate, layers={layer.name: layer.sparsity or 0 for layer in pruned}
        ),
    )


def with_image(manifest: Manifest, spec: InputSpec | None) -> Manifest:
    """A model that gives one row of real numbers for an image is a classifier, with numbers for labels."""
    outputs = manifest.tensors.outputs if manifest.tensors else []
    is_classifier = spec is not None and [(output.shape[:-1], output.dtype) for output in outputs] == [([1], "float32")]
    labels = [str(number) for number in range(outputs[0].shape[-1])] if is_classifier else []
    return manifest.model_copy(update={"input": spec, "labels": labels})
