"""MNN, on files that are converted for it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from edgekit.bundle import folder as files
from edgekit.bundle.manifest import Manifest
from edgekit.bundle.tolerance import WINOGRAD_TOLERANCE
from edgekit.core.errors import EdgekitError
from edgekit.deployment.devices.device import Programs
from edgekit.deployment.engines.base import Engine, FileFinder
from edgekit.deployment.engines.mnn_files import mnn_file


@dataclass(frozen=True)
class Mnn(Engine):
    # The inputs and outputs, as in runtime/bench/runner/main.c, unless there is one of each.
    ports: tuple[str, ...] = ()

    is_litert = False
    least_tolerance = WINOGRAD_TOLERANCE

    @property
    def model_on_device(self) -> str:
        return f"{self.file.partition('.')[0]}.mnn"

    def fitted_to(self, manifest: Manifest) -> Self:
        """A bundle that came from TFLite has no ONNX files, and MNN converts those that it has."""
        if (tensors := manifest.tensors) is None:
            return self
        inputs = [
            f"{of.dtype}:{math.prod(of.shape)}" + ":image" * (len(of.shape) == 4 and of.dtype == "float32")
            for of in tensors.inputs
        ]
        file = self.file if self.file in manifest.files else self.file.replace(".onnx", ".tflite")
        return replace(self, file=file, ports=(",".join(inputs), str(len(tensors.outputs))))

    def model_files(self, find: FileFinder, programs: Programs, steps: int) -> dict[str, Path]:
        if programs.why_no_mnn:
            raise EdgekitError(programs.why_no_mnn)
        sparse = self.file.startswith("model.")
        # MNN finds the zeros itself, and cannot read TFLite's sparse encoding.
        source = files.DENSE_TFLITE if self.file.endswith(".tflite") else self.file
        models = {self.model_on_device: mnn_file(find(source), sparse, is_numbered=bool(self.ports))}
        if steps:
            models[files.step_file(self.model_on_device)] = mnn_file(find(files.step_file(self.file)), sparse)
        return models

    def command(
        self, programs: Programs, threads: int, delegate_options: Mapping[str, str], steps: int = 0
    ) -> list[str]:
        decoding = [f"steps={steps}", files.step_file(self.model_on_device)] if steps else []
        cores = ["cores=little"] if programs.on_little_cores else []
        return [*programs.mnn, self.model_on_device, str(threads), self.float_precision, *cores, *decoding, *self.ports]
