"""Picking among a mixture's operating points."""

from collections.abc import Iterable

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Point
from edgekit.errors import EdgekitError


def points_of(bundle: Bundle) -> list[Point]:
    if bundle.manifest.mixture is None:
        raise EdgekitError(f"{bundle.folder} has no points to choose from; they come from 'compress --method mixture'")
    return bundle.manifest.points


def find_point(bundle: Bundle, name: str) -> Point:
    points = {point.id: point for point in points_of(bundle)}
    if name not in points:
        raise EdgekitError(f"{bundle.folder} has no point {name!r}; there are {', '.join(points)}")
    return points[name]


def most_accurate(points: Iterable[Point]) -> Point:
    """By validation data, so that its test score stays an honest one."""
    return max(points, key=lambda point: (*point.validation.values(), -point.flops))
