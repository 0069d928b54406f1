"""What a model's outputs mean, where the model takes one photo."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from edgekit.bundle.folder import Bundle
from edgekit.bundle.litert import Array
from edgekit.bundle.manifest import InputSpec
from edgekit.core.errors import EdgekitError
from edgekit.core.settings import DEFAULT_IGNORE_LABEL
from edgekit.data.images import load_input
from edgekit.tasks.classification.running import labeller, plain_scorer
from edgekit.tasks.generic.judges import Judge, same_labels
from edgekit.tasks.predictions import Predictor, RunOptions

Shapes = Sequence[Sequence[int]]


@dataclass(frozen=True)
class Hints:
    """What the user and the data say of the outputs."""

    decode: Callable[..., Any] | None = None
    score: Callable[..., Any] | None = None
    ignore_label: int = DEFAULT_IGNORE_LABEL
    has_masks: bool = False


class Decoder:
    """This one knows nothing of them. `shapes` are those of the outputs."""

    title: ClassVar[str] = "a model whose outputs edgekit does not know"
    usual_resize: ClassVar[dict[str, bool]] = {}

    def __init__(self, spec: InputSpec, shapes: Shapes, hints: Hints) -> None:
        self.spec, self.shapes, self.hints = spec, shapes, hints
        # What the manifest should keep of the labels that `judges` found.
        self.manifest_changes: dict[str, Any] = {}

    def fits(self) -> bool:
        return True

    def judges(self, photos: Sequence[Path], data: Path) -> list[Judge]:
        """Reads the photos' labels, if there are any."""
        return []

    def input_for(self, photo: Path) -> Array:
        return load_input(photo, self.spec)[None]

    def predictor(self, bundle: Bundle, options: RunOptions) -> Predictor:
        raise EdgekitError(
            "this bundle's model is no image classifier, detector, segmenter or upscaler that edgekit knows;"
            " --decode names your own function for a detector's boxes"
        )


class Classifier(Decoder):
    title = "a classifier"

    def fits(self) -> bool:
        return [len(shape) for shape in self.shapes] == [2] and self.shapes[0][1] > 1

    def judges(self, photos: Sequence[Path], data: Path) -> list[Judge]:
        return [same_labels(lambda scores: scores.argmax(-1))]

    def predictor(self, bundle: Bundle, options: RunOptions) -> Predictor:
        options.refuse_others(bundle)
        return labeller(bundle.manifest, plain_scorer(options.file), options.top)


class PictureDecoder(Decoder):
    """For one output with rows and columns, in either layout."""

    @property
    def is_picture(self) -> bool:
        return [len(shape) for shape in self.shapes] == [4] and all(self.shapes[0]) and min(self.size) > 1

    @property
    def channels(self) -> int:
        return self._rows_columns_channels[2]

    @property
    def size(self) -> tuple[int, int]:
        return self._rows_columns_channels[:2]

    def channel_last(self, output: Array) -> Array:
        """Without the batch."""
        return (output if self._is_channel_last else output.transpose(0, 2, 3, 1)).squeeze(0)

    @property
    def _is_channel_last(self) -> bool:
        (_, first, second, third), (height, width) = self.shapes[0], self.spec.size
        return abs(first / second - height / width) < abs(second / third - height / width)

    @property
    def _rows_columns_channels(self) -> tuple[int, int, int]:
        _, first, second, third = self.shapes[0]
        return (first, second, third) if self._is_channel_last else (second, third, first)
