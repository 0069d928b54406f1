"""A Puppet-CNN's defaults and limits."""

from typing import Literal, Self

from pydantic import Field

from edgekit.core.records import Record
from edgekit.core.settings import NARROWEST_NETWORK, WIDEST_NETWORK

PUPPET = "puppet-cnn"
Backbone = Literal["plain", "alexnet", "vgg", "resnet"]
# Rounding grows with every Euler step, and far beyond these layers runtimes no longer agree.
MOST_LEVELS, FEWEST_LAYERS, MOST_LAYERS = 9, 4, 20
STORED_LAYERS, WIDTH_PER_RANK = 3, 4
PUPPET_DEFAULTS = {"epochs": 30, "batch_size": 64}


class PuppetSettings(Record):
    """`depth` is the plain backbone's, at the middle level. `rank` is the first state's, and 0 makes that noise."""

    backbone: Backbone = "plain"
    width: int = Field(default=256, ge=NARROWEST_NETWORK, le=WIDEST_NETWORK)
    depth: int | None = Field(default=None, le=MOST_LAYERS)
    levels: int = Field(default=3, ge=1, le=MOST_LEVELS)
    adapt_parameters: bool = True
    adapt_depth: bool = True
    augment: bool = True
    dropout: float = Field(default=0, ge=0, lt=1)
    # A bundle or a checkpoint that has neither stores no layer, and starts from noise.
    stored_layers: int = Field(default=0, ge=0, le=MOST_LAYERS)
    rank: int = Field(default=0, ge=0, le=WIDEST_NETWORK)

    def for_new_run(self) -> Self:
        usual = {"stored_layers": STORED_LAYERS, "rank": self.width // WIDTH_PER_RANK}
        return self.model_copy(update={name: usual[name] for name in usual.keys() - self.model_fields_set})
