"""Gates, gradual and hard pruning of a caption decoder, beside small dense decoders of the same size.

The encoder stays frozen. Each row gets two trials, and validation CIDEr chooses between them: two learning rates, or
for hard pruning two criteria. Scores and ratios come from exported files. Each run is kept in FOLDER as it ends, and a
second call does only what is missing.
"""

import json
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import torch
from safetensors.torch import load_file, load_model, save_file, save_model
from tabulate import tabulate
from torch import Tensor, nn

from edgekit.core.settings import CompressSettings, Criterion
from edgekit.methods.weights import WeightPruning
from edgekit.models import loading
from edgekit.tasks.captioning.data import CaptionSplits, read_caption_splits
from edgekit.tasks.captioning.export import read_decoder_rate, write_tflite
from edgekit.tasks.captioning.network import CELLS, SPARSE_DROPOUT, Captioner, Decoder
from edgekit.tasks.captioning.running import open_captioner, to_text
from edgekit.tasks.captioning.scoring import bootstrap_difference, hash_captions, judge
from edgekit.tasks.captioning.settings import CaptionerSettings
from edgekit.tasks.captioning.training import DecoderTrainer, cache_features
from edgekit.tasks.captioning.vocabulary import Vocabulary
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import best_hardware
from edgekit.training.loop import Stage

PAPER = CaptionerSettings()
SIDE = 160
DENSE, LONGER, SMALL = "dense", "dense, trained on", "small dense"
SPARSITIES = (0.9, 0.975)
LEARNING_RATES = (0.12, 0.04)


class Row(NamedTuple):
    cell: str
    method: str = DENSE
    sparsity: float | None = None


class Run(NamedTuple):
    row: Row
    learning_rate: float | None = None
    criterion: Criterion | None = None

    def file(self, folder: Path, suffix: str) -> Path:
        return folder / f"{'-'.join(map(str, [*self.row, self.criterion or self.learning_rate]))}.{suffix}"


def trials(row: Row) -> list[Run]:
    if row.method == DENSE:
        return [Run(row)]
    if row.method == "hard":
        return [Run(row, LEARNING_RATES[0]), Run(row, LEARNING_RATES[0], "class-distribution")]
    return [Run(row, rate) for rate in LEARNING_RATES]


ROWS = [
    *(Row("lstm", method, sparsity) for sparsity in SPARSITIES for method in ("gates", "gradual", "hard", SMALL)),
    *(Row("gru", "gates", sparsity) for sparsity in SPARSITIES),
    Row("lstm", LONGER),
]


class Cached(nn.Module):
    """Stands in for the encoder: the "image" is one row of cached features."""

    def forward(self, image: Tensor) -> Tensor:
        return image


@cache
def dataset(data: Path) -> tuple[CaptionSplits, Vocabulary]:
    splits = read_caption_splits(data)
    return splits, Vocabulary(splits.train.captions())


def save_features(data: Path, folder: Path) -> None:
    if (path := folder / "features.safetensors").exists():
        return
    loaded, hardware = loading.load_model(PAPER.encoder, None), best_hardware()
    hardware.place_model(loaded.module)
    spec = loaded.spec.model_copy(update={"size": (SIDE, SIDE)})
    splits = dataset(data)[0].by_role().items()
    save_file({role: cache_features(loaded.module, s.images, spec, hardware, 32, folder) for role, s in splits}, path)


def size_of(decoder: Decoder, sparsity: float = 0) -> float:
    return sum(tensor.numel() * (1 - sparsity * (tensor.dim() > 1)) for tensor in decoder.parameters())


def train(run: Run, trainer: DecoderTrainer, folder: Path) -> Decoder:
    cell, method, sparsity = run.row
    build = partial(
        Decoder, CELLS[f"captioner-{cell}"](), len(trainer.vocabulary.words), trainer.features["train"].shape[2]
    )
    decoder = build(PAPER.hidden_size).to(trainer.hardware.device)
    if method == SMALL:
        size = size_of(decoder, sparsity)
        decoder = next(small for hidden in range(2, PAPER.hidden_size) if size_of(small := build(hidden)) >= size)
        decoder.to(trainer.hardware.device).dropout = SPARSE_DROPOUT
    if method in (DENSE, SMALL):
        trainer.train_dense(decoder)
        return decoder
    load_model(decoder, Run(Row(cell)).file(folder, "safetensors"))
    if method == LONGER:
        trainer.fit(decoder, Stage(method, trainer.settings.epochs, 0, decoder.loss))
        return decoder
    return WeightPruning(decoder, torch.empty(0), trainer.settings).compress(decoder, trainer)[0]


