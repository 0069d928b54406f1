"""edgekit against XNNPACK, MNN, ncnn and ONNX Runtime on this machine: batch 1, whole models, untuned defaults.

Engines take turns, and every output is checked first. The models are made once, and kept in FOLDER.
It needs the peers: pip install '.[peers]'
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import speed_tables as tables
from races import Bench
from speed_tables import Row
from tabulate import tabulate
from workloads import AS_COMPRESS, BLOCKS, HEADLINE, LARGER_IMAGES, MOBILE, TRANSFORMERS, UNPROMISING, WORKLOADS

from edgekit.core.progress import say
from edgekit.deployment.devices.host import Host
from edgekit.runtime import DELEGATE, built


class Part(NamedTuple):
    tables: Sequence[Callable[[Bench, str], Iterator[Row]]]
    workloads: Iterable[str]


PARTS = {
    "headline": Part([tables.headline], HEADLINE),
    "mobile": Part([tables.headline], MOBILE),
    "int8": Part([tables.int8, tables.int8_error, tables.costs], [*BLOCKS, "vgg16"]),
    "transformers": Part([tables.transformers, tables.costs], TRANSFORMERS),
    "as-compress": Part([tables.as_compress], AS_COMPRESS),
    "threads": Part([tables.threads], [*MOBILE, "vgg16", "resnet50"]),
    "avx2": Part([tables.avx2], ["vgg16"]),
    "unpromising": Part([tables.unpromising], UNPROMISING),
    "pixels": Part([tables.pixels], LARGER_IMAGES),
    "costs": Part([tables.costs], HEADLINE),
    "against": Part([tables.against], HEADLINE | BLOCKS | TRANSFORMERS),
}
LOADING = "loading"


def _selected(models: Sequence[str], folder_of_models: Path | None) -> set[str]:
    names = set(models or WORKLOADS) - {"mobile"}
    if "mobile" in models:
        names |= {name for name in WORKLOADS if name.startswith(tuple(MOBILE))}
    if folder_of_models is None and (missing := {name for name in names - set(models) if WORKLOADS[name].needs_models}):
        say(f"without --models, these are left out: {', '.join(sorted(missing))}")
        names -= missing
    return names


def _echo_table(rows: Iterable[Row]) -> None:
    click.echo(f"\n{tabulate(list(rows), 'keys', 'github', disable_numparse=True)}")


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option(
    "--part",
    "parts",
    type=click.Choice([*PARTS, LOADING]),
    multiple=True,
    help="By default, all. `mobile` is the headline of the seven mobile networks.",
)
@click.option(
    "--model",
    "models",
    type=click.Choice([*WORKLOADS, "mobile"]),
    multiple=True,
    help="By default, all. `mobile` is those seven and their variants.",
)
@click.option(
    "--models",
    "folder_of_models",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder that has rlfn_x2.onnx.",
)
@click.option(
    "--against",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="Another build of the delegate to race. Other parts then run only if they are named.",
)
@click.option("--rounds", type=click.IntRange(5), default=20)
def main(
    folder: Path,
    parts: Sequence[str],
    models: Sequence[str],
    folder_of_models: Path | None,
    against: Path | None,
    rounds: int,
) -> None:
    if against:
        parts = list(dict.fromkeys([*parts, "against"]))
    elif "against" in parts:
        raise click.UsageError("That part needs --against.")
    parts = parts or [part for part in PARTS if part not in ("mobile", "against")] + [LOADING] * (not models)
    folder.mkdir(parents=True, exist_ok=True)
    bench, selected = Bench(folder, rounds, folder_of_models, against), _selected(models, folder_of_models)
    chosen = [
        (table, [name for name in PARTS[part].workloads if name in selected])
        for part in parts
        if part in PARTS
        for table in PARTS[part].tables
    ]
    for name in {name: None for _, names in chosen for name in names}:
        bench.bundle(name)
    click.echo(
        f"{Host().record.cpu}. Ratios have their 95% intervals."
        " ncnn and ONNX Runtime are timed from Python, and so is MNN on models that are not classifiers."
    )
    for measure, names in chosen:
        rows = []
        for name in names:
            say(f"{measure.__name__}: {name}")
            rows += measure(bench, name)
        if rows:
            _echo_table(rows)
    if LOADING in parts:
        _echo_table(tables.loading(bench))
    click.echo(
        f"\nThe stripped Android arm64 library has {(built('android-arm64') / DELEGATE).stat().st_size / 1e6:.2f} MB."
    )


if __name__ == "__main__":
    main()
