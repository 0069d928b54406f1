"""One whole run of a mixture, on CIFAR-10 or CamVid: time, the cost of fewer FLOPs, and file sizes.

For labels, a small CNN is trained on the same data, and FOLDER/latency.svg has it beside the points.
"""

import time
from pathlib import Path
from typing import Any

import click
from small_cnn import measure_small_cnn
from tabulate import tabulate

import edgekit
from edgekit.api.export import export
from edgekit.bundle.folder import MODEL_TFLITE
from edgekit.core.settings import CompressSettings
from edgekit.deployment.report.plot import Series, render_plot
from edgekit.deployment.report.points import early_exit_text, points_series, points_table, score_of, title_of
from edgekit.tasks.mixture.points import most_accurate
from edgekit.tasks.table import format_bundle

SHARES_OF_FLOPS = (0.75, 0.5)


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("folder", type=Path)
@click.option("--ignore-label", type=int, help="11 for CamVid.")
@click.option("--epochs", type=int)
@click.option("--width", type=int)
@click.option("--depth", type=int)
@click.option("--int8", is_flag=True)
@click.option("--rate", type=float)
@click.option("--sparsity", type=float)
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
    series = points_series(report)
    click.echo(
        f"{tabulate(points_table(report), 'firstrow', 'github', disable_numparse=True)}\n{early_exit_text(report)}"
    )
    if not bundle.manifest.segmentation:
        schedule = CompressSettings(**{name: bundle.manifest.settings[name] for name in ("epochs", "batch_size")})
        series.append(Series("a small CNN", [cnn := measure_small_cnn(data, bundle.manifest.input, schedule, folder)]))
        click.echo(f"a small CNN: {cnn.score:.1%} in {cnn.cost:.2f} ms")
    (folder / "latency.svg").write_text(render_plot(series, "median ms", title_of(whole.metrics)), encoding="utf-8")


if __name__ == "__main__":
    main()
