"""Quality and speed of `edgekit.prune` on DistilBERT, with default settings and no labels.

SST2 is a folder with GLUE's train.tsv and dev.tsv. It needs the peers: pip install '.[peers]'
"""

import csv
import random
import time
from pathlib import Path

import click
import torch
from compress_any import deploy_option, time_on_host
from distilbert import NAME, DistilBert
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import AutoTokenizer

import edgekit

TOKENS, TRAINING_SENTENCES, BATCH = 64, 1024, 8


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def examples(rows: list[dict[str, str]]) -> list[tuple[tuple[Tensor, Tensor], int]]:
    tokens = AutoTokenizer.from_pretrained(NAME)(
        [row["sentence"] for row in rows], padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt"
    )
    inputs = zip(tokens["input_ids"].int(), tokens["attention_mask"].int(), strict=True)
    return list(zip(inputs, (int(row["label"]) for row in rows), strict=True))


@click.command(help=__doc__)
@click.argument("sst2", type=Path)
@click.argument("bundle", type=Path)
@deploy_option
def main(sst2: Path, bundle: Path, deploy: bool) -> None:
    train = examples(random.Random(0).sample(read_rows(sst2 / "train.tsv"), TRAINING_SENTENCES))
    dev, started = examples(read_rows(sst2 / "dev.tsv")), time.monotonic()

    def accuracy(model: nn.Module) -> float:
        right = [model(*inputs).argmax(1) == labels for inputs, labels in DataLoader(dev, BATCH)]
        return torch.cat(right).float().mean().item()

    loader = DataLoader(train, BATCH, shuffle=True)
    metrics = edgekit.prune(DistilBert(), loader, output=bundle, metric=accuracy, resume=True).manifest.metrics
    click.echo(f"{metrics} in {(time.monotonic() - started) / 60:.1f} minutes")
    if deploy:
        time_on_host(bundle)


if __name__ == "__main__":
    main()
