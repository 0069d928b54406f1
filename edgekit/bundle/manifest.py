"""What manifest.json holds."""

from typing import Any

from pydantic import BaseModel, ConfigDict

FORMAT = 1


class Record(BaseModel):
    # Keys are added without a new format number, so unknown ones are kept.
    model_config = ConfigDict(frozen=True, extra="allow")


class InputSpec(Record):
    """`size` is height and width. `mean` and `std` are per channel, on a 0 to 1 scale."""

    size: tuple[int, int]
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def channels(self) -> int:
        return len(self.mean)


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
    """

    rate: float
    sparsity: float | None = None
    whole_model_rate: float
    decoder_rate: float | None = None
    layers: dict[str, float]
    details: dict[str, Any] = {}


class Captioning(Record):
    """`sample_steps` is how many steps the longer of the two models' searches takes on the sample."""

    beam: int
    sample_steps: int


class Manifest(Record):
    format: int = FORMAT
    method: str
    input: InputSpec
    labels: list[str]
    captioning: Captioning | None = None
    metrics: dict[str, dict[str, float]] = {}
    difference: dict[str, Difference] = {}
    splits: dict[str, SplitRecord] = {}
    compression: Compression
    settings: dict[str, Any] = {}
    versions: dict[str, str] = {}
    files: dict[str, str] = {}
