"""MNN's official Android release, downloaded on first use."""

import shutil
import urllib.request
import zipfile
from pathlib import Path

import platformdirs

from edgekit.bundle.folder import sha256
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.locks import exclusive
from edgekit.core.progress import say
from edgekit.core.scratch import whole_file

# The version of the wheel that converts the models. docs/phone.md says where the hash is from.
_NAME = "mnn_3.6.1_android_armv7_armv8_cpu_opencl_vulkan"
URL = f"https://github.com/alibaba/MNN/releases/download/3.6.1/{_NAME}.zip"
SHA256 = "46dc7e86d45b8d4e957db81d2603e0b7f6c9ce9b84092ffdcee1b843cbfc9d71"
ABI = "arm64-v8a"
MNN, MNN_COMPANION = "libMNN.so", "libc++_shared.so"
_SILENT_SECONDS = 15


def cached_mnn(abi: str) -> Path:
    """The folder with its libraries."""
    if abi != ABI:
        raise EdgekitError(f"MNN's Android release has no {abi} library: name a folder with your own with --mnn-lib")
    folder = platformdirs.user_cache_path("edgekit") / _NAME
    archive = folder.with_name(f"{_NAME}.zip")
    with (
        exclusive(folder, wait=True),
        explained(f"unzip {URL} and name its folder with --mnn-lib. Downloading it failed"),
    ):
        if not archive.exists() or sha256(archive) != SHA256:
            say("downloading MNN for Android")
            _download(archive)
        with zipfile.ZipFile(archive) as release:
            for name in (MNN, MNN_COMPANION):
                content = release.read(f"{_NAME}/{ABI}/{name}")
                if not (folder / name).exists() or (folder / name).read_bytes() != content:
                    with whole_file(folder / name) as draft:
                        draft.write_bytes(content)
    return folder


def _download(destination: Path) -> None:
    with whole_file(destination) as draft:
        with urllib.request.urlopen(URL, timeout=_SILENT_SECONDS) as response, draft.open("wb") as file:
            shutil.copyfileobj(response, file)
        if sha256(draft) != SHA256:
            raise OSError("the file's SHA-256 is not the pinned one")
