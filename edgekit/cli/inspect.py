from pathlib import Path

import click

import edgekit
from edgekit.cli.common import PATH, echo_json, isa_option, json_option
from edgekit.report.table import percent, printable, table

HEADERS = ["layer", "op", "sparsity", "multiply-adds", "if dense", "kernel", "note"]


@click.command()
@click.argument("source", metavar="BUNDLE_OR_TFLITE", type=PATH)
@isa_option
@json_option
def inspect(source: Path, isa: str, as_json: bool) -> None:
    """List each layer's sparsity and multiply-adds, and which kernel takes it, or why none does."""
    result = edgekit.inspect(source, isa=isa)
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
    click.echo(table(HEADERS, rows, numbers={2, 3, 4}))
    click.echo(f"\n{printable(result.file)}: {result.bytes / 1e6:.2f} MB, {kept:,} of {dense:,} multiply-adds")
