from collections.abc import Sequence
from pathlib import Path

from scipy.special import softmax

from edgekit.bundle.folder import MODEL_INT8, MODEL_TFLITE, open_bundle
from edgekit.bundle.manifest import Record
from edgekit.data.images import load_input
from edgekit.inference.litert import LiteModel


class Guess(Record):
    label: str
    probability: float


class Prediction(Record):
    file: str
    label: str
    probability: float
    top: list[Guess]


def run(
    bundle: str | Path, files: Sequence[str | Path] | str | Path, *, top: int = 1, int8: bool = False
) -> list[Prediction]:
    """Label images with a bundle's compressed TFLite file. Each prediction lists its `top` likeliest labels."""
    opened = open_bundle(Path(bundle))
    model, labels = LiteModel(opened.file(MODEL_INT8 if int8 else MODEL_TFLITE)), opened.manifest.labels
    predictions = []
    for file in [files] if isinstance(files, str | Path) else files:
        probabilities = softmax(model(load_input(Path(file), opened.manifest.input)[None])[0])
        guesses = [Guess(label=labels[i], probability=probabilities[i]) for i in (-probabilities).argsort(stable=True)]
        predictions.append(Prediction(file=str(file), top=guesses[:top], **guesses[0].model_dump()))
    return predictions
