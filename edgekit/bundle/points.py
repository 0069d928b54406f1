"""Picking among a mixture's operating points, or a Puppet-CNN's levels."""

from collections.abc import Iterable

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import LevelRecord, Point, PuppetRecord
from edgekit.core.errors import EdgekitError


def points_of(bundle: Bundle) -> list[Point]:
    if bundle.manifest.mixture is None:
        raise EdgekitError(f"{bundle.folder} has no points to choose from; they come from 'compress --method mixture'")
    return bundle.manifest.points


def find_point(bundle: Bundle, name: str) -> Point:
    points = {point.id: point for point in points_of(bundle)}
    if name not in points:
        raise EdgekitError(f"{bundle.folder} has no point {name!r}; there are {', '.join(points)}")
    return points[name]


def find_level(puppet: PuppetRecord, name: str | int) -> LevelRecord:
    levels = {str(level.id): level for level in puppet.levels}
    if str(name) not in levels:
        raise EdgekitError(f"this Puppet-CNN has no level {name!r}; there are {', '.join(levels)}")
    return levels[str(name)]


def most_accurate(points: Iterable[Point]) -> Point:
    """By validation data, so that its test score stays an honest one."""
    return max(points, key=lambda point: (*point.validation.values(), -point.flops))
