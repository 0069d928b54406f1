"""llvm-mca's ESTIMATE of the NEON inner loops, as a share of each core's peak. Nothing is run or timed.

It takes every load to hit L1, and leaves out all but the loop. The peak is its own figure for a loop of
independent multiply-adds. For a pattern tile, the share is the mean over its three forms.
"""

import re
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import click
from tabulate import tabulate

from edgekit.runtime.loops import inner_loops

CORES = ["cortex-x3", "cortex-a710", "neoverse-n1", "cortex-a510", "cortex-a55"]
MULTIPLY_ADDS = {
    "NEON": "fmla v{}.4s, v30.4s, v31.4s",
    "NEON_FP16": "fmla v{}.8h, v30.8h, v31.8h",
    "NEON_SDOT": "sdot v{}.4s, v30.16b, v31.16b",
}
# Those that large layers get.
MAIN_TILES = ["pattern-1x4x4", "pattern-1x3x7", "pattern-1x2x7", "window-1x4x4", "window-1x2x7", "window-4x2x2"]
MAIN_TILES += ["direct-1x1x14", "direct-4x1x4"]
ITERATIONS = 100
PEAK_SUMS = 24


@cache
def cycles(program: str, core: str, instructions: Sequence[str]) -> float:
    text = "\n".join(re.sub(r"\.LBB\w+", "start", line) for line in instructions)
    command = [
        program,
        "-mtriple=aarch64",
        f"-mcpu={core}",
        f"-iterations={ITERATIONS}",
        "-all-views=0",
        "-summary-view",
    ]
    summary = subprocess.check_output(command, input=f"start:\n{text}\n", text=True)
    return int(re.findall(r"Total Cycles:\s+(\d+)", summary)[0]) / ITERATIONS


@click.command(help=__doc__)
@click.option("--llvm-mca", "program", default="llvm-mca-22", help="Older ones lack some of the cores.")
@click.option("--all-tiles", is_flag=True)
def main(program: str, all_tiles: bool) -> None:
    rows = []
    for variant, multiply_add in MULTIPLY_ADDS.items():
        independent = tuple(multiply_add.format(register) for register in range(PEAK_SUMS))
        peaks = {core: PEAK_SUMS / cycles(program, core, independent) for core in CORES}
        by_tile = defaultdict(list)
        for loop in inner_loops(variant):
            by_tile[loop.tile].append(loop)
        for tile, loops in by_tile.items():
            if not all_tiles and tile not in MAIN_TILES:
                continue
            main_loops = sorted(loops, key=lambda loop: -loop.multiply_adds)[:3]
            shares = [
                statistics.mean(
                    loop.multiply_adds / cycles(program, core, tuple(loop.instructions)) for loop in main_loops
                )
                / peaks[core]
                for core in CORES
            ]
            rows.append([variant, tile, *(f"{share:.0%}" for share in shares), sum(len(loop.spills) for loop in loops)])
    click.echo("Estimated share of peak, from llvm-mca; not measured")
    click.echo(tabulate(rows, ["variant", "tile", *CORES, "spills"], "github"))


if __name__ == "__main__":
    main()
