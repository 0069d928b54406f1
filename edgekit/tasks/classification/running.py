"""Labels for photos."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from scipy.special import softmax

from edgekit.bundle.litert import Array, LiteModel
from edgekit.bundle.manifest import Manifest
from edgekit.data.images import load_input
from edgekit.tasks.predictions import Prediction, Predictor, ranked

# Gives an image's scores, and what a prediction says of their source.
Scorer = Callable[[Array], tuple[Array, dict[str, Any]]]


def plain_scorer(path: Path) -> Scorer:
    model = LiteModel(path)
    return lambda image: (model(image), {})


def labeller(manifest: Manifest, scorer: Scorer, top: int) -> Predictor:
    spec = manifest.image

    def label(file: str | Path) -> Prediction:
        scores, source = scorer(load_input(Path(file), spec)[None])
        return ranked(file, manifest.labels, softmax(scores[0]), top, **source)

    return label
