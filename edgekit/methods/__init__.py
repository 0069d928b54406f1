"""Compression methods. Each is a file or a folder, and a line in stages.py."""

from edgekit.methods.blocks.reordering import reorder_channels
from edgekit.methods.gates.method import Gates
from edgekit.methods.magnitude.gradual import Gradual
from edgekit.methods.magnitude.hard import Hard
from edgekit.methods.masking import fold_masks
from edgekit.methods.stages import METHODS, Method

__all__ = ["METHODS", "Gates", "Gradual", "Hard", "Method", "fold_masks", "reorder_channels"]
