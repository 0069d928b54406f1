"""System tools that some tests need."""

import shutil
from pathlib import Path

import pytest

UNPACKED = Path(__file__).parents[2] / ".tools"
SDK = UNPACKED / "usr/lib/android-sdk"


def require(*programs, unpacked=False):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(missing)}; .ci/run lists the packages")
    if unpacked and not UNPACKED.exists():
        pytest.skip("needs what .ci/android-tools unpacks")


def require_app_tools():
    require("aapt2", "apksigner", "javac", "zipalign", unpacked=True)
