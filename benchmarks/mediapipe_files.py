"""Google's MediaPipe models, which come in its wheel."""

import subprocess
import sys
import zipfile
from pathlib import Path

VERSION = "0.10.14"
# The models are the same in every wheel, and naming one lets any Python fetch it.
_WHEEL = ["--only-binary", ":all:", "--platform", "manylinux2014_x86_64", "--python-version", "3.11"]


def mediapipe_file(name: str, folder: Path) -> Path:
    """Fetched once, and then kept in `folder`. Nothing is installed."""
    path, wheels = folder / "mediapipe" / name, f"mediapipe-{VERSION}-*.whl"
    if not path.exists():
        if not any(folder.glob(wheels)):
            download = ["pip", "download", "--quiet", "--no-deps", *_WHEEL, "--dest", str(folder)]
            subprocess.run([sys.executable, "-m", *download, f"mediapipe=={VERSION}"], check=True)
        with zipfile.ZipFile(next(folder.glob(wheels))) as wheel:
            content = wheel.read(next(member for member in wheel.namelist() if member.endswith(f"/{name}")))
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    return path
