from collections.abc import Sequence
from pathlib import Path

from scipy.special import softmax

from edgekit.bundle.folder import MODEL_INT8, MODEL_TFLITE, Bundle, open_bundle
from edgekit.bundle.manifest import Record
from edgekit.data.images import load_input
from edgekit.errors import EdgekitError
from edgekit.inference.captioning import open_captioner, to_text
from edgekit.inference.litert import LiteModel


class Guess(Record):
    label: str
    probability: float


class Prediction(Record):
    """A captioner's `label` is its `caption`."""

    file: str
    label: str
    probability: float
    top: list[Guess]
    caption: str | None = None


def run(
    bundle: str | Path,
    files: Sequence[str | Path] | str | Path,
    *,
    top: int = 1,
    int8: bool = False,
    beam: int | None = None,
) -> list[Prediction]:
    """Label or caption images with a bundle's compressed TFLite file.

    Each prediction lists its `top` likeliest labels. `beam` narrows a captioner's search, and 1 is greedy.
    """
    opened, paths = open_bundle(Path(bundle)), [files] if isinstance(files, str | Path) else files
    file = opened.file(MODEL_INT8 if int8 else MODEL_TFLITE)
    if captioning := opened.manifest.captioning:
        if top != 1:
            raise EdgekitError("a captioner gives one caption for each image, so --top does not apply")
        if beam is not None and not 1 <= beam <= captioning.beam:
            raise EdgekitError(f"beam is {beam}: this bundle was exported for 1 to {captioning.beam}")
        return _captions(opened, file, paths, beam)
    if beam is not None:
        raise EdgekitError("--beam is for captioners, and this bundle holds a classifier")
    return _labels(opened, file, paths, top)


def _captions(opened: Bundle, tflite: Path, files: Sequence[str | Path], beam: int | None) -> list[Prediction]:
    model, predictions = open_captioner(tflite), []
    for file in files:
        decoded = model.caption(load_input(Path(file), opened.manifest.input)[None], beam)
        guess = Guess(label=to_text(decoded.words, opened.manifest.labels), probability=decoded.probability)
        predictions.append(Prediction(file=str(file), top=[guess], caption=guess.label, **guess.model_dump()))
    return predictions


def _labels(opened: Bundle, tflite: Path, files: Sequence[str | Path], top: int) -> list[Prediction]:
    model, labels, predictions = LiteModel(tflite), opened.manifest.labels, []
    for file in files:
        probabilities = softmax(model(load_input(Path(file), opened.manifest.input)[None])[0])
        guesses = [Guess(label=labels[i], probability=probabilities[i]) for i in (-probabilities).argsort(stable=True)]
        predictions.append(Prediction(file=str(file), top=guesses[:top], **guesses[0].model_dump()))
    return predictions
