from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import edgekit
from edgekit.cli.common import PATH, echo, echo_json, json_option, measuring_options
from edgekit.core.errors import printable
from edgekit.core.settings import DEFAULT_TRIALS, DEFAULT_TUNING_FILE, MOST_TRIALS
from edgekit.deployment.report.table import table

if TYPE_CHECKING:
    from edgekit.deployment.bench.tuning import TunedEngine


@click.command()
@click.argument("bundle", type=PATH)
@click.option("--device", show_default="the only phone", help="host, a serial or HOST:PORT.")
@click.option("-o", "--output", type=PATH, default=DEFAULT_TUNING_FILE, help="The tuning file to write.")
@click.option(
    "--trials", type=click.IntRange(1, MOST_TRIALS), default=DEFAULT_TRIALS, help="Tilings to try for each layer."
)
@measuring_options
@json_option
def tune(bundle: Path, as_json: bool, **arguments: Any) -> None:
    """Time tiles, blocks or work-groups for each of BUNDLE's layers on a device, and save the best.

    BUNDLE may also be a .tflite file.
    """
    result = edgekit.tune(bundle, **arguments)
    if as_json:
        echo_json(result)
        return
    echo("\n\n".join(map(_format_engine, result.engines)))
    for item in result.skipped:
        echo(f"{item.name} was skipped: {printable(item.reason)}")
    echo(f"\nwrote {printable(result.file)}, for 'edgekit deploy --tuning' and the delegate's option 'tuning'")


def _format_engine(engine: "TunedEngine") -> str:
    rows = [
        [layer.name, *(text for c in (layer.default, layer.choice) for text in (c, f"{layer.times_ms[c]:.3f}"))]
        for layer in engine.layers
        if layer.choice != layer.default
    ]
    name = engine.name + " (on a SOFTWARE GPU)" * engine.software_gpu
    if not rows:
        return f"{name}: {engine.untuned_ms:.3f} ms; nothing that was tried is surely faster than the defaults"
    return (
        f"{table(['layer', 'default', 'ms', 'tuned', 'ms'], rows, numbers={2, 4})}\n"
        f"{name}: from {engine.untuned_ms:.3f} to {engine.tuned_ms:.3f} ms,"
        f" {engine.ratio:.2f}x ({engine.ci95[0]:.2f} to {engine.ci95[1]:.2f})"
    )
