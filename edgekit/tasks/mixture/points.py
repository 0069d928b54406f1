"""Picking among a mixture's operating points."""

from collections.abc import Iterable

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import Point
from edgekit.core.errors import EdgekitError
from edgekit.deployment.bench.model_under_test import no_points


def points_of(bundle: Bundle) -> list[Point]:
    if bundle.manifest.mixture is None:
        raise no_points(bundle)
    return bundle.manifest.points


def find_point(bundle: Bundle, name: str) -> Point:
    points = {point.id: point for point in points_of(bundle)}
    if name not in points:
        raise EdgekitError(f"{bundle.folder} has no point {name!r}; there are {', '.join(points)}")
    return points[name]


def most_accurate(points: Iterable[Point]) -> Point:
    """By validation data, so that its test score stays an honest one."""
    return max(points, key=lambda point: (*point.validation.values(), -point.flops))


def most_accurate_within(mixture: Bundle, max_flops: float) -> Point:
    points = points_of(mixture)
    if fitting := [point for point in points if point.flops <= max_flops]:
        return most_accurate(fitting)
    raise EdgekitError(f"no point has {max_flops:,.0f} FLOPs or fewer; {points[0].id} has {points[0].flops:,}")
