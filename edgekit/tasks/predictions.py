"""What `run` takes and gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgekit.bundle.folder import Bundle
from edgekit.bundle.litert import Array
from edgekit.core.errors import EdgekitError
from edgekit.core.records import Record
from edgekit.core.settings import DEFAULT_MASK_FOLDER, DEFAULT_PICTURE_FOLDER, given_path
from edgekit.deployment.bench.model_under_test import no_points


class Guess(Record):
    label: str
    probability: float


class Box(Guess):
    """`corners` are left, top, right and bottom, in the photo's pixels."""

    corners: tuple[float, float, float, float]


class Prediction(Record):
    """A captioner's `label` is its `caption`. With a `mask`, a probability is a class's share of its pixels.

    A detector's `label` is that of its surest box. It is empty if there is none, and for an upscaler.
    """

    file: str
    label: str
    probability: float
    top: list[Guess]
    caption: str | None = None
    mask: str | None = None
    boxes: list[Box] | None = None
    picture: str | None = None
    exit: int | None = None  # where a mixture stopped
    level: int | None = None  # a Puppet-CNN's
    complexity: float | None = None


class IncompleteRunError(EdgekitError):
    """Some files gave no result. `failures` has the reason for each of them, and `predictions` the others' results."""

    predictions: list[Prediction]
    failures: dict[str, str]


Predictor = Callable[[str | Path], Prediction]


@dataclass(frozen=True)
class RunOptions:
    """`file` is the model, and `photos` are all that it will be given."""

    file: Path
    photos: Sequence[Path]
    top: int
    beam: int | None
    point: str | None
    output: str | Path | None

    @property
    def mask_folder(self) -> Path:
        return given_path(DEFAULT_MASK_FOLDER if self.output is None else self.output, "output")

    @property
    def picture_folder(self) -> Path:
        return given_path(DEFAULT_PICTURE_FOLDER if self.output is None else self.output, "output")

    def refuse_others(self, bundle: Bundle, *taken: str) -> None:
        refusals = {
            "point": no_points(bundle),
            "output": EdgekitError("--output is for masks and pictures, and this bundle does not segment or draw"),
            "beam": EdgekitError("--beam is for captioners, and this bundle holds none"),
        }
        for name, refusal in refusals.items():
            if name not in taken and getattr(self, name) is not None:
                raise refusal


def ranked(file: str | Path, labels: Sequence[str], probabilities: Array, top: int, **more: Any) -> Prediction:
    guesses = [Guess(label=labels[i], probability=probabilities[i]) for i in (-probabilities).argsort(stable=True)]
    return Prediction(file=str(file), top=guesses[:top], **more, **guesses[0].model_dump())
