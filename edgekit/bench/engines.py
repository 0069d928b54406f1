"""The engines that a bundle is measured in."""

from dataclasses import dataclass
from typing import Literal

from edgekit.bench.mnn_files import mnn_file
from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle
from edgekit.devices.device import Device
from edgekit.devices.engine import Engine


@dataclass(frozen=True)
class EngineSpec:
    name: str
    runtime: Literal["litert", "mnn"]
    file: str
    uses_delegate: bool = False

    @property
    def timer(self) -> str:
        return "runner" if self.runtime == "litert" else "python"

    def start(self, bundle: Bundle, device: Device, threads: int, isa: str) -> Engine:
        path = bundle.file(self.file)
        if self.runtime == "mnn":
            return device.start_mnn(mnn_file(path, sparse=self.file == files.MODEL_ONNX), threads)
        return device.start_litert(path, threads, {"isa": isa} if self.uses_delegate else None)


OURS = EngineSpec("edgekit", "litert", files.MODEL_TFLITE, uses_delegate=True)
MAIN_BASELINE = EngineSpec("litert-dense", "litert", files.DENSE_TFLITE)
ENGINES = [
    OURS,
    MAIN_BASELINE,
    EngineSpec("litert-sparse", "litert", files.MODEL_TFLITE),
    EngineSpec("mnn-dense", "mnn", files.DENSE_ONNX),
    EngineSpec("mnn-sparse", "mnn", files.MODEL_ONNX),
]
