"""What manifest.json holds."""

import math
from typing import Any, Self

from pydantic import SerializerFunctionWrapHandler, field_validator, model_serializer, model_validator

from edgekit.core.errors import EdgekitError
from edgekit.core.records import Record

FORMAT = 1


class InputSpec(Record):
    """`size` is height and width. `mean` and `std` are per channel, on a 0 to 1 scale.

    An image is scaled to cover the input and cropped at its centre, or with `stretch` scaled to fit it exactly.
    With `letterbox` it is scaled to fit at the top left, and padded. `bgr` reverses the channels, last of all.
    """

    size: tuple[int, int]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    stretch: bool = False
    letterbox: bool = False
    bgr: bool = False

    @property
    def channels(self) -> int:
        return len(self.mean)

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialise(self).items() if value or key not in ("letterbox", "bgr")}

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if len(self.mean) != len(self.std):
            raise ValueError(f"mean has {len(self.mean)} values, and std {len(self.std)}")
        if not all(map(math.isfinite, self.mean + self.std)) or not all(self.std):
            raise ValueError("mean and std must be finite, and std not zero")
        return self


class SplitRecord(Record):
    source: str
    images: int


class Difference(Record):
    """Compressed minus dense on the same images, as fractions."""

    value: float
    ci95: tuple[float, float]


class Compression(Record):
    """Weights before over non-zero weights after: in the pruned layers, and in the whole model.

    Pruned 1x1 layers have their share of zeros in `sparsity`, and count in `rate` only if no 3x3 layer is pruned.
    A method that prunes single weights has all of its layers in both.
    Those of 1x1 and linear layers went in blocks of `block` input channels.
    """

    rate: float
    sparsity: float | None = None
    block: int = 1
    whole_model_rate: float
    decoder_rate: float | None = None
    layers: dict[str, float]
    details: dict[str, Any] = {}


class Captioning(Record):
    """`sample_steps` is how many steps the longest of the files' searches takes on the sample."""

    beam: int
    sample_steps: int


class Segmentation(Record):
    ignore_label: int


class Point(Record):
    """A network cut out of a mixture. `validation` chose it, and `difference` is against the whole mixture."""

    id: str
    flops: int
    exit: int
    blocks: list[tuple[int, int]]
    metrics: dict[str, float]
    int8_metrics: dict[str, float] = {}
    validation: dict[str, float]
    difference: dict[str, Difference]


class EarlyExit(Record):
    """`shares` has the validation images that leave at each exit, and `flops` is their mean."""

    threshold: float
    shares: list[float]
    flops: int
    metrics: dict[str, float]
    validation: dict[str, float]
    # False if it saves too little to make up for running in stages.
    is_offered: bool = True


class MixtureRecord(Record):
    depth: int
    scales: int
    width: int
    default_point: str
    early_exit: EarlyExit


class LevelRecord(Record):
    """A Puppet-CNN's network for images whose complexity is `above` a threshold, up to the next level's.

    `metrics` has `dense` and `compressed` on this level's own `images` of the split that reports. `baked` is this
    network on all of that split, and so is `difference`.
    """

    id: int
    above: float | None
    depth: int
    scale: float
    flops: int
    images: int
    metrics: dict[str, dict[str, float]]
    difference: dict[str, Difference]


class PuppetRecord(Record):
    """The conventional CNN has the shape of `dense_level`, which is also the sample's level."""

    backbone: str
    width: int
    generator_parameters: int
    stored_parameters: int
    dense_parameters: int
    dense_level: int
    levels: list[LevelRecord]


class TensorRecord(Record):
    name: str
    shape: list[int]
    dtype: str


class Tensors(Record):
    """Those of `model.tflite`, in its order, for a model that is not one of edgekit's own kinds."""

    inputs: list[TensorRecord]
    outputs: list[TensorRecord]
    is_quantised: bool = False


class Original(Record):
    """The user's own TFLite file, which is the baseline. `file` is its name in the bundle.

    `notes` say what edgekit assumed or changed in order to run it.
    """

    file: str
    notes: list[str] = []


class Outcome(Record):
    """What was asked for and what was reached. Drops are in `metric`, on the split that chooses."""

    max_drop: float | None
    target_ms: float | None
    is_met: bool
    metric: str = "top1"
    drop: float
    device: str
    median_ms: float
    dense_ms: float
    tried: list[dict[str, float]]


class Manifest(Record):
    format: int = FORMAT
    method: str
    input: InputSpec | None
    labels: list[str]
    class_names: list[str] = []  # of a detector or a segmenter from elsewhere, if its data named them
    tensors: Tensors | None = None
    original: Original | None = None
    outcome: Outcome | None = None
    captioning: Captioning | None = None
    segmentation: Segmentation | None = None
    mixture: MixtureRecord | None = None
    points: list[Point] = []
    puppet: PuppetRecord | None = None
    level: LevelRecord | None = None  # the one that was baked
    metrics: dict[str, dict[str, float]] = {}
    difference: dict[str, Difference] = {}
    splits: dict[str, SplitRecord] = {}
    compression: Compression
    settings: dict[str, Any] = {}
    versions: dict[str, str] = {}
    files: dict[str, str] = {}

    @property
    def image(self) -> InputSpec:
        if self.input is None or not self.labels:
            raise EdgekitError(
                "this bundle's model is no image classifier, so only your own code can feed and score it"
            )
        return self.input

    @property
    def baseline_file(self) -> str:
        """What sizes and times are compared with."""
        return self.original.file if self.original else "dense.tflite"

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if mixture := self.mixture:
            if mixture.default_point not in (point.id for point in self.points):
                raise ValueError(f"the default point {mixture.default_point!r} is not one of the points")
            if len(mixture.early_exit.shares) != mixture.depth:
                raise ValueError(f"the mixture's depth is {mixture.depth}, and its early exit has other stages")
        if puppet := self.puppet:
            levels = [level.id for level in puppet.levels]
            if levels != list(range(1, len(levels) + 1)) or puppet.dense_level not in levels:
                raise ValueError(f"the levels {levels} must count from 1, and include {puppet.dense_level}")
        if self.captioning and self.captioning.sample_steps < 1:
            raise ValueError("a captioner's sample takes at least one step")
        if self.original and not self.original.file.endswith(".tflite"):
            raise ValueError(f"the original, {self.original.file!r}, is not a TFLite file")
        return self

    @field_validator("files")
    @classmethod
    def _stay_inside(cls, files: dict[str, str]) -> dict[str, str]:
        for name in files:
            if name in ("", ".", "..") or set(name) & set("/\\:\0"):
                raise ValueError(f"{name!r} is not the name of a file in the bundle's own folder")
        return files
