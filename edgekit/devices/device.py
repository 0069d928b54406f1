"""What measuring needs from a device."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from edgekit.devices.engine import Engine
from edgekit.report.schema import DeviceRecord


class Device(Protocol):
    def describe(self) -> DeviceRecord: ...

    def start_litert(self, tflite: Path, threads: int, delegate_options: Mapping[str, str] | None) -> Engine:
        """With `delegate_options`, edgekit's delegate goes before XNNPACK."""

    def start_mnn(self, model: Path, threads: int) -> Engine: ...
