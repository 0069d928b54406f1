"""What `deploy` and `tune` measure."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgekit.bundle.consistency import open_checked_bundle
from edgekit.bundle.folder import Bundle, publish
from edgekit.core.errors import EdgekitError
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import is_tensorflow_model, names_a_model
from edgekit.export.foreign import Conversion
from edgekit.export.importing import import_tflite


@contextmanager
def open_measured(source: Path) -> Iterator[Bundle]:
    """A bundle, or a TFLite file as a temporary one of the file's name."""
    if (not source.is_dir() and names_a_model(str(source))) or is_tensorflow_model(source):
        raise EdgekitError(f"{source} is neither a bundle nor a TFLite file; 'edgekit export' makes a bundle of it")
    if not source.is_file():
        yield open_checked_bundle(source)
        return
    with scratch_folder() as scratch:
        staged, folder = scratch / "staged", scratch / "bundle" / source.name
        for made in (staged, folder.parent):
            made.mkdir()
        yield publish(staged, import_tflite(staged, source, Conversion(str(source), is_as_it_is=True)), folder)
