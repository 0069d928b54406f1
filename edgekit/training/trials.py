"""Times a model against the dense one, from TFLite files alone."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import nn

from edgekit.bundle import folder as files
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.samples import named_inputs
from edgekit.export.describing import read_manifest
from edgekit.export.files import COMPRESSED_NAMES, DENSE_NAMES, write_tflite_files
from edgekit.export.int8 import Quantiser, Sample, tflite_inputs


class Timing(NamedTuple):
    """Medians in ms, on the delegate and of the fastest dense file on stock LiteRT."""

    device: str
    ms: float
    dense_ms: float
    ratio: float
    ci95: tuple[float, float]


class Stopwatch(NamedTuple):
    """`time` takes a bundle's folder."""

    device: str
    profile: str
    time: Callable[[Path], Timing]


@dataclass(frozen=True)
class Trials:
    """With `quantise`, there are int8 files too, and those are timed."""

    dense: nn.Module
    sample: Sample
    stopwatch: Stopwatch
    scratch: Path
    quantise: Quantiser | None = None

    def time(self, model: nn.Module, quantise: Quantiser | None = None) -> Timing:
        """This `quantise` is for `model` alone."""
        if not (dense_folder := self.scratch / "dense").exists():
            dense_folder.mkdir()
            write_tflite_files(self.dense, self.sample, dense_folder, DENSE_NAMES, self.quantise)
        with files.staging_folder(self.bundle) as staged:
            shutil.copytree(dense_folder, staged, dirs_exist_ok=True)
            write_tflite_files(model, self.sample, staged, COMPRESSED_NAMES, quantise or self.quantise)
            inputs = tflite_inputs(self.sample)
            outputs = {path.name: LiteModel(path)(*inputs) for path in staged.iterdir()}
            np.savez(staged / files.SAMPLE, allow_pickle=False, **named_inputs(inputs), **outputs)
            files.publish(staged, read_manifest(staged), self.bundle)
        return self.stopwatch.time(self.bundle)

    @property
    def bundle(self) -> Path:
        """The last one timed."""
        return self.scratch / "trial"

    @property
    def shipped_files(self) -> dict[str, Path]:
        """Of that bundle: the dense float file, and the one that was timed."""
        timed = files.MODEL_INT8 if self.quantise else files.MODEL_TFLITE
        return {"dense": self.bundle / files.DENSE_TFLITE, "compressed": self.bundle / timed}
