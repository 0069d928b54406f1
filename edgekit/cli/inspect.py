from pathlib import Path
from typing import Any

import click

import edgekit
from edgekit.cli.common import PATH, echo, echo_json, isa_option, json_option, model_options
from edgekit.core.errors import printable
from edgekit.core.settings import DEFAULT_RATE, LARGEST_BLOCK, LEAST_RATE
from edgekit.deployment.report.table import percent, table

HEADERS = ["layer", "op", "sparsity", "multiply-adds", "if dense", "kernel", "note"]


@click.command()
@click.argument("source", type=PATH)
@isa_option
@click.option("--rate", type=click.FloatRange(LEAST_RATE), show_default=f"{DEFAULT_RATE:g}", help="As in compress.")
@click.option("--sparsity", type=click.FloatRange(0, 1, min_open=True, max_open=True), help="In the 1x1 layers.")
@click.option("--block", type=click.IntRange(1, LARGEST_BLOCK), metavar="N", show_default="1", help="As in compress.")
@click.option("--device", show_default="host", help="Where a model's gain is measured.")
@model_options
@json_option
def inspect(source: Path, as_json: bool, **arguments: Any) -> None:
    """List each layer's sparsity and multiply-adds, and which kernel takes it, or why none does.

    SOURCE is a bundle or a .tflite file. Or it is a model as for compress, whose gain is measured with no training.
    """
    result = edgekit.inspect(source, **arguments)
    if as_json:
        echo_json(result)
        return
    rows = [
        [
            printable(layer.name),
            layer.op,
            percent(layer.sparsity),
            *(f"{count:,}" if count else "" for count in (layer.multiply_adds, layer.dense_multiply_adds)),
            layer.kernel,
            printable(f"fused into {layer.fused_into}" if layer.fused_into else layer.reason or ""),
        ]
        for layer in result.layers
    ]
    kept = sum(layer.multiply_adds for layer in result.layers)
    dense = sum(layer.dense_multiply_adds for layer in result.layers)
    echo(table(HEADERS, rows, numbers={2, 3, 4}))
    echo(f"\n{printable(result.file)}: {result.bytes / 1e6:.2f} MB, {kept:,} of {dense:,} multiply-adds")
    if gain := result.estimate:
        echo(
            f"pruned like this, it takes {gain.median_ms:.3g} ms on {printable(gain.device)}, against"
            f" {gain.dense_ms:.3g} ms for dense LiteRT: {gain.ratio:.2f}x ({gain.ci95[0]:.2f} to {gain.ci95[1]:.2f})."
            " Only training can tell its accuracy."
        )
