"""The engines that a bundle is measured in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle
from edgekit.bundle.tolerance import (
    FP16_TOLERANCE,
    FP32_TOLERANCE,
    GENERATED_TOLERANCE,
    WINOGRAD_TOLERANCE,
    int8_tolerance,
)
from edgekit.devices.device import Programs

_FLOAT_FILES = {files.MODEL_INT8: files.MODEL_TFLITE, files.DENSE_INT8: files.DENSE_TFLITE}
_ISAS_WITH_FP16 = ("auto", "neon")


@dataclass(frozen=True)
class EngineSpec:
    name: str
    runtime: Literal["litert", "mnn"]
    file: str
    precision: Literal["fp32", "fp16", "int8"] = "fp32"
    uses_delegate: bool = False
    generates: bool = False

    @property
    def model_on_device(self) -> str:
        return self.file.replace(".onnx", ".mnn")

    def tolerance(self, sample: Mapping[str, NDArray[np.float32]]) -> float:
        if self.precision == "int8":
            return int8_tolerance(sample[self.file], sample[_FLOAT_FILES[self.file]])
        if self.precision == "fp16":
            return FP16_TOLERANCE
        if self.generates:
            return GENERATED_TOLERANCE
        return WINOGRAD_TOLERANCE if self.runtime == "mnn" else FP32_TOLERANCE

    def command(
        self, programs: Programs, threads: int, delegate_options: Mapping[str, str], steps: int = 0
    ) -> list[str]:
        # int8 goes by the file.
        floats = "fp16" if self.precision == "fp16" else "fp32"
        if self.runtime == "mnn":
            decoding = [f"steps={steps}", files.step_file(self.model_on_device)] if steps else []
            return [*programs.mnn, self.model_on_device, str(threads), floats, *decoding]
        options = {"precision": floats, **delegate_options} if self.uses_delegate else None
        return programs.litert_command(
            self.model_on_device, threads, floats, options, steps, "auto" if self.generates else None
        )


OURS = EngineSpec("edgekit", "litert", files.MODEL_TFLITE, uses_delegate=True)
MAIN_BASELINE = EngineSpec("litert-dense", "litert", files.DENSE_TFLITE)
ENGINES = [
    OURS,
    MAIN_BASELINE,
    EngineSpec("litert-fp16", "litert", files.DENSE_TFLITE, "fp16"),
    EngineSpec("litert-sparse", "litert", files.MODEL_TFLITE),
    EngineSpec("mnn-dense", "mnn", files.DENSE_ONNX),
    EngineSpec("mnn-fp16", "mnn", files.DENSE_ONNX, "fp16"),
    EngineSpec("mnn-sparse", "mnn", files.MODEL_ONNX),
    EngineSpec("edgekit-fp16", "litert", files.MODEL_TFLITE, "fp16", uses_delegate=True),
    EngineSpec("edgekit-int8", "litert", files.MODEL_INT8, "int8", uses_delegate=True),
    EngineSpec("litert-int8", "litert", files.DENSE_INT8, "int8"),
]


def engines_for(bundle: Bundle, has_fp16: bool, isa: str) -> list[EngineSpec]:
    """Those whose precision the bundle and the CPU have."""

    def applies(spec: EngineSpec) -> bool:
        if spec.precision == "fp16":
            return has_fp16 and (isa in _ISAS_WITH_FP16 or not spec.uses_delegate)
        return spec.precision == "fp32" or spec.file in bundle.manifest.files

    specs = [spec for spec in ENGINES if applies(spec)]
    if not bundle.manifest.puppet:
        return specs
    # Alone, a stock runtime would generate the kernels again for every image, which is no baseline.
    dense_files = (files.DENSE_TFLITE, files.DENSE_ONNX)
    return [
        replace(spec, generates=spec.uses_delegate) for spec in specs if spec.uses_delegate or spec.file in dense_files
    ]
