from pathlib import Path

from edgekit.bundle.folder import Bundle, check_destination, open_bundle
from edgekit.bundle.points import find_point, most_accurate, points_of
from edgekit.errors import EdgekitError
from edgekit.tasks.mixture_bundles import export_point


def export(
    source: str | Path, *, output: str | Path, point: str | None = None, max_flops: float | None = None
) -> Bundle:
    """Write one operating point of a mixture's bundle as the bundle `output`.

    It is the one whose id is `point`, or the most accurate on validation data with at most `max_flops`.
    """
    if (point is None) == (max_flops is None):
        raise EdgekitError("give either a point or a limit on FLOPs")
    opened, destination = open_bundle(Path(source)), Path(output)
    points = points_of(opened)
    if max_flops is None:
        chosen = find_point(opened, str(point))
    elif fitting := [each for each in points if each.flops <= max_flops]:
        chosen = most_accurate(fitting)
    else:
        raise EdgekitError(f"no point has {max_flops:,.0f} FLOPs or fewer; {points[0].id} has {points[0].flops:,}")
    if destination.exists() and destination.samefile(opened.folder):
        raise EdgekitError(f"that would replace the whole mixture in {source}; name another folder")
    check_destination(destination)
    return export_point(opened, chosen, destination)
