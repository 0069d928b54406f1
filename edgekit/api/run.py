from collections.abc import Sequence
from pathlib import Path

from edgekit.bundle.consistency import open_checked_bundle
from edgekit.bundle.folder import MODEL_INT8, MODEL_TFLITE
from edgekit.core.errors import EdgekitError, enough_memory
from edgekit.core.settings import given_arguments, given_path
from edgekit.core.user_code import UserFunction
from edgekit.tasks.predictions import Box, Guess, IncompleteRunError, Prediction, Predictor, RunOptions
from edgekit.tasks.table import task_of

__all__ = ["Box", "Guess", "IncompleteRunError", "Prediction", "run"]


@enough_memory()
def run(
    bundle: str | Path,
    files: Sequence[str | Path] | str | Path,
    *,
    top: int = 1,
    int8: bool = False,
    beam: int | None = None,
    point: str | None = None,
    output: str | Path | None = None,
    decode: UserFunction | None = None,
) -> list[Prediction]:
    """Run a bundle's compressed TFLite file on images, for labels, boxes, masks, captions or larger pictures.

    Each prediction lists its `top` likeliest labels. `beam` narrows a captioner's search, and 1 is greedy.
    A mixture stops at its first confident exit where that pays, or runs the operating point `point`.
    Masks and pictures go in the folder `output`.
    A Puppet-CNN takes each image's own level, or the level `point`.
    If some files fail, the others still run, and `IncompleteRunError` carries their predictions.
    """
    opened, paths = (
        open_checked_bundle(given_path(bundle, "bundle")),
        [files] if isinstance(files, str | Path) else list(files),
    )
    file = opened.file(MODEL_INT8 if int8 else MODEL_TFLITE)
    options = RunOptions(file, [*map(Path, paths)], top, beam, point, output)
    task = task_of(opened.manifest).with_hints(given_arguments(decode=decode))
    return _for_each(paths, task.predictor(opened, options))


def _for_each(files: Sequence[str | Path], predict: Predictor) -> list[Prediction]:
    predictions, failures = [], {}
    for file in files:
        try:
            given_path(file, "an image's name")
            predictions.append(predict(file))
        except EdgekitError as error:
            failures[str(file)] = str(error)
    if not failures:
        return predictions
    heading = f"{len(files) - len(predictions)} of {len(files)} files gave no result: " * (len(files) > 1)
    incomplete = IncompleteRunError(heading + "; ".join(failures.values()))
    incomplete.predictions, incomplete.failures = predictions, failures
    raise incomplete
