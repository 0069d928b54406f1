"""What `run` gives."""

from edgekit.core.errors import EdgekitError
from edgekit.core.records import Record


class Guess(Record):
    label: str
    probability: float


class Prediction(Record):
    """A captioner's `label` is its `caption`. With a `mask`, a probability is a class's share of its pixels."""

    file: str
    label: str
    probability: float
    top: list[Guess]
    caption: str | None = None
    mask: str | None = None
    exit: int | None = None  # where a mixture stopped
    level: int | None = None  # a Puppet-CNN's
    complexity: float | None = None


class IncompleteRunError(EdgekitError):
    """Some files gave no result. `failures` has the reason for each of them, and `predictions` the others' results."""

    predictions: list[Prediction]
    failures: dict[str, str]
