from functools import partial
from pathlib import Path

from edgekit.bundle.folder import Bundle, check_destination, open_bundle
from edgekit.bundle.manifest import Point
from edgekit.bundle.points import find_level, find_point, most_accurate, points_of
from edgekit.errors import EdgekitError
from edgekit.tasks.mixture_bundles import export_point
from edgekit.tasks.puppet_bundles import export_level


def export(
    source: str | Path, *, output: str | Path, point: str | int | None = None, max_flops: float | None = None
) -> Bundle:
    """Write one operating point of a mixture's bundle, or one level of a Puppet-CNN's, as the bundle `output`.

    It is the one whose id is `point`, or a mixture's most accurate on validation data with at most `max_flops`.
    """
    if (point is None) == (max_flops is None):
        raise EdgekitError("give either a point or a limit on FLOPs")
    opened, destination = open_bundle(Path(source)), Path(output)
    if puppet := opened.manifest.puppet:
        if point is None:
            raise EdgekitError("--max-flops is for mixtures; name one of this Puppet-CNN's levels with --point")
        write = partial(export_level, opened, find_level(puppet, point))
    else:
        write = partial(
            export_point, opened, find_point(opened, str(point)) if max_flops is None else _within(opened, max_flops)
        )
    if destination.exists() and destination.samefile(opened.folder):
        raise EdgekitError(
            f"that would replace the whole {'Puppet-CNN' if puppet else 'mixture'} in {source}; name another folder"
        )
    check_destination(destination)
    return write(destination)


def _within(mixture: Bundle, max_flops: float) -> Point:
    points = points_of(mixture)
    if fitting := [point for point in points if point.flops <= max_flops]:
        return most_accurate(fitting)
    raise EdgekitError(f"no point has {max_flops:,.0f} FLOPs or fewer; {points[0].id} has {points[0].flops:,}")
