"""What blocks cost in accuracy, and how much of that reordering channels wins back.

Each row prunes the 1x1 layers of the same dense model as `compress` does, to the same sparsity and with the same
training. It is scored in PyTorch on the split that reports, which no choice uses. DATA is an image folder.
"""

import copy
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import click
import torch
from tabulate import tabulate
from torch import Tensor, nn

from edgekit.core.settings import CompressSettings
from edgekit.data.folders import read_splits
from edgekit.methods.pattern.method import PatternPruning
from edgekit.models.loading import load_model
from edgekit.tasks.classification.baseline import prepare_dense
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.images import Trainer
from edgekit.training.job import hardware_for
from edgekit.training.loop import PatternLoop


class InOriginalOrder(PatternPruning):
    def reordered(self, dense: nn.Module, trainer: PatternLoop, budgets: Mapping[str, int]) -> nn.Module:
        return copy.deepcopy(dense)


ROWS = {
    "unstructured": (1, PatternPruning),
    "blocks-of-4": (4, InOriginalOrder),
    "blocks-of-4-reordered": (4, PatternPruning),
    "blocks-of-2": (2, InOriginalOrder),
    "blocks-of-2-reordered": (2, PatternPruning),
}


def scores(trainer: Trainer, model: nn.Module) -> Tensor:
    return trainer.outputs(model, trainer.splits.report.samples, "scoring").log_softmax(1)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="timm:mobilenetv2_100.ra_in1k", show_default=True)
@click.option("--sparsity", "sparsities", type=float, multiple=True, default=[0.8], show_default=True)
@click.option("--row", "rows", type=click.Choice(list(ROWS)), multiple=True, help="By default, all.")
@click.option("--epochs", type=click.IntRange(0), default=1, show_default=True)
@click.option("--input-size", type=click.IntRange(32), default=160, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def main(
    data: Path, model: str, sparsities: Sequence[float], rows: Sequence[str], epochs: int, input_size: int, seed: int
) -> None:
    splits, loaded = read_splits(data), load_model(model, None, False, None)
    dense, spec = loaded.module, loaded.image_spec.model_copy(update={"size": (input_size, input_size)})
    image = torch.zeros(1, spec.channels, *spec.size)
    hardware, labels = hardware_for(dense, image), torch.tensor([label for _, label in splits.report.samples])
    hardware.place_model(dense)
    with tempfile.TemporaryDirectory(prefix="edgekit-") as scratch:

        def trainer_with(settings: CompressSettings) -> Trainer:
            return Trainer(
                splits, spec, hardware, Checkpoints(Path(tempfile.mkdtemp(dir=scratch)), {}, False), settings
            )

        trainer = trainer_with(CompressSettings(dense_epochs=0, seed=seed))
        prepare_dense(dense, loaded.is_trained, trainer)
        wanted, table = scores(trainer, dense), []
        for sparsity, row in ((sparsity, row) for sparsity in sparsities for row in rows or ROWS):
            (block, method), started = ROWS[row], time.process_time()
            settings = CompressSettings(sparsity=sparsity, block=block, epochs=epochs, seed=seed)
            pruning = method(dense, image.to(hardware.device), settings)
            pruned, compression = pruning.compress(dense, trainer_with(settings))
            found = scores(trainer, pruned)
            table.append(
                {
                    "1x1 layers": row,
                    "zeros": f"{compression.sparsity:.1%}",
                    "top-1": f"{(found.argmax(1) == labels).float().mean():.1%}",
                    "KL divergence from dense": f"{(wanted.exp() * (wanted - found)).sum(1).mean():.3f}",
                    "CPU seconds": f"{time.process_time() - started:.0f}",
                }
            )
            click.echo(table[-1], err=True)
    click.echo(f"dense: {(wanted.argmax(1) == labels).float().mean():.1%} top-1 on {len(labels)} images ({hardware})")
    click.echo(tabulate(table, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
