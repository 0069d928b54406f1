"""The four pruning rules beside the true best, on a mixture small enough to enumerate, with sampling and without.

Each row has the test score of the last exit's network that validation data chooses within a share of the FLOPs.
FOLDER gets a plot for each way of training, and keeps the two mixtures for a second call.
"""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import get_args

import click
from tabulate import tabulate

import edgekit
from edgekit.bundle.folder import MANIFEST, open_bundle
from edgekit.core.settings import CompressSettings
from edgekit.data.folders import read_splits
from edgekit.deployment.report.plot import Mark, Series, render_plot
from edgekit.tasks.mixture.bundles import load_mixture
from edgekit.tasks.mixture.frontier import Candidate, frontier
from edgekit.tasks.mixture.grid import Network
from edgekit.tasks.mixture.rules import Pruner
from edgekit.tasks.mixture.settings import Rule
from edgekit.tasks.mixture.training import MixtureTrainer
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.hardware import best_hardware
from edgekit.training.pixels import decode

SHAPE = {"depth": 2, "scales": 2}
SHARES_OF_FLOPS = (1, 0.9, 0.8, 0.7, 0.6, 0.5)


def every_network(whole: Network) -> set[Network]:
    subsets = (itertools.compress(whole.blocks, kept) for kept in itertools.product((0, 1), repeat=len(whole.blocks)))
    return {network for blocks in subsets if (network := Network.connected(whole.end, blocks)).blocks}


def compare_rules(data: Path, folder: Path) -> list[Series]:
    bundle, splits, hardware = open_bundle(folder), read_splits(data), best_hardware()
    model = load_mixture(bundle)
    hardware.place_model(model)
    choose, report = (decode(s.samples, None, bundle.manifest.input, folder) for s in (splits.choose, splits.report))
    checkpoints = Checkpoints(folder / "unused", {}, resume=False)
    on_validation = MixtureTrainer(
        choose, choose, model.grid.classes, hardware, checkpoints, CompressSettings(batch_size=128)
    )
    validate, test = (cache(partial(t.score, model)) for t in (on_validation, replace(on_validation, choose=report)))

    def curve(name: str, networks: Iterable[Network]) -> Series:
        best = frontier(Candidate(network, model.grid.flops(network), validate(network)) for network in networks)
        return Series(name, [Mark(point.flops / model.grid.flops(model.whole), test(point.network)) for point in best])

    pruner = partial(Pruner, model.grid, model.probabilities(), loss=partial(on_validation.quick_loss, model))
    curves = [curve(rule, pruner(rule).sequence(model.whole)) for rule in get_args(Rule)]
    return [*curves, curve("true best", every_network(model.whole))]


def score_within(curve: Series, share: float) -> str:
    return next((f"{mark.score:.1%}" for mark in reversed(curve.marks) if mark.cost <= share), "")


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("folder", type=Path)
@click.option("--epochs", default=10)
@click.option("--width", default=32)
def main(data: Path, folder: Path, **size: int) -> None:
    rows = []
    for name, sampling in (("sampled", True), ("expected", False)):
        if not (folder / name / MANIFEST).exists():
            edgekit.compress(
                "cnmm",
                method="mixture",
                data=data,
                output=folder / name,
                sampling=sampling,
                resume=True,
                **SHAPE,
                **size,
            )
        curves = compare_rules(data, folder / name)
        (folder / f"{name}.svg").write_text(render_plot(curves, "share of the FLOPs", "top-1"), encoding="utf-8")
        rows += [[name, curve.name, *(score_within(curve, share) for share in SHARES_OF_FLOPS)] for curve in curves]
    click.echo(tabulate(rows, ["paths", "rule", *(f"{share:.0%}" for share in SHARES_OF_FLOPS)], "github"))


if __name__ == "__main__":
    main()
