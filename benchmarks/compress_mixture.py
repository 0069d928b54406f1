"""One whole run of a mixture, on CIFAR-10 or CamVid: time, the cost of fewer FLOPs, and file sizes.

For labels, a small CNN is trained on the same data, and FOLDER/latency.svg has it beside the points.
"""

import time
from pathlib import Path
from typing import Any

import click
from torch import nn

import edgekit
from edgekit.api.export import export
from edgekit.bundle.folder import MODEL_TFLITE, Bundle
from edgekit.bundle.points import most_accurate
from edgekit.report.plot import Mark, Series, render_plot
from edgekit.report.points import early_exit_text, points_series, score_of, title_of
from edgekit.report.summaries import format_bundle

SHARES_OF_FLOPS = (0.75, 0.5)


def small_cnn() -> nn.Module:
    layers: list[nn.Module] = []
    for channels, filters, stride in [(3, 32, 1), (32, 64, 2), (64, 64, 1), (64, 128, 2), (128, 128, 1)]:
        layers += [nn.Conv2d(channels, filters, 3, stride, 1, bias=False), nn.BatchNorm2d(filters), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(filters, 10))


def measure_small_cnn(mixture: Bundle, data: Path, folder: Path) -> Mark:
    """Trained for as many epochs, as the dense model of a bundle."""
    settings = mixture.manifest.settings
    schedule = {"dense_epochs": settings["epochs"], "epochs": 0, "batch_size": settings["batch_size"]}
    side, output = mixture.manifest.input.size[0], folder / "cnn"
    bundle = edgekit.compress(
        f"{__file__}:small_cnn", data=data, output=output, input_size=side, resume=True, **schedule
    )
    engines = edgekit.deploy(output, device="host", output=folder / "cnn-report").engines
    return Mark(
        next(e.median_ms for e in engines if e.name == "litert-dense"), bundle.manifest.metrics["dense"]["top1"]
    )


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("folder", type=Path)
@click.option("--ignore-label", type=int, help="11 for CamVid.")
@click.option("--epochs", type=int)
@click.option("--width", type=int)
def main(data: Path, folder: Path, **options: Any) -> None:
    started = time.monotonic()
    bundle = edgekit.compress("cnmm", method="mixture", data=data, output=folder / "mixture", resume=True, **options)
    click.echo(f"{format_bundle(bundle)}\n{(time.monotonic() - started) / 60:.1f} minutes")
    points, whole = bundle.manifest.points, bundle.manifest.points[-1]
    for share in SHARES_OF_FLOPS:
        point = most_accurate(point for point in points if point.flops <= share * whole.flops)
        change = score_of(point.metrics) - score_of(whole.metrics)
        click.echo(f"within {share:.0%} of the FLOPs: {point.id}, {100 * change:+.1f} points")
    alone = export(bundle.folder, point=whole.id, output=folder / "largest")
    ratio = bundle.file(MODEL_TFLITE).stat().st_size / alone.file(MODEL_TFLITE).stat().st_size
    click.echo(f"the file with all points is {ratio:.2f} times the largest alone")

    report = edgekit.deploy(bundle.folder, device="host", output=folder / "report")
    times, series = [point.median_ms for point in report.points], points_series(report)
    click.echo(f"{len(times)} points from {min(times):.2f} to {max(times):.2f} ms. {early_exit_text(report)}")
    if not bundle.manifest.segmentation:
        series.append(Series("a small CNN", [cnn := measure_small_cnn(bundle, data, folder)]))
        click.echo(f"a small CNN: {cnn.score:.1%} in {cnn.cost:.2f} ms")
    (folder / "latency.svg").write_text(render_plot(series, "median ms", title_of(whole.metrics)), encoding="utf-8")


if __name__ == "__main__":
    main()
