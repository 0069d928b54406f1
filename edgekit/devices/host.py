"""The machine that edgekit itself runs on."""

import os
import platform
import re
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from edgekit.devices.engine import Engine
from edgekit.errors import explained
from edgekit.report.schema import DeviceRecord
from edgekit.runtime import delegate_path, runner_path


class Host:
    def describe(self) -> DeviceRecord:
        model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(encoding="utf-8"), re.MULTILINE)
        return DeviceRecord(
            name="host",
            emulated=False,
            cpu=model[1] if model else platform.machine(),
            abi=platform.machine(),
            cores=len(os.sched_getaffinity(0)),
        )

    def start_litert(self, tflite: Path, threads: int, delegate_options: Mapping[str, str] | None) -> Engine:
        command: list[str | Path] = [runner_path(), litert_library(), tflite, str(threads)]
        if delegate_options is not None:
            command += [delegate_path(), *(f"{key}={value}" for key, value in delegate_options.items())]
        return Engine(command)

    def start_mnn(self, model: Path, threads: int) -> Engine:
        # -P keeps the user's own files, in the current folder, from standing in for modules.
        return Engine([sys.executable, "-P", "-m", "edgekit.devices.mnn_engine", model, str(threads)])


def litert_library() -> Path:
    """Of Google's wheels, only this one has a library that exports LiteRT's `TfLite*` C interface."""
    with explained("LiteRT's C library is missing; reinstall edgekit"):
        return Path(str(metadata.distribution("litert-lm-api").locate_file("litert_lm/liblitert-lm.so")))
