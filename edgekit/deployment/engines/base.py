"""What measuring needs to know of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle import folder as files
from edgekit.bundle.manifest import Manifest
from edgekit.bundle.samples import rounding_key
from edgekit.bundle.tolerance import FP16_TOLERANCE, int8_tolerance, rounding_tolerance
from edgekit.deployment.devices.device import Programs

Sample = Mapping[str, NDArray[np.float32]]
# From the name of one of a bundle's files to its path, once its hash is checked.
FileFinder = Callable[[str], Path]
_FLOAT_FILES = {files.MODEL_INT8: files.MODEL_TFLITE, files.DENSE_INT8: files.DENSE_TFLITE}


@dataclass(frozen=True)
class Engine(ABC):
    """A runtime on one of a bundle's files. `steps` is how many a decoder takes, or zero for a plain model."""

    name: str
    file: str
    precision: Literal["fp32", "fp16", "fp16-storage", "int8"] = "fp32"

    is_litert: ClassVar[bool] = True
    uses_delegate: ClassVar[bool] = False
    on_gpu: ClassVar[bool] = False
    # What its algorithms add to the rounding of fp32.
    least_tolerance: ClassVar[float] = 0

    @property
    def is_ours(self) -> bool:
        """As against a baseline, which the delegate's dense kernels are too."""
        return self.uses_delegate and self.file != files.DENSE_TFLITE

    @property
    def float_precision(self) -> str:
        """int8 goes by the file."""
        return "fp16" if self.precision == "fp16" else "fp32"

    def tolerance(self, sample: Sample) -> float:
        if self.precision == "int8":
            return int8_tolerance(sample[self.file], sample[_FLOAT_FILES.get(self.file, self.file)])
        return self.fp32_tolerance(sample) if self.precision == "fp32" else FP16_TOLERANCE

    def fp32_tolerance(self, sample: Sample) -> float:
        return max(rounding_tolerance(float(sample.get(rounding_key(self.file), 0))), self.least_tolerance)

    def fitted_to(self, manifest: Manifest) -> Self:
        return self

    def model_files(self, find: FileFinder, programs: Programs, steps: int) -> dict[str, Path]:
        """By their names on the device."""
        return {self.file: find(self.file)}

    @abstractmethod
    def command(
        self, programs: Programs, threads: int, delegate_options: Mapping[str, str], steps: int = 0
    ) -> list[str]: ...
