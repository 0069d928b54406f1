import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from edgekit.bundle.folder import Bundle, check_destination
from edgekit.bundle.manifest import Manifest
from edgekit.core.errors import EdgekitError, enough_memory, explained
from edgekit.core.settings import CLASSIFIER_EPOCHS, CompressSettings, Criterion, given_path, validated
from edgekit.export.files import try_export
from edgekit.methods import METHODS
from edgekit.models.tensors import to_channel_last
from edgekit.models.torch_masks import copy_without_masks
from edgekit.tasks.conflicts import find_conflict
from edgekit.tasks.generic.imported import describe_files, write_any_model
from edgekit.training.hardware import Hardware, best_hardware
from edgekit.training.job import Job, memory_explained
from edgekit.training.own import OwnTrainer, split_batch


@enough_memory("give the loader smaller batches")
def prune(
    model: nn.Module,
    loader: DataLoader[Any],
    loss: Callable[[Any, Any], Tensor],
    *,
    output: str | Path,
    metric: Callable[[nn.Module], float] | None = None,
    method: str = "pattern",
    rate: float | None = None,
    sparsity: float | None = None,
    block: int | None = None,
    criterion: Criterion | None = None,
    float16: bool = False,
    epochs: int = CLASSIFIER_EPOCHS,
    learning_rate: float | None = None,
    seed: int = 0,
    resume: bool = False,
) -> Bundle:
    """Prune and retrain a copy of any trained model, and write the bundle `output`.

    `loader` yields `(inputs, targets)`, and each step lowers `loss(model(*inputs), targets)`.
    `metric` scores the dense model and the pruned one, each on the CPU, for the manifest.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    if method not in METHODS:
        raise EdgekitError(f"unknown method {method!r}; there are {', '.join(METHODS)}")
    settings = validated(CompressSettings, given)
    recipe = settings.model_dump(exclude_unset=True)
    if conflict := find_conflict(recipe):
        raise EdgekitError(conflict)
    check_destination(destination := given_path(output, "output"))
    job = Job(type(model).__name__, None, Path(), destination, settings, resume, recipe=recipe, float16=float16)
    with job.running(), job.staging() as staged:
        with explained("the model, the loader and the loss fail on the first batch"):
            dense, (inputs, targets) = copy_without_masks(model).cpu().eval(), split_batch(next(iter(loader)))
            torch.autograd.backward(loss(copy.deepcopy(dense)(*inputs), targets))
            batch_count = len(loader)
        example = tuple(tensor[:1] for tensor in inputs)
        pruning = METHODS[method](dense, example, settings)
        try_export(dense, tuple(to_channel_last(tensor).numpy() for tensor in example))
        before = {} if metric is None else _scores(metric, dense)
        run = job.describe(dense, f"{batch_count} batches")
        # A user's loss may not bear low precision, nor their model another layout.
        hardware, checkpoints = Hardware(best_hardware().device, False, torch.contiguous_format), job.checkpoints(run)
        with memory_explained(hardware):
            hardware.place_model(dense)
            compressed, compression = pruning.compress(dense, OwnTrainer(loader, loss, hardware, checkpoints, settings))
        metrics = {} if metric is None else {"dense": before, "compressed": _scores(metric, compressed.cpu())}

        def export() -> Manifest:
            write_any_model(staged, dense, compressed, example)
            job.store_weights(staged)
            changes = {"method": method, "compression": compression, "metrics": metrics, "settings": run}
            return describe_files(staged, None).model_copy(update=changes)

        return job.publish(staged, export, checkpoints)


def _scores(metric: Callable[[nn.Module], float], model: nn.Module) -> dict[str, float]:
    with torch.no_grad(), explained("the metric fails, or does not give one number"):
        return {"metric": float(metric(model.eval()))}
