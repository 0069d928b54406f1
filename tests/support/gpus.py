"""The software drivers that stand in for a GPU."""

import re
from pathlib import Path

import pytest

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


def require_pocl():
    if not POCL.exists():
        pytest.skip("needs PoCL; .ci/run lists the packages")
