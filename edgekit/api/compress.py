from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError

from edgekit.bundle.folder import AnyRecord, Bundle, check_destination
from edgekit.errors import EdgekitError
from edgekit.locks import exclusive
from edgekit.methods.puppet.complexity import Measure
from edgekit.options import (
    CAPTIONER_EPOCHS,
    CAPTIONERS,
    DEFAULT_RATE,
    METHOD_NAMES,
    Backbone,
    CaptionerSettings,
    CompressSettings,
    Criterion,
    Library,
    MixtureSettings,
    PuppetSettings,
    Rule,
    find_conflict,
)
from edgekit.tasks.captioner import compress_captioner
from edgekit.tasks.classifier import compress_classifier
from edgekit.tasks.job import Job
from edgekit.tasks.mixture import compress_mixture
from edgekit.tasks.puppet import compress_puppet

_DEFAULTS = CompressSettings()


def compress(
    model: str,
    *,
    data: str | Path,
    output: str | Path,
    method: str = _DEFAULTS.method,
    weights: str | Path | None = None,
    rate: float | None = None,
    sparsity: float | None = None,
    criterion: Criterion | None = None,
    library: Library = _DEFAULTS.library,
    patterns: int | None = None,
    epochs: int | None = None,
    dense_epochs: int | None = None,
    from_scratch: bool = False,
    input_size: int | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    flip: bool = _DEFAULTS.flip,
    int8: bool = False,
    encoder: str | None = None,
    hidden_size: int | None = None,
    beam: int | None = None,
    fine_tune_epochs: int | None = None,
    depth: int | None = None,
    scales: int | None = None,
    width: int | None = None,
    rule: Rule | None = None,
    sampling: bool | None = None,
    ignore_label: int | None = None,
    classes: int | None = None,
    backbone: Backbone | None = None,
    levels: int | None = None,
    adapt_parameters: bool | None = None,
    adapt_depth: bool | None = None,
    complexity: str | Measure | None = None,
    augment: bool | None = None,
    seed: int = _DEFAULTS.seed,
    resume: bool = False,
) -> Bundle:
    """Prune a classifier or a captioner, or train a mixture or a Puppet-CNN, and write the bundle `output`."""
    given = {name: value for name, value in locals().items() if value is not None}
    if method not in METHOD_NAMES:
        raise EdgekitError(f"unknown method {method!r}; there are {', '.join(METHOD_NAMES)}")
    if method == "puppet":
        _validated(PuppetSettings, given)
    elif method == "mixture":
        _validated(MixtureSettings, given)
    if conflict := find_conflict(given):
        raise EdgekitError(conflict)
    if method == "pattern":
        given.setdefault("rate", DEFAULT_RATE)
    elif model in CAPTIONERS:
        given.setdefault("epochs", CAPTIONER_EPOCHS)
        if method == "hard":
            given.setdefault("criterion", "class-distribution")
    settings, options = _validated(CompressSettings, given), _validated(CaptionerSettings, given)
    job = Job(model, None if weights is None else Path(weights), Path(data), Path(output), settings, resume)
    check_destination(job.destination)
    torch.manual_seed(seed)
    # From the start, since two runs would share their checkpoints too.
    with exclusive(job.destination.resolve()):
        if method == "puppet":
            return compress_puppet(job, _validated(PuppetSettings, given), complexity)
        if method == "mixture":
            return compress_mixture(job, _validated(MixtureSettings, given))
        return compress_captioner(job, options) if model in CAPTIONERS else compress_classifier(job, int8)


def _validated(kind: type[AnyRecord], given: dict[str, Any]) -> AnyRecord:
    try:
        return kind(**{name: value for name, value in given.items() if name in kind.model_fields})
    except ValidationError as error:
        first = error.errors()[0]
        raise EdgekitError(f"{first['loc'][0]} is {first['input']!r}: {first['msg'].lower()}") from error
