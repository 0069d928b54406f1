"""Labels for photos."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.bundle.litert import Array, LiteModel
from edgekit.bundle.manifest import Manifest
from edgekit.data.images import load_input
from edgekit.tasks.predictions import Prediction, Predictor, ranked

# Gives an image's scores, and what a prediction says of their source.
Scorer = Callable[[Array], tuple[Array, dict[str, Any]]]


def plain_scorer(path: Path) -> Scorer:
    model = LiteModel(path)
    return lambda image: (model(image), {})


def _softmax(scores: Array) -> Array:
    """SciPy's would add a third to the light install."""
    return np.asarray(np.exp(scores - np.logaddexp.reduce(scores)))


def labeller(manifest: Manifest, scorer: Scorer, top: int) -> Predictor:
    spec = manifest.image

    def label(file: str | Path) -> Prediction:
        scores, source = scorer(load_input(Path(file), spec)[None])
        return ranked(file, manifest.labels, _softmax(scores[0]), top, **source)

    return label
