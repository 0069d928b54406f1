"""A trained Puppet-CNN as a bundle, and one of its levels as another."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.torch import load_file

from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle, publish, staging_folder
from edgekit.bundle.graph import read_flatbuffer
from edgekit.bundle.manifest import Compression, InputSpec, LevelRecord, Manifest, PuppetRecord
from edgekit.bundle.samples import SAMPLE_INPUT
from edgekit.core.errors import explained
from edgekit.core.progress import say
from edgekit.data.folders import Splits
from edgekit.export.files import COMPRESSED_NAMES, DENSE_NAMES, Array, write_beside_dense, write_sample_and_weights
from edgekit.tasks.puppet.backbones import Conventional
from edgekit.tasks.puppet.complexity import Judge
from edgekit.tasks.puppet.export import write_baked, write_puppet
from edgekit.tasks.puppet.layers import backbone_layers
from edgekit.tasks.puppet.network import Puppet
from edgekit.tasks.puppet.running import judge_samples
from edgekit.tasks.puppet.settings import PuppetSettings
from edgekit.tasks.scores import paired_difference
from edgekit.training.job import recorded_versions, split_records


def export_and_score(
    model: Puppet,
    conventional: Conventional,
    judge: Judge,
    options: PuppetSettings,
    samples: Sequence[Array],
    splits: Splits,
    spec: InputSpec,
    staged: Path,
) -> Manifest:
    say("exporting the generator and the conventional CNN")
    sample, tflite, dense = samples[model.middle], staged / files.MODEL_TFLITE, staged / files.DENSE_TFLITE
    outputs = write_puppet(model, judge, samples, staged)[model.middle]
    outputs |= write_baked(conventional, 0, sample, staged, DENSE_NAMES)
    write_sample_and_weights(staged, model, sample, outputs)

    hits = judge_samples(tflite, dense, len(model.levels), splits.report.samples, spec)
    levels = []
    for network, level in enumerate(model.levels):
        own, right = hits.levels == network + 1, hits.at_level[network]
        levels.append(
            LevelRecord(
                id=network + 1,
                above=judge.thresholds[network - 1].item() if network else None,
                depth=len(level.shape),
                scale=level.scale,
                flops=backbone_layers(model, network, spec.size).flops(),
                images=int(own.sum()),
                metrics={"dense": _top1(hits.dense[own]), "compressed": _top1(right[own]), "baked": _top1(right)},
                difference={"top1": paired_difference(hits.dense, right)},
            )
        )
    record = PuppetRecord(
        backbone=options.backbone,
        width=options.width,
        generator_parameters=sum(tensor.numel() for tensor in model.generator.parameters()),
        stored_parameters=stored_parameters(tflite),
        dense_parameters=stored_parameters(dense),
        dense_level=model.middle + 1,
        levels=levels,
    )
    return Manifest(
        method="puppet",
        input=spec,
        labels=splits.labels,
        puppet=record,
        metrics={"dense": _top1(hits.dense), "compressed": _top1(hits.compressed)},
        difference={"top1": paired_difference(hits.dense, hits.compressed)},
        splits=split_records(splits),
        compression=_compression(tflite, dense),
        versions=recorded_versions(),
    )


def stored_parameters(tflite: Path) -> int:
    """Every constant in the file, trained or not."""
    model = read_flatbuffer(tflite)
    sizes = {
        tensor.buffer: math.prod(tensor.shape)
        for graph in model.subgraphs
        for tensor in graph.tensors
        if tensor.shape is not None
    }
    return sum(int(size) for buffer, size in sizes.items() if model.buffers[buffer].data is not None)


def load_puppet(bundle: Bundle) -> Puppet:
    with explained(f"cannot read the Puppet-CNN in {bundle.folder}"):
        options = PuppetSettings.model_validate(bundle.manifest.settings)
        model = Puppet(options, len(bundle.manifest.labels))
        model.load_state_dict(load_file(bundle.file(files.WEIGHTS)))
    return model.eval()


def export_level(source: Bundle, level: LevelRecord, destination: Path) -> Bundle:
    model, sample, network = load_puppet(source), source.sample(), level.id - 1
    with staging_folder(destination) as staged:
        sample |= write_baked(model, network, sample[SAMPLE_INPUT], staged, COMPRESSED_NAMES)
        write_beside_dense(
            staged, source, sample, backbone_layers(model, network, source.manifest.image.size).named_constants()
        )
        changes = {
            "puppet": None,
            "level": level,
            "metrics": source.manifest.metrics | {"compressed": level.metrics["baked"]},
            "difference": level.difference,
            "compression": _compression(staged / files.MODEL_TFLITE, staged / files.DENSE_TFLITE),
        }
        return publish(staged, source.manifest.model_copy(update=changes), destination)


def _top1(right: NDArray[np.bool_]) -> dict[str, float]:
    return {"top1": float(right.mean())} if right.size else {}


def _compression(tflite: Path, dense: Path) -> Compression:
    rate = stored_parameters(dense) / stored_parameters(tflite)
    return Compression(rate=rate, whole_model_rate=rate, layers={})
