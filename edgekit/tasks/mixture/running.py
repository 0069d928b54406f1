"""A mixture's file in the stock runtime: its operating points, and its stages with their early exits."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgekit.bundle.graph import CONFIDENCE, IMAGE, SCORES
from edgekit.bundle.litert import LiteModel, open_interpreter
from edgekit.bundle.manifest import InputSpec
from edgekit.core.progress import track
from edgekit.data.folders import Sample
from edgekit.data.images import load_input
from edgekit.data.masks import Masks
from edgekit.tasks.scores import Scores
from edgekit.tasks.tallies import Tallies, scores_from, tally

# No confidence reaches it.
NEVER = 2.0

Array = NDArray[np.float32]


class Outcome(NamedTuple):
    """`exit` counts the signatures that ran."""

    scores: Array
    exit: int


class Signatures:
    def __init__(self, path: Path) -> None:
        interpreter = open_interpreter(path)
        self._signatures = {
            name: (interpreter.get_signature_runner(name), ends["inputs"])
            for name, ends in interpreter.get_signature_list().items()
        }

    def run(self, names: Sequence[str], image: Array, threshold: float = NEVER) -> Outcome:
        """In turn, until one is confident. runtime/bench/runner/chain.c does the same."""
        tensors, count = {IMAGE: image}, 0
        for name in names:
            runner, inputs = self._signatures[name]
            tensors |= runner(**{key: tensors[key] for key in inputs})
            count += 1
            if CONFIDENCE in tensors and tensors[CONFIDENCE].item() >= threshold:
                break
        return Outcome(tensors[SCORES], count)

    def scorer(self, names: Sequence[str], threshold: float = NEVER) -> Callable[[Array], Array]:
        return lambda image: self.run(names, image, threshold).scores


def labels_at(scores: Array, size: tuple[int, ...]) -> NDArray[Any]:
    """One image's label, or with a height and a width its mask."""
    labels = scores[0].argmax(-1)
    if not size:
        return np.asarray(labels)
    return np.asarray(Image.fromarray(labels.astype(np.uint8)).resize((size[1], size[0]), Image.Resampling.NEAREST))


def tally_models(
    models: Mapping[str, Callable[[Array], Array]], samples: Sequence[Sample], masks: Masks | None, spec: InputSpec
) -> dict[str, Tallies]:
    """Masks are compared at the size at which they are stored."""
    found = defaultdict(list)
    for sample in track(samples, "scoring the exported files"):
        image, truth = load_input(sample.path, spec)[None], masks.read(sample) if masks else np.array(sample.label)
        for name, model in models.items():
            scores = model(image)
            found[name].append(
                tally(labels_at(scores, truth.shape), truth, scores.shape[-1], masks.ignored if masks else None)
            )
    return {name: np.stack(tallies) for name, tallies in found.items()}


def score_masks(paths: Mapping[str, Path], samples: Sequence[Sample], masks: Masks, spec: InputSpec) -> Scores:
    models = {key: LiteModel(path) for key, path in paths.items()}
    return scores_from("miou", tally_models(models, samples, masks, spec))
