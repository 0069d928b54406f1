"""A mixture's defaults and limits."""

from typing import Literal

from pydantic import Field

from edgekit.core.records import Record
from edgekit.core.settings import DEFAULT_IGNORE_LABEL, MOST_MASK_CLASSES, NARROWEST_NETWORK, WIDEST_NETWORK

MIXTURE = "cnmm"
Rule = Literal["marginal", "marginal-per-flop", "greedy", "random"]
MOST_STAGES, MOST_SCALES, MOST_POINTS = 8, 4, 14
MIXTURE_DEFAULTS = {
    "labels": {"width": 64, "epochs": 20, "batch_size": 128},
    "masks": {"width": 32, "epochs": 100, "batch_size": 8},
}


class MixtureSettings(Record):
    depth: int = Field(default=4, ge=1, le=MOST_STAGES)
    scales: int = Field(default=3, ge=1, le=MOST_SCALES)
    width: int | None = Field(default=None, ge=NARROWEST_NETWORK, le=WIDEST_NETWORK)
    rule: Rule = "marginal-per-flop"
    sampling: bool = True
    ignore_label: int = DEFAULT_IGNORE_LABEL
    classes: int | None = Field(default=None, ge=2, le=MOST_MASK_CLASSES)
