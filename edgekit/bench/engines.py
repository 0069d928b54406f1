"""The engines that a bundle is measured in."""

from dataclasses import dataclass
from typing import Literal

from edgekit.bundle import folder as files
from edgekit.bundle.tolerance import FP16_TOLERANCE, FP32_TOLERANCE, WINOGRAD_TOLERANCE
from edgekit.devices.device import Programs


@dataclass(frozen=True)
class EngineSpec:
    name: str
    runtime: Literal["litert", "mnn"]
    file: str
    precision: Literal["fp32", "fp16"] = "fp32"
    uses_delegate: bool = False

    @property
    def model_on_device(self) -> str:
        return self.file.replace(".onnx", ".mnn")

    @property
    def tolerance(self) -> float:
        if self.precision == "fp16":
            return FP16_TOLERANCE
        return WINOGRAD_TOLERANCE if self.runtime == "mnn" else FP32_TOLERANCE

    def command(self, programs: Programs, threads: int, isa: str) -> list[str]:
        program = programs.mnn if self.runtime == "mnn" else programs.litert
        delegate = [programs.delegate, f"isa={isa}"] if self.uses_delegate else []
        return [*program, self.model_on_device, str(threads), self.precision, *delegate]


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
]
