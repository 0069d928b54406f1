"""Bundles made straight from graphs, without training or ONNX files."""

import numpy as np

from edgekit.bundle.folder import publish, staging_folder
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.manifest import Compression, Difference, InputSpec, Manifest


def write_bundle(folder, net, dense=None, **fields):
    with staging_folder(folder) as staged:
        files = [net.save(staged / "model.tflite"), (dense or net).save(staged / "dense.tflite", sparse=False)]
        np.savez(staged / "sample.npz", input=net.inputs[0], **{p.name: LiteModel(p)(net.inputs[0]) for p in files})
        manifest = Manifest(
            method="pattern",
            input=InputSpec(size=net.inputs[0].shape[1:3], mean=(0, 0, 0), std=(1, 1, 1)),
            labels=[],
            metrics={"dense": {"top1": 0.95}, "compressed": {"top1": 0.94}},
            difference={"top1": Difference(value=-0.01, ci95=(-0.02, 0.005))},
            compression=Compression(rate=8, whole_model_rate=7, layers={}),
        )
        return publish(staged, manifest.model_copy(update=fields), folder).folder
