"""Plots accuracy against latency on flowers, for edgekit's methods and their plain alternatives, all in int8.

Bundles that are in FOLDER already are not made again. It needs the peers: pip install '.[peers]'
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
from compress_any import FLOWERS, edgekit, report_folder, time_on_host
from matplotlib import pyplot

from edgekit.bundle.folder import open_bundle
from edgekit.deployment.report.schema import Report

LARGE, SMALL = "timm:mobilenetv3_large_100.ra_in1k", "timm:mobilenetv3_small_100.lamb_in1k"
# By its bundle's name: the titles of the compressed model and the dense one, if they are plotted, and the options.
RUNS = {
    "zeros": ("zeros (the default)", "dense", [LARGE]),
    "channels": ("channel pruning", None, [LARGE, "--channels", "0.4"]),
    "smaller-input": ("input of 112x112", None, [LARGE, "--input-scale", "0.7"]),
    "small-model": (None, "MobileNetV3-Small", [SMALL]),
}


class Point(NamedTuple):
    title: str
    top1: float
    ms: float
    is_stock: bool


def points_of(bundle: Path, compressed: str | None, dense: str | None) -> Iterator[Point]:
    metrics = open_bundle(bundle).manifest.metrics
    report = Report.model_validate_json((report_folder(bundle) / "report.json").read_bytes())
    times = {engine.name: engine.median_ms for engine in report.engines}
    if compressed:
        yield Point(compressed, metrics["compressed_int8"]["top1"], times["edgekit-int8"], False)
    if dense:
        yield Point(f"{dense}, fp32", metrics["dense"]["top1"], times["litert-dense"], True)
        yield Point(f"{dense}, int8", metrics["dense_int8"]["top1"], times["litert-int8"], True)


def plot(points: list[Point], path: Path) -> None:
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7.5, 4.5), layout="constrained")
    for is_stock, marker, label in ((False, "o", "int8 on edgekit's delegate"), (True, "s", "stock LiteRT")):
        ms, top1 = zip(*((of.ms, 100 * of.top1) for of in points if of.is_stock == is_stock), strict=True)
        axes.scatter(ms, top1, marker=marker, label=label)
    for point in points:
        axes.annotate(point.title, (point.ms, 100 * point.top1), (5, 3), textcoords="offset points", fontsize=8)
    axes.set(xlabel="Latency on one server core (ms)", ylabel="Top-1 (%)", title="MobileNetV3-Large on flowers")
    axes.set_xlim(0, 1.2 * max(point.ms for point in points))
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


@click.command(help=__doc__)
@click.argument("flowers", type=Path)
@click.argument("folder", type=Path)
@click.argument("picture", type=Path)
def main(flowers: Path, folder: Path, picture: Path) -> None:
    for name, (_, _, options) in RUNS.items():
        if not (folder / name).exists():
            edgekit("compress", *options, *FLOWERS, "--data", flowers, "-o", folder / name, "--resume")
    points: list[Point] = []
    for name, (compressed, dense, _) in RUNS.items():
        if not report_folder(folder / name).exists():
            time_on_host(folder / name)
        points += points_of(folder / name, compressed, dense)
    for point in points:
        click.echo(f"{point.title}: {point.top1:.1%} in {point.ms:.2f} ms")
    plot(points, picture)


if __name__ == "__main__":
    main()
