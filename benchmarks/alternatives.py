"""Draws accuracy against latency on flowers, for edgekit's methods and their plain alternatives.

Bundles and reports that are in FOLDER already are not made again.
"""

from pathlib import Path

import click
from compress_any import edgekit, report_folder, time_on_host

LARGE, SMALL = "timm:mobilenetv3_large_100.ra_in1k", "timm:mobilenetv3_small_100.lamb_in1k"
RUNS = {
    "zeros": [LARGE, "--int8"],
    "channels": [LARGE, "--int8", "--channels", "0.4"],
    "smaller-input": [LARGE, "--int8", "--input-scale", "0.7"],
    "small-model": [SMALL, "--max-drop", "1", "--profile", "quick"],
}


@click.command(help=__doc__)
@click.argument("flowers", type=Path)
@click.argument("folder", type=Path)
@click.argument("picture", type=Path)
def main(flowers: Path, folder: Path, picture: Path) -> None:
    for name, options in RUNS.items():
        if not (folder / name).exists():
            edgekit("compress", *options, "--input-size", "160", "--data", flowers, "-o", folder / name, "--resume")
    for name in RUNS:
        if not report_folder(folder / name).exists():
            time_on_host(folder / name)
    edgekit("report", *(report_folder(folder / name) for name in RUNS), "-o", picture)


if __name__ == "__main__":
    main()
