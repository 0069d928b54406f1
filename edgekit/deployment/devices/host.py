"""The machine that edgekit itself runs on."""

import dataclasses
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Generator, Mapping
from importlib import metadata
from pathlib import Path

import platformdirs

from edgekit.core.errors import explained
from edgekit.core.scratch import scratch_folder
from edgekit.deployment.devices import hardware
from edgekit.deployment.devices.device import Programs
from edgekit.deployment.devices.process import EngineProcess
from edgekit.deployment.report.schema import DeviceRecord, DeviceState
from edgekit.runtime import RUNNER, built, delegate_path


class Host:
    def __init__(self) -> None:
        self._runner = str(built("host") / RUNNER)
        found = self.read_hardware()
        self.record = DeviceRecord(
            name="host",
            emulated=False,
            cpu=found.cpu_name or platform.machine(),
            abi=platform.machine(),
            cores=len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1,
            core_tiers=found.tiers(),
        )

    def read_hardware(self) -> hardware.Hardware:
        if sys.platform != "linux":
            return hardware.Hardware({}, sys.platform == "darwin", platform.processor() or None, DeviceState())
        found = hardware.parse_hardware(
            subprocess.check_output(["/bin/sh", "-c", hardware.SCRIPT], text=True, errors="replace")
        )
        allowed = os.sched_getaffinity(0)
        return dataclasses.replace(
            found, speeds={core: speed for core, speed in found.speeds.items() if core in allowed}
        )

    def install(self) -> Programs:
        return Programs(
            litert=[self._runner, "litert", str(litert_library())],
            delegate=delegate_path(),
            mnn=[sys.executable, "-m", "edgekit.deployment.devices.mnn_engine"],
            why_no_mnn=None if sys.platform == "linux" else "on a computer, MNN is measured only under Linux",
            program_cache=str(platformdirs.user_cache_path("edgekit") / "opencl"),
        )

    def run_plan(self, name: str, files: Mapping[str, Path]) -> Generator[str]:
        with scratch_folder() as folder:
            for file_name, path in files.items():
                # Windows lets only administrators make links.
                (shutil.copyfile if sys.platform == "win32" else os.symlink)(path.resolve(), folder / file_name)
            command: list[str | Path] = [self._runner, "conduct", folder, folder]
            with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", errors="replace") as scheduler:
                try:
                    yield from scheduler.stdout or ()
                finally:
                    scheduler.kill()

    def keep(self, name: str, files: Mapping[str, Path]) -> None:
        """The host shows results in the terminal."""

    def start_litert(
        self,
        tflite: Path,
        threads: int,
        delegate_options: Mapping[str, str] | None,
        steps: int = 0,
        level: str | None = None,
    ) -> EngineProcess:
        """One engine to question directly. With `delegate_options`, edgekit's delegate goes before XNNPACK."""
        return EngineProcess(
            self.install().litert_command(str(tflite), threads, "fp32", delegate_options, steps, level)
        )


def litert_library() -> Path:
    """Of Google's wheels, only this one has a library that exports LiteRT's `TfLite*` C interface."""
    name = {"darwin": "liblitert-lm.dylib", "win32": "litert-lm.dll"}.get(sys.platform, "liblitert-lm.so")
    with explained("LiteRT's C library is missing; reinstall edgekit"):
        return Path(str(metadata.distribution("litert-lm-api").locate_file(f"litert_lm/{name}")))
