"""The errors that edgekit raises."""

from edgekit.core.errors import EdgekitError, TargetMissedError

__all__ = ["EdgekitError", "TargetMissedError"]
