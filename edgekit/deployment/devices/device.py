"""What measuring needs from a device."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from edgekit.deployment.devices.hardware import Hardware
from edgekit.deployment.report.schema import DeviceRecord


@dataclass(frozen=True)
class Programs:
    """The words that start each runtime, to be followed by a model, a thread count and a precision."""

    litert: list[str]
    delegate: str
    mnn: list[str]
    why_no_mnn: str | None = None
    program_cache: str = "."  # for the GPU's compiled programs
    on_little_cores: bool = False

    @property
    def litert_gpu(self) -> list[str]:
        *runner, _, library = self.litert
        return [*runner, "litert-gpu", library]

    def litert_command(
        self,
        model: str,
        threads: int,
        precision: str,
        options: Mapping[str, str] | None,
        steps: int = 0,
        level: str | None = None,
    ) -> list[str]:
        """With `options`, edgekit's delegate goes before XNNPACK.

        With `steps` the model is a captioner, and with a `level`, which may be `auto`, a Puppet-CNN.
        """
        delegate = [] if options is None else [self.delegate, *(f"{key}={value}" for key, value in options.items())]
        kind = [f"steps={steps}"] if steps else [f"level={level}"] if level else []
        return [*self.litert, model, str(threads), precision, *kind, *delegate]


class Device(Protocol):
    record: DeviceRecord

    def read_hardware(self) -> Hardware:
        """As it is just now."""

    def install(self) -> Programs: ...

    def run_plan(self, name: str, files: Mapping[str, Path]) -> Generator[str]:
        """Puts a bundle's files, among them its plan, in one folder, and yields the scheduler's records."""

    def keep(self, name: str, files: Mapping[str, Path]) -> None:
        """Adds what the device needs to show results by itself, if it can."""
