from collections.abc import Sequence
from pathlib import Path

from edgekit.bundle.consistency import open_checked_bundle
from edgekit.bundle.folder import MANIFEST, Bundle, check_destination
from edgekit.bundle.overlap import check_sources_outside
from edgekit.core.errors import SMALLER_INPUT, EdgekitError, enough_memory
from edgekit.core.settings import (
    CompressSettings,
    Resize,
    first_flag,
    given_arguments,
    given_path,
    optional_path,
    validated,
)
from edgekit.data.named import data_folder
from edgekit.tasks.generic.imported import export_model
from edgekit.tasks.table import task_of
from edgekit.training.job import Job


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
    bgr: bool = False,
    resize: Resize | None = None,
    data: str | Path | None = None,
    int8: bool = False,
    float16: bool = False,
) -> Bundle:
    """Write the bundle `output`, with no training.

    `source` is a model, which keeps the zeros that it has; `data` gives it labels and scores, and calibrates `int8`.
    With `float16`, the TFLite files store their weights in half the space.
    Or it is the bundle of a mixture or a Puppet-CNN, of which this takes the point or level whose id is `point`,
    or the mixture's most accurate on validation data with at most `max_flops`.
    """
    given = given_arguments(input_size=input_size, mean=mean, std=std, bgr=bgr or None, resize=resize)
    given |= given_arguments(weights=weights, data=data, int8=int8 or None, float16=float16 or None)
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
            int8=int8,
        )
        return export_model(job, None if data is None else data_folder(data))
    if given:
        raise EdgekitError(f"{first_flag(given)} is for a model, and not for a bundle")
    if (point is None) == (max_flops is None):
        raise EdgekitError("give either a point or a limit on FLOPs")
    opened = open_checked_bundle(given_path(source, "source"))
    return task_of(opened.manifest).cut(opened, None if point is None else str(point), max_flops, destination)
