from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from edgekit.bundle.consistency import open_checked_bundle
from edgekit.bundle.folder import MODEL_INT8, MODEL_TFLITE, Bundle
from edgekit.bundle.graph import stage_names
from edgekit.bundle.manifest import Point, PuppetRecord
from edgekit.bundle.points import find_level, find_point
from edgekit.core.errors import EdgekitError, enough_memory
from edgekit.core.settings import DEFAULT_MASK_FOLDER, given_path
from edgekit.data.images import load_input, read_image
from edgekit.inference.captioning import open_captioner, to_text
from edgekit.inference.litert import LiteModel
from edgekit.inference.painting import MaskWriter
from edgekit.inference.points import NEVER, Array, Signatures, labels_at
from edgekit.inference.predictions import Guess, IncompleteRunError, Prediction
from edgekit.inference.puppet import PuppetModel

__all__ = ["Guess", "IncompleteRunError", "Prediction", "run"]

# Gives an image's scores, and what a prediction says of their source.
_Model = Callable[[Array], tuple[Array, dict[str, Any]]]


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
) -> list[Prediction]:
    """Label, segment or caption images with a bundle's compressed TFLite file.

    Each prediction lists its `top` likeliest labels. `beam` narrows a captioner's search, and 1 is greedy.
    A mixture stops at its first confident exit, or runs the operating point `point`. Masks go in the folder `output`.
    A Puppet-CNN takes each image's own level, or the level `point`.
    If some files fail, the others still run, and `IncompleteRunError` carries their predictions.
    """
    opened, paths = (
        open_checked_bundle(given_path(bundle, "bundle")),
        [files] if isinstance(files, str | Path) else list(files),
    )
    file = opened.file(MODEL_INT8 if int8 else MODEL_TFLITE)
    # A bundle that takes no images is refused once, and not for each file.
    _ = opened.manifest.image
    chosen = None if point is None or opened.manifest.puppet else find_point(opened, point)
    if output is not None and not opened.manifest.segmentation:
        raise EdgekitError("--output is for masks, and this bundle does not segment")
    if captioning := opened.manifest.captioning:
        if top != 1:
            raise EdgekitError("a captioner gives one caption for each image, so --top does not apply")
        if beam is not None and not 1 <= beam <= captioning.beam:
            raise EdgekitError(f"beam is {beam}: this bundle was exported for 1 to {captioning.beam}")
        return _for_each(paths, _captioner(opened, file, beam))
    if beam is not None:
        raise EdgekitError("--beam is for captioners, and this bundle holds none")
    puppet = opened.manifest.puppet
    model = _open_puppet(puppet, file, point) if puppet else _open_model(opened, file, chosen)
    if opened.manifest.segmentation:
        folder = given_path(DEFAULT_MASK_FOLDER if output is None else output, "output")
        return _for_each(paths, partial(_mask, opened, model, top, MaskWriter(folder, map(Path, paths))))
    return _for_each(paths, partial(_label, opened, model, top))


def _for_each(files: Sequence[str | Path], predict: Callable[[str | Path], Prediction]) -> list[Prediction]:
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


def _open_model(opened: Bundle, tflite: Path, point: Point | None) -> _Model:
    if (mixture := opened.manifest.mixture) is None:
        plain = LiteModel(tflite)
        return lambda image: (plain(image), {})
    signatures = Signatures(tflite)
    names, threshold = ([point.id], NEVER) if point else (stage_names(mixture.depth), mixture.early_exit.threshold)

    def with_exit(image: Array) -> tuple[Array, dict[str, Any]]:
        outcome = signatures.run(names, image, threshold)
        return outcome.scores, {"exit": point.exit if point else outcome.exit}

    return with_exit


def _open_puppet(puppet: PuppetRecord, tflite: Path, level: str | None) -> _Model:
    forced, model = None if level is None else find_level(puppet, level).id, PuppetModel(tflite)

    def with_level(image: Array) -> tuple[Array, dict[str, Any]]:
        complexity, own = model.judge(image)
        return model.at(forced or own)(image), {"level": forced or own, "complexity": complexity}

    return with_level


def _captioner(opened: Bundle, tflite: Path, beam: int | None) -> Callable[[str | Path], Prediction]:
    model = open_captioner(tflite)

    def caption(file: str | Path) -> Prediction:
        decoded = model.caption(load_input(Path(file), opened.manifest.image)[None], beam)
        guess = Guess(label=to_text(decoded.words, opened.manifest.labels), probability=decoded.probability)
        return Prediction(file=str(file), top=[guess], caption=guess.label, **guess.model_dump())

    return caption


def _label(opened: Bundle, model: _Model, top: int, file: str | Path) -> Prediction:
    scores, source = model(load_input(Path(file), opened.manifest.image)[None])
    return _ranked(opened, file, softmax(scores[0]), top, source)


def _mask(opened: Bundle, model: _Model, top: int, writer: MaskWriter, file: str | Path) -> Prediction:
    photo = Path(file)
    scores, source = model(load_input(photo, opened.manifest.image)[None])
    labels = labels_at(scores, read_image(photo).size[::-1])
    shares = (np.bincount(labels.ravel()) / labels.size).astype(np.float32)
    return _ranked(opened, photo, shares, top, source).model_copy(update={"mask": str(writer.write(labels, photo))})


def _ranked(opened: Bundle, file: str | Path, probabilities: Array, top: int, source: dict[str, Any]) -> Prediction:
    labels = opened.manifest.labels
    guesses = [Guess(label=labels[i], probability=probabilities[i]) for i in (-probabilities).argsort(stable=True)]
    return Prediction(file=str(file), top=guesses[:top], **source, **guesses[0].model_dump())
