"""Writes an edited TFLite model."""

import io
import zipfile
from pathlib import Path
from typing import Any

from ai_edge_litert.tools import flatbuffer_utils


def save_edited(model: Any, path: Path, earlier: bytes) -> None:
    """The `earlier` file may end in a zip archive with the labels that its metadata names, which apps need."""
    path.write_bytes(flatbuffer_utils.convert_object_to_bytearray(model))
    if zipfile.is_zipfile(stream := io.BytesIO(earlier)):
        # An archive counts its offsets from the start of the whole file, so its bytes cannot just be copied.
        with zipfile.ZipFile(stream) as old, zipfile.ZipFile(path, "a") as new:
            for entry in old.infolist():
                new.writestr(entry, old.read(entry))
