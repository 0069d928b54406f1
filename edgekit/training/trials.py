"""Times a model with other zeros in it, with no training. Latency depends on where the zeros are, and little else."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import nn

from edgekit.bundle import folder as files
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.manifest import Compression, InputSpec, Manifest
from edgekit.bundle.samples import SAMPLE_INPUT
from edgekit.export.files import Array, write_tflite


class Timing(NamedTuple):
    """Medians in ms, on the delegate and of the dense model on stock LiteRT."""

    device: str
    ms: float
    dense_ms: float
    ratio: float
    ci95: tuple[float, float]
    layers: dict[str, float]


class Stopwatch(NamedTuple):
    """`time` takes a bundle's folder."""

    device: str
    profile: str
    time: Callable[[Path], Timing]


@dataclass(frozen=True)
class Trials:
    dense: nn.Module
    sample: Array
    spec: InputSpec
    stopwatch: Stopwatch
    scratch: Path

    def time(self, pruned: nn.Module) -> Timing:
        dense_file = self.scratch / files.DENSE_TFLITE
        if not dense_file.exists():
            write_tflite(self.dense, self.sample, dense_file, is_sparse=False)
        manifest = Manifest(
            method="pattern", input=self.spec, labels=[], compression=Compression(rate=1, whole_model_rate=1, layers={})
        )
        with files.staging_folder(self.bundle) as staged:
            (staged / files.DENSE_TFLITE).write_bytes(dense_file.read_bytes())
            write_tflite(pruned, self.sample, staged / files.MODEL_TFLITE, is_sparse=True)
            outputs = {path.name: LiteModel(path)(self.sample) for path in staged.iterdir()}
            np.savez(staged / files.SAMPLE, allow_pickle=False, **{SAMPLE_INPUT: self.sample}, **outputs)
            files.publish(staged, manifest, self.bundle)
        return self.stopwatch.time(self.bundle)

    @property
    def bundle(self) -> Path:
        """The last one timed."""
        return self.scratch / "trial"
