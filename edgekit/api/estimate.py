"""What `inspect` does with a model that is not yet exported."""

from pathlib import Path
from typing import Any

from edgekit.api.inspect import Estimate, Inspection, inspect
from edgekit.api.stopwatch import stopwatch_on
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.scratch import scratch_folder
from edgekit.core.settings import DEFAULT_PROFILE, DEFAULT_RATE, CompressSettings, validated
from edgekit.deployment.adb.discovery import HOST
from edgekit.methods.pattern.method import PatternPruning
from edgekit.models.tensors import to_channel_last
from edgekit.tasks.conflicts import BLOCK_NEEDS_SPARSITY
from edgekit.training.job import Job
from edgekit.training.trials import Trials


def estimate(model: str, isa: str, given: dict[str, Any]) -> Inspection:
    settings, weights = validated(CompressSettings, given), given.get("weights")
    if settings.block and not settings.sparsity:
        raise EdgekitError(BLOCK_NEEDS_SPARSITY)
    job = Job(model, weights and Path(weights), Path(), Path(), settings, False, given.get("trust_pickle", False))
    stopwatch, loaded = stopwatch_on(given.get("device", HOST), DEFAULT_PROFILE), job.load(model)
    spec = job.input_spec(loaded.image_spec)
    (image,) = loaded.example_for(spec)
    pruned = PatternPruning(loaded.module, image, settings).projected(loaded.module)
    say("timing the model with the zeros that compress would give it")
    with scratch_folder() as scratch:
        trials = Trials(loaded.module, to_channel_last(image).numpy(), stopwatch, scratch)
        timing, inspection = trials.time(pruned), inspect(trials.bundle, isa=isa)
    found = Estimate(
        rate=settings.rate or DEFAULT_RATE,
        sparsity=settings.sparsity,
        block=settings.block or 1,
        device=timing.device,
        median_ms=timing.ms,
        dense_ms=timing.dense_ms,
        ratio=timing.ratio,
        ci95=timing.ci95,
    )
    return inspection.model_copy(update={"file": model, "manifest": None, "estimate": found})
