"""The software drivers that stand in for a GPU."""

import platform
import re
from pathlib import Path

import pytest

from edgekit.runtime.toolchains import Linux

LAVAPIPE = Path("/usr/share/vulkan/icd.d/lvp_icd.json")
POCL = Path("/etc/OpenCL/vendors/pocl.icd")


def use_vulkan_driver(monkeypatch, manifest):
    """Hides every other driver from the processes that the test starts."""
    for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        monkeypatch.setenv(name, str(manifest))


def require_lavapipe(monkeypatch):
    # Mesa 25 is the first with Vulkan 1.4.
    if not LAVAPIPE.exists() or re.search(r'"api_version": "1\.[0-3]\.', LAVAPIPE.read_text()):
        pytest.skip("needs lavapipe from Mesa 25, which .ci/lavapipe installs")
    use_vulkan_driver(monkeypatch, LAVAPIPE)


def require_pocl(monkeypatch):
    if not POCL.exists():
        pytest.skip("needs PoCL; .ci/run lists the packages")
    monkeypatch.setenv("OCL_ICD_VENDORS", POCL.name)
    # Otherwise PoCL compiles a kernel again for each size of work-group.
    monkeypatch.setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")


def build_shim(folder):
    """An OpenCL library in front of PoCL, which opencl_shim.c describes."""
    source, library = Path(__file__).with_name("opencl_shim.c"), folder / "libshim.so"
    compiler = Linux(platform.machine())
    compiler.compile(source, folder / "shim.o", ["-O2", "-w", "-fPIC"])
    compiler.link([folder / "shim.o"], library)
    return library


def kernels_of(placement):
    """Of a model that must have run on the GPU as a whole."""
    assert "gpu_fallback" not in placement
    assert [step["source"] for step in placement["plan"]] == ["edgekit"]
    assert all(verdict["kernel"].endswith("/opencl") for verdict in placement["verdicts"])
    return {verdict["kernel"].removesuffix("/opencl") for verdict in placement["verdicts"]}
