from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.api.stopwatch import stopwatch_on
from edgekit.bundle.folder import Bundle, check_destination
from edgekit.bundle.overlap import check_sources_outside
from edgekit.conflicts import find_conflict
from edgekit.core.errors import SMALLER_BATCHES, EdgekitError, TargetMissedError, enough_memory
from edgekit.core.settings import (
    CAPTIONER_EPOCHS,
    CAPTIONERS,
    DEFAULT_PROFILE,
    DEFAULT_RATE,
    INT8_BLOCK,
    METHOD_NAMES,
    Backbone,
    CaptionerSettings,
    CompressSettings,
    Criterion,
    Goal,
    Library,
    MixtureSettings,
    PuppetSettings,
    Rule,
    given_path,
    optional_path,
    validated,
)
from edgekit.data.named import data_folder
from edgekit.deployment.adb.discovery import HOST
from edgekit.deployment.report.summaries import format_outcome
from edgekit.methods.puppet.complexity import Measure
from edgekit.tasks.captioner import compress_captioner
from edgekit.tasks.classifier import compress_classifier
from edgekit.tasks.job import Job, without_folders
from edgekit.tasks.mixture import compress_mixture
from edgekit.tasks.puppet import compress_puppet

_DEFAULTS = CompressSettings()


@enough_memory(SMALLER_BATCHES)
def compress(
    model: str,
    *,
    data: str | Path,
    output: str | Path,
    method: str = _DEFAULTS.method,
    weights: str | Path | None = None,
    rate: float | None = None,
    sparsity: float | None = None,
    block: int | None = None,
    criterion: Criterion | None = None,
    library: Library = _DEFAULTS.library,
    patterns: int | None = None,
    epochs: int | None = None,
    dense_epochs: int | None = None,
    from_scratch: bool = False,
    input_size: int | tuple[int, int] | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    flip: bool = _DEFAULTS.flip,
    int8: bool = False,
    float16: bool = False,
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
    max_drop: float | None = None,
    target_ms: float | None = None,
    device: str | None = None,
    profile: str | Path | None = None,
    resume: bool = False,
    trust_pickle: bool = False,
) -> Bundle:
    """Prune a classifier or a captioner, or train a mixture or a Puppet-CNN, and write the bundle `output`.

    With `max_drop` or `target_ms` it searches for the pruning. If none meets them, it writes the nearest result and
    raises `TargetMissedError`.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    for name, value in given.items():
        if isinstance(value, str) and not value.strip():
            raise EdgekitError(f"{name} is empty; give it a value")
    if method not in METHOD_NAMES:
        raise EdgekitError(f"unknown method {method!r}; there are {', '.join(METHOD_NAMES)}")
    if method == "puppet":
        validated(PuppetSettings, given)
    elif method == "mixture":
        validated(MixtureSettings, given)
    if conflict := find_conflict(given):
        raise EdgekitError(conflict)
    recipe = _recipe(given)
    goal = validated(Goal, given)
    if method == "pattern" and not goal.is_set:
        given.setdefault("rate", DEFAULT_RATE)
    elif model in CAPTIONERS:
        given.setdefault("epochs", CAPTIONER_EPOCHS)
        if method == "hard":
            given.setdefault("criterion", "class-distribution")
    settings, options = validated(CompressSettings, given), validated(CaptionerSettings, given)
    check_destination(destination := given_path(output, "output"))
    check_sources_outside(destination, {"the model": model, "--weights": weights, "--encoder": encoder})
    files = optional_path(weights, "weights"), data_folder(data), destination
    job = Job(model, *files, settings, resume, trust_pickle, recipe, float16)
    with job.running():
        if method == "puppet":
            return compress_puppet(job, validated(PuppetSettings, given), complexity)
        if method == "mixture":
            return compress_mixture(job, validated(MixtureSettings, given))
        if model in CAPTIONERS:
            return compress_captioner(job, options)
        if int8 and block is None and (sparsity or goal.is_set):
            job = job.with_implied_block(INT8_BLOCK)
        stopwatch = None
        if goal.is_set:
            device = device or (HOST if target_ms is None else None)
            stopwatch = stopwatch_on(device, profile or DEFAULT_PROFILE)
        bundle = compress_classifier(job, int8, goal, stopwatch)
    if (outcome := bundle.manifest.outcome) and not outcome.is_met:
        raise TargetMissedError(f"the target cannot be met; {output} has the nearest result: {format_outcome(outcome)}")
    return bundle


def _recipe(given: dict[str, Any]) -> dict[str, Any]:
    """Bundles get passed on, so it has no folders, and gives nobody leave to unpickle."""
    recipe = {
        name: value for name, value in given.items() if name not in ("output", "resume", "trust_pickle", "device")
    }
    for name in recipe.keys() & {"model", "encoder", "complexity", "weights", "data", "profile"}:
        recipe[name] = without_folders(getattr(given[name], "__name__", None) or str(given[name]))
    # Settings may come as NumPy's numbers.
    return {name: np.asarray(value).tolist() for name, value in recipe.items()}
