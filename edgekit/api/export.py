from collections.abc import Sequence
from functools import partial
from pathlib import Path

from edgekit.bundle.consistency import open_checked_bundle
from edgekit.bundle.folder import MANIFEST, Bundle, check_destination
from edgekit.bundle.manifest import Point
from edgekit.bundle.overlap import check_sources_outside
from edgekit.bundle.points import find_level, find_point, most_accurate, points_of
from edgekit.core.errors import SMALLER_INPUT, EdgekitError, enough_memory
from edgekit.core.settings import CompressSettings, first_flag, given_path, optional_path, validated
from edgekit.data.named import data_folder
from edgekit.tasks.imported import export_model
from edgekit.tasks.job import Job
from edgekit.tasks.mixture_bundles import export_point
from edgekit.tasks.puppet_bundles import export_level


@enough_memory(SMALLER_INPUT)
def export(
    source: str | Path,
    *,
    output: str | Path,
    point: str | int | None = None,
    max_flops: float | None = None,
    weights: str | Path | None = None,
    trust_pickle: bool = False,
    input_size: int | tuple[int, int] | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    data: str | Path | None = None,
    float16: bool = False,
) -> Bundle:
    """Write the bundle `output`, with no training.

    `source` is a model, which keeps the zeros that it has; `data` gives a classifier its labels and scores.
    With `float16`, the TFLite files store their weights in half the space.
    Or it is the bundle of a mixture or a Puppet-CNN, of which this takes the point or level whose id is `point`,
    or the mixture's most accurate on validation data with at most `max_flops`.
    """
    given = {name: value for name, value in locals().items() if value is not None and value is not False}
    destination = given_path(output, "output")
    if point is None and max_flops is None and not (given_path(source, "source") / MANIFEST).exists():
        check_destination(destination)
        check_sources_outside(destination, {"the model": source, "--weights": weights})
        settings = validated(CompressSettings, given)
        job = Job(
            str(source),
            optional_path(weights, "weights"),
            Path(),
            destination,
            settings,
            False,
            trust_pickle,
            float16=float16,
        )
        return export_model(job, None if data is None else data_folder(data))
    if misplaced := given.keys() & {"weights", "input_size", "mean", "std", "data", "float16"}:
        raise EdgekitError(f"{first_flag(misplaced)} is for a model, and not for a bundle")
    if (point is None) == (max_flops is None):
        raise EdgekitError("give either a point or a limit on FLOPs")
    opened = open_checked_bundle(given_path(source, "source"))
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
