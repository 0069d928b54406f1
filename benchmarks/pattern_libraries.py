"""Accuracy and latency of five pattern libraries: a small network on CIFAR-10, pruned eight times, with three seeds.

Results are kept in FOLDER, and a second run does only what is missing.
"""

import copy
import itertools
import json
import multiprocessing
import statistics
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click
import torch
from safetensors.torch import load_model, save_model
from tabulate import tabulate
from torch import nn

from edgekit.bundle.folder import MODEL_INT8, MODEL_TFLITE
from edgekit.core.settings import CompressSettings, Library
from edgekit.data.folders import read_splits
from edgekit.data.images import load_input
from edgekit.deployment.devices.host import Host
from edgekit.export.files import COMPRESSED_NAMES, export_and_verify
from edgekit.export.int8 import Quantiser
from edgekit.methods.pattern.method import PatternPruning
from edgekit.models.builtin import BUILT_IN, vgg
from edgekit.tasks.classification.baseline import prepare_dense
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import best_hardware
from edgekit.training.images import Trainer

STAGES = [(32,), (64, 64), (96, 96)]
SPEC = BUILT_IN["vgg16-cifar"].spec
SEEDS = (0, 1, 2)
DENSE = "dense"
LIBRARIES: dict[str, tuple[Library, int]] = {
    "paper-4": ("paper", 4),
    "random-4": ("random", 4),
    "frequent-4": ("frequent", 4),
    "frequent-8": ("frequent", 8),
    "frequent-12": ("frequent", 12),
}
ROUNDS, RUNS_PER_TURN = 100, 10
SETTINGS = CompressSettings(batch_size=64)


def trained(folder: Path, name: str, seed: int) -> nn.Module:
    model = vgg(STAGES)
    load_model(model, folder / f"{name}.{seed}.safetensors")
    return model.eval()


def train(data: Path, folder: Path, schedule: dict[str, int], name: str, seed: int) -> None:
    """One run on one core, which is quicker in all than sharing out each step of so small a network."""
    if (scores_file := folder / f"{name}.{seed}.json").exists():
        return
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    library, patterns = LIBRARIES.get(name, (SETTINGS.library, None))
    settings = SETTINGS.model_copy(update=schedule | {"library": library, "patterns": patterns, "seed": seed})
    checkpoints = Checkpoints(folder / f"{name}.{seed}.checkpoints", settings.model_dump(), resume=True)
    trainer = Trainer(read_splits(data), SPEC, best_hardware(), checkpoints, settings)
    model = vgg(STAGES) if name == DENSE else trained(folder, DENSE, seed)
    pruning = PatternPruning(model, torch.zeros(1, SPEC.channels, *SPEC.size), settings)
    trainer.hardware.place_model(model)
    if name == DENSE:
        prepare_dense(model, False, trainer)
    else:
        model = pruning.compress(model, trainer)[0]
    scores = {}
    for role, split in {"choose": trainer.splits.choose, "report": trainer.splits.report}.items():
        labels = torch.tensor([label for _, label in split.samples])
        scores[role] = (trainer.outputs(model, split.samples, "scoring").argmax(1) == labels).float().mean().item()
    save_model(copy.deepcopy(model).cpu(), str(folder / f"{name}.{seed}.safetensors"))
    scores_file.write_text(json.dumps(scores))
    checkpoints.remove()


def latencies(data: Path, folder: Path) -> dict[tuple[str, str], float]:
    """The median over every seed's model, by library and file. All take turns."""
    samples = read_splits(data).train.samples
    images = torch.stack([torch.from_numpy(load_input(path, SPEC)) for path, _ in samples[:: len(samples) // 16]])
    engines, times = [], defaultdict(list)
    with ExitStack() as stack:
        for name, seed in itertools.product(LIBRARIES, SEEDS):
            exported = folder / f"{name}.{seed}.exported"
            if not (exported / MODEL_INT8).exists():
                exported.mkdir(exist_ok=True)
                batches = list(images[:, None].numpy())
                export_and_verify(
                    trained(folder, name, seed), batches[0], exported, COMPRESSED_NAMES, Quantiser(batches)
                )
            for file in (MODEL_TFLITE, MODEL_INT8):
                engines.append((name, file, stack.enter_context(Host().start_litert(exported / file, 1, {}))))
                engines[-1][2].run(images[:1].numpy())
        for _, (name, file, engine) in itertools.product(range(ROUNDS), engines):
            times[name, file] += engine.time(RUNS_PER_TURN + 1)[1:]
    return {key: statistics.median(values) for key, values in times.items()}


def accuracy(folder: Path, name: str, role: str) -> str:
    scores = [100 * json.loads((folder / f"{name}.{seed}.json").read_bytes())[role] for seed in SEEDS]
    return f"{statistics.mean(scores):.2f} +- {statistics.stdev(scores):.2f}"


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("folder", type=Path)
@click.option("--workers", default=2)
@click.option("--dense-epochs", default=8)
@click.option("--epochs", default=2, help="Of pruning.")
def main(data: Path, folder: Path, workers: int, **schedule: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for names in ([DENSE], LIBRARIES):
            runs = [(name, seed) for seed in SEEDS for name in names]
            list(pool.map(partial(train, data, folder, schedule), *zip(*runs, strict=True)))
    times = latencies(data, folder)
    rows = [
        [name, accuracy(folder, name, "choose"), accuracy(folder, name, "report")]
        + [f"{times[name, file]:.3f}" for file in (MODEL_TFLITE, MODEL_INT8) if name != DENSE]
        for name in [*LIBRARIES, DENSE]
    ]
    click.echo("Top-1 in %, as mean and standard deviation over the seeds")
    click.echo(tabulate(rows, ["library", "validation", "test", "fp32 ms", "int8 ms"], "github", disable_numparse=True))


if __name__ == "__main__":
    main()
