"""A Puppet-CNN's defaults and limits."""

from typing import Literal

from pydantic import Field

from edgekit.core.records import Record
from edgekit.core.settings import NARROWEST_NETWORK, WIDEST_NETWORK

PUPPET = "puppet-cnn"
Backbone = Literal["plain", "alexnet", "vgg", "resnet"]
# Rounding grows with every Euler step, and far beyond these layers runtimes no longer agree.
MOST_LEVELS, FEWEST_LAYERS, MOST_LAYERS = 9, 4, 20
PUPPET_DEFAULTS = {"epochs": 30, "batch_size": 64}


class PuppetSettings(Record):
    """`depth` is the plain backbone's, at the middle level."""

    backbone: Backbone = "plain"
    width: int = Field(default=256, ge=NARROWEST_NETWORK, le=WIDEST_NETWORK)
    depth: int | None = Field(default=None, le=MOST_LAYERS)
    levels: int = Field(default=3, ge=1, le=MOST_LEVELS)
    adapt_parameters: bool = True
    adapt_depth: bool = True
    augment: bool = True
