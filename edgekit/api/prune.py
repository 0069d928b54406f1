from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.utils.data import DataLoader

from edgekit.bundle.folder import Bundle, check_destination
from edgekit.core.errors import EdgekitError, enough_memory
from edgekit.core.settings import CLASSIFIER_EPOCHS, CompressSettings, Criterion, given_path, validated
from edgekit.methods import METHODS
from edgekit.tasks.conflicts import find_conflict
from edgekit.tasks.generic.own import OwnLoader
from edgekit.tasks.pipeline import run_pipeline
from edgekit.training.job import Job


@enough_memory("give the loader smaller batches")
def prune(
    model: nn.Module,
    loader: DataLoader[Any],
    loss: Callable[[Any, Any], Tensor] | None = None,
    *,
    output: str | Path,
    metric: Callable[[nn.Module], float] | None = None,
    method: str | None = None,
    rate: float | None = None,
    sparsity: float | None = None,
    speed_up: float | None = None,
    channels: float | None = None,
    block: int | None = None,
    criterion: Criterion | None = None,
    int8: bool = False,
    float16: bool = False,
    epochs: int = CLASSIFIER_EPOCHS,
    learning_rate: float | None = None,
    seed: int = 0,
    resume: bool = False,
) -> Bundle:
    """Prune and retrain a copy of any trained model, and write the bundle `output`.

    `loader` yields `(inputs, targets)`, or with no `loss` perhaps the inputs alone. The copy learns to give the model's
    outputs and features, and to lower `loss(model(*inputs), targets)`.
    `metric` scores the dense model and the pruned one, each on the CPU, for the manifest.
    """
    if method not in (None, *METHODS):
        raise EdgekitError(f"unknown method {method!r}; there are {', '.join(METHODS)}")
    # Callers may load the weights into their own model, so its widths stay unless they ask.
    method = method or (None if channels else "pattern")
    pruning = {"method": method, "rate": rate, "sparsity": sparsity, "block": block, "criterion": criterion}
    pruning |= {"speed_up": speed_up, "channels": channels}
    training = {"epochs": epochs, "learning_rate": learning_rate, "seed": seed}
    settings = validated(CompressSettings, {name: of for name, of in (pruning | training).items() if of is not None})
    recipe = settings.model_dump(exclude_unset=True)
    if conflict := find_conflict(recipe):
        raise EdgekitError(conflict)
    check_destination(destination := given_path(output, "output"))
    job = Job(type(model).__name__, None, Path(), destination, settings, resume, False, recipe, float16, int8)
    with job.running():
        return run_pipeline(OwnLoader(job, model, loader, loss, metric))
