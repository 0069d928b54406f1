"""Loads any model that can be trained. A TFLite file is first tried in a process of its own."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edgekit.bundle.folder import DENSE_TFLITE, SAMPLE
from edgekit.bundle.samples import inputs_of
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.quiet import quiet
from edgekit.core.scratch import scratch_folder
from edgekit.export.foreign import Conversion
from edgekit.export.importing import import_tflite
from edgekit.models.loading import LoadedModel, as_loaded, check_model_file, load_model
from edgekit.models.tflite.reader import read_tflite


def load_source(
    source: str, weights: Path | None, trust_pickle: bool, size: tuple[int, int] | None, keep_layout: bool = False
) -> LoadedModel:
    if (path := Path(source).expanduser()).suffix.lower() != ".tflite":
        return load_model(source, weights, trust_pickle, size, keep_layout)
    check_tflite_file(path, weights)
    with scratch_folder() as scratch:
        import_tflite(scratch, path, Conversion(str(path), size, is_as_it_is=True, is_baseline=False))
        with explained(f"cannot train {path}"), quiet(), np.load(scratch / SAMPLE) as arrays:
            sample = inputs_of(arrays)
            module, example = read_tflite((scratch / DENSE_TFLITE).read_bytes(), sample)
    loaded = as_loaded(path, module, example, size)
    # As in `export`.
    plain = {"mean": (0.0,) * loaded.spec.channels, "std": (1.0,) * loaded.spec.channels}
    return replace(loaded, spec=loaded.spec.model_copy(update=plain))


def check_tflite_file(path: Path, weights: Path | None) -> None:
    if weights:
        raise EdgekitError(f"--weights is for PyTorch models, and {path} has its own")
    check_model_file(path)
