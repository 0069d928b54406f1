from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.api.stopwatch import stopwatch_on
from edgekit.bundle.folder import Bundle, check_destination
from edgekit.bundle.overlap import check_sources_outside
from edgekit.core.errors import SMALLER_BATCHES, TargetMissedError, enough_memory
from edgekit.core.settings import (
    DEFAULT_PROFILE,
    CompressSettings,
    Criterion,
    Goal,
    Library,
    Resize,
    given_path,
    optional_path,
    validated,
)
from edgekit.core.settings import given_arguments as given
from edgekit.core.user_code import UserFunction
from edgekit.data.named import data_folder
from edgekit.deployment.adb.discovery import HOST
from edgekit.tasks.conflicts import check_arguments
from edgekit.tasks.mixture.settings import Rule
from edgekit.tasks.puppet.complexity import Measure
from edgekit.tasks.puppet.settings import Backbone
from edgekit.tasks.summaries import format_outcome
from edgekit.tasks.table import task_for
from edgekit.training.job import Job, without_folders
from edgekit.training.trials import Stopwatch

_DEFAULTS = CompressSettings()


@enough_memory(SMALLER_BATCHES)
def compress(
    model: str,
    *,
    data: str | Path,
    output: str | Path,
    method: str | None = None,
    weights: str | Path | None = None,
    rate: float | None = None,
    sparsity: float | None = None,
    speed_up: float | None = None,
    channels: float | None = None,
    input_scale: float | None = None,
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
    bgr: bool = False,
    resize: Resize | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    flip: bool = _DEFAULTS.flip,
    int8: bool = False,
    float16: bool = False,
    encoder: str | None = None,
    hidden_size: int | None = None,
    beam: int | None = None,
    fine_tune_epochs: int | None = None,
    dense_encoder: bool = False,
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
    stored_layers: int | None = None,
    rank: int | None = None,
    dropout: float | None = None,
    decode: UserFunction | None = None,
    score: UserFunction | None = None,
    seed: int = _DEFAULTS.seed,
    max_drop: float | None = None,
    target_ms: float | None = None,
    device: str | None = None,
    profile: str | Path | None = None,
    resume: bool = False,
    trust_pickle: bool = False,
) -> Bundle:
    """Prune any model or a captioner, or train a mixture or a Puppet-CNN, and write the bundle `output`.

    Unless the model is a classifier and `data` has a folder for each class, the model is its own teacher.
    With `max_drop` or `target_ms` it searches for the methods and their strengths.
    If none meets them, it writes the nearest result and raises `TargetMissedError`.
    """
    sources = given(model=model, data=data, weights=weights)
    pruning = given(method=method, rate=rate, sparsity=sparsity, block=block, criterion=criterion)
    pruning |= given(speed_up=speed_up, channels=channels, input_scale=input_scale, library=library, patterns=patterns)
    training = given(epochs=epochs, dense_epochs=dense_epochs, from_scratch=from_scratch, batch_size=batch_size)
    training |= given(learning_rate=learning_rate, flip=flip, seed=seed)
    images = given(input_size=input_size, mean=mean, std=std, bgr=bgr or None, resize=resize)
    precisions = given(int8=int8, float16=float16)
    search = given(max_drop=max_drop, target_ms=target_ms, device=device, profile=profile)
    options = given(encoder=encoder, hidden_size=hidden_size, beam=beam, fine_tune_epochs=fine_tune_epochs)
    options |= given(depth=depth, scales=scales, width=width, rule=rule, sampling=sampling, classes=classes)
    options |= given(ignore_label=ignore_label, backbone=backbone, levels=levels, complexity=complexity)
    options |= given(adapt_parameters=adapt_parameters, adapt_depth=adapt_depth, augment=augment)
    options |= given(stored_layers=stored_layers, rank=rank, dropout=dropout)
    options |= given(dense_encoder=dense_encoder or None, decode=decode, score=score)
    check_arguments(arguments := sources | pruning | training | images | precisions | search | options)

    goal, settings = validated(Goal, search), validated(CompressSettings, pruning | training | images)
    check_destination(destination := given_path(output, "output"))
    check_sources_outside(destination, {"the model": model, "--weights": weights, "--encoder": encoder})
    job = Job(
        model,
        optional_path(weights, "weights"),
        data_folder(data),
        destination,
        settings,
        resume,
        trust_pickle,
        _recipe(arguments),
        float16,
        int8,
        goal,
        _stopwatch(goal, device, profile),
        options,
    )
    with job.running():
        bundle = task_for(job).compress(job)
    if (outcome := bundle.manifest.outcome) and not outcome.is_met:
        raise TargetMissedError(f"the target cannot be met; {output} has the nearest result: {format_outcome(outcome)}")
    return bundle


def _stopwatch(goal: Goal, device: str | None, profile: str | Path | None) -> Stopwatch | None:
    if not goal.is_set:
        return None
    return stopwatch_on(device or (HOST if goal.target_ms is None else None), profile or DEFAULT_PROFILE)


def _recipe(arguments: dict[str, Any]) -> dict[str, Any]:
    """Bundles get passed on, so it names no folders and no device."""
    recipe = {name: value for name, value in arguments.items() if name != "device"}
    for name in recipe.keys() & {"model", "encoder", "complexity", "decode", "score", "weights", "data", "profile"}:
        recipe[name] = without_folders(getattr(arguments[name], "__name__", None) or str(arguments[name]))
    # Settings may come as NumPy's numbers.
    return {name: np.asarray(value).tolist() for name, value in recipe.items()}