def evaluate(decoder: Decoder, trainer: DecoderTrainer, scratch: Path) -> dict[str, Any]:
    inputs = {role: trainer.features[role][:, None, None].float().numpy() for role in ("choose", "report")}
    path, seen = scratch / "model.tflite", hash_captions(map(" ".join, trainer.splits.train.captions()))
    write_tflite(Captioner(Cached(), decoder), inputs["choose"][0], PAPER.beam, path, is_sparse=True)
    model, results = open_captioner(path, threads=1), {}
    for role, features in inputs.items():
        texts = [to_text(model.caption(image).words, trainer.vocabulary.words) for image in features]
        judged = judge(texts, trainer.splits.by_role()[role].images, seen)
        results[role] = judged.metrics | {"by_image": judged.cider_by_image.tolist()}
    return results | {"parameters": round(size_of(decoder) / read_decoder_rate(path))}


def do_run(data: Path, folder: Path, epochs: int, dense_epochs: int, run: Run) -> None:
    """On one core, which is quicker in all than sharing out each step."""
    if run.file(folder, "json").exists():
        return
    torch.set_num_threads(1)
    torch.manual_seed(0)
    # A small decoder gets as many epochs as a pruned one has had in all.
    schedule = {"epochs": epochs, "dense_epochs": dense_epochs + epochs * (run.row.method == SMALL)}
    settings = CompressSettings(
        method=run.row.method,
        sparsity=run.row.sparsity,
        learning_rate=run.learning_rate,
        criterion=run.criterion,
        **schedule,
    )
    checkpoints = Checkpoints(run.file(folder, "checkpoints"), settings.model_dump(), resume=True)
    trainer = DecoderTrainer(
        *dataset(data), best_hardware(), checkpoints, settings, load_file(folder / "features.safetensors")
    )
    decoder = train(run, trainer, folder)
    if run.row.method == DENSE:
        save_model(decoder, str(run.file(folder, "safetensors")))
    with tempfile.TemporaryDirectory() as scratch:
        results = evaluate(decoder, trainer, Path(scratch)) | {"loss": trainer.validate(decoder, str(run))}
    run.file(folder, "json").write_text(json.dumps(results))
    checkpoints.remove()


def table_row(folder: Path, row: Row) -> dict[str, str]:
    tried = {run: json.loads(run.file(folder, "json").read_bytes()) for run in trials(row)}
    best = max(tried, key=lambda run: tried[run]["choose"]["cider"])
    result, dense = tried[best], json.loads(Run(Row(row.cell)).file(folder, "json").read_bytes())
    test = result["report"]
    change = bootstrap_difference(np.array(dense["report"]["by_image"]), np.array(test["by_image"]))
    low, high = (1 + end / dense["report"]["cider"] for end in change.ci95)
    return {
        "decoder": f"{row.cell.upper()}, {row.method}" + (f" {row.sparsity:.1%}" if row.sparsity else ""),
        "parameters": f"{result['parameters']:,}",
        "ratio": f"{dense['parameters'] / result['parameters']:.1f}",
        "chosen": str(best.criterion or best.learning_rate or ""),
        "validation CIDEr": f"{result['choose']['cider']:.3f}",
        "BLEU-4": f"{test['bleu4']:.3f}",
        "CIDEr": f"{test['cider']:.3f}",
        "of dense": f"{test['cider'] / dense['report']['cider']:.1%} ({low:.0%} to {high:.0%})"
        if row.method != DENSE
        else "",
        "words": f"{test['caption_words']:.1f}",
        "novel": f"{test['novel_captions']:.0%}",
    }


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("folder", type=Path)
@click.option("--dense-epochs", default=6)
@click.option("--epochs", default=3, help="Of pruning.")
@click.option("--workers", default=2)
def main(data: Path, folder: Path, dense_epochs: int, epochs: int, workers: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # Refuses a folder whose runs had other data or another schedule.
    schedule = {"data": dataset(data)[0].fingerprint(), "dense_epochs": dense_epochs, "epochs": epochs}
    Checkpoints(folder / "schedule", schedule, resume=True).save("started", {})
    save_features(data, folder)
    dense_rows = [Row("lstm"), Row("gru")]
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for stage in (dense_rows, ROWS):
            runs = [run for row in stage for run in trials(row)]
            list(pool.map(partial(do_run, data, folder, epochs, dense_epochs), runs))
    rows = [table_row(folder, row) for row in dense_rows + ROWS]
    click.echo("On the test split. Intervals are 95%, from a paired bootstrap over its images.")
    click.echo(tabulate(rows, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
