"""An ESTIMATE of edgekit against XNNPACK on ARM cores, for whole models on one thread. It is not a phone's time.

qemu runs the arm64 builds and counts the loops of one inference, and llvm-mca prices them. It ignores caches, and takes
every branch to be predicted. FOLDER keeps the models, as for speed.py. Builds, counts and prices are kept in
~/.cache/edgekit/estimate, so a later run repeats only what has changed.

It needs Debian's qemu-user 7.2, libstdc++6-arm64-cross and llvm-22.
"""

import itertools
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import click
from ai_edge_litert.schema_py_generated import TensorType
from emulation.cores import CAVEATS, CORES, ZEN3
from emulation.counting import Run
from emulation.functions import function_rows, loop_listings
from emulation.pricing import Estimate, estimate, llvm
from tabulate import tabulate

from edgekit.bundle import folder as files
from edgekit.bundle.graph import read_flatbuffer
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.deployment.devices.process import Placement
from edgekit.deployment.engines.base import Engine
from edgekit.deployment.engines.table import ENGINES

SPECS = {spec.name: spec for spec in ENGINES if spec.is_litert}
SPECS["litert-sparse-fp16"] = replace(SPECS["litert-sparse"], name="litert-sparse-fp16", precision="fp16")
OURS = [name for name, spec in SPECS.items() if spec.uses_delegate]
STOCK = {
    "litert-dense": "XNNPACK fp32",
    "litert-fp16": "XNNPACK fp16",
    "litert-int8": "XNNPACK int8",
    "litert-sparse": "its sparse fp32",
    "litert-sparse-fp16": "its sparse fp16",
}
SPARSE = ["litert-sparse", "litert-sparse-fp16"]
# These MobileNets have a pruned classifier. XNNPACK counts a dense one's weights, and then finds too few zeros for its
# sparse path.
MODELS = ["mobilenetv2-blocks", "mobilenetv3-blocks", "detector-blocks", "resnet18"]
ROUNDS, RUNS_PER_TURN = 30, 4
Row = dict[str, str]


@dataclass(frozen=True)
class Result:
    run: Run
    estimate: Estimate
    placement: Placement


@dataclass(frozen=True)
class Comparison:
    """One model on one core. A result is None if XNNPACK's sparse path did not run."""

    labels: Row
    results: Mapping[str, Result | None]

    def ran(self, names: Iterable[str] = SPECS) -> dict[str, Result]:
        return {name: result for name in names if (result := self.results.get(name))}

    def stock_rows(self) -> Iterator[Row]:
        cycles = {name: _millions(result) for name, result in self.ran(STOCK).items()}
        if asked := [name for name in STOCK if name in self.results]:
            yield self.labels | {STOCK[name]: cycles.get(name, "did not run") for name in asked}

    def ratio_rows(self) -> Iterator[Row]:
        for ours in self.ran(OURS).values():
            plan = ours.placement["plan"]
            yield self.labels | {
                "edgekit": ours.run.spec.precision,
                "Mcycles": _millions(ours),
                "partitions": f"{sum(entry['source'] == 'edgekit' for entry in plan)} / {len(plan)}",
                **{
                    f"times {STOCK[name]}": f"{stock.estimate.cycles / ours.estimate.cycles:.2f}"
                    for name, stock in self.ran(STOCK).items()
                },
            }

    def real_times(self) -> dict[str, float]:
        """Median ms on this machine. The engines take turns, and the first run of each turn refills the caches."""
        times: dict[str, list[float]] = {name: [] for name in self.ran()}
        with ExitStack() as stack:
            engines = {name: stack.enter_context(result.run.natively()) for name, result in self.ran().items()}
            for name, result in self.ran().items():
                engines[name].run(*result.run.inputs())
            for _, name in itertools.product(range(ROUNDS), engines):
                times[name] += engines[name].time(RUNS_PER_TURN)[1:]
        return {name: statistics.median(each) for name, each in times.items()}


def _millions(result: Result) -> str:
    return f"{result.estimate.cycles / 1e6:.2f}"


def _compare(model: str, runs_by_core: Mapping[str, Sequence[Run]]) -> Iterator[Comparison]:
    # XNNPACK takes its sparse path by the graph and the precision, so one core answers for all.
    goes_sparse: dict[str, bool] = {}
    for core, runs in runs_by_core.items():
        if not runs:
            raise EdgekitError(f"none of those engines runs {model} on {core}")
        results: dict[str, Result | None] = dict.fromkeys(run.spec.name for run in runs)
        for run in runs:
            name = run.spec.name
            say(f"{model} on {core}: {name}")
            if name in SPARSE and name not in goes_sparse:
                # fp16 only adds conditions to those of fp32.
                goes_sparse[name] = goes_sparse.get("litert-sparse", True) and run.takes_sparse_path()
            if goes_sparse.get(name, True):
                loops, placement = run.count()
                results[name] = Result(run, estimate(loops, run.core), placement)
        yield Comparison({"model": model, "core": core}, results)


def _bundle_folder(name: str, folder: Path) -> Path:
    if not (folder / name / files.MANIFEST).exists():
        # torch takes longer to import than a small estimate takes.
        from workloads import WORKLOADS, bundle_of  # noqa: PLC0415

        if name not in WORKLOADS:
            raise EdgekitError(f"{name} is neither a bundle in {folder} nor a workload")
        folder.mkdir(parents=True, exist_ok=True)
        bundle_of(name, folder)
    return folder / name


def _workload_specs(name: str, folder: Path, specs: Iterable[Engine]) -> Iterator[Engine]:
    bundle = _bundle_folder(name, folder)
    return (replace(spec, file=str(bundle / spec.file)) for spec in specs if (bundle / spec.file).exists())


def _pair_specs(pruned: Path, dense: Path, specs: Iterable[Engine]) -> Iterator[Engine]:
    is_int8 = any(tensor.type == TensorType.INT8 for tensor in read_flatbuffer(dense).subgraphs[0].tensors)
    for spec in specs:
        if (spec.precision == "int8") == is_int8:
            yield replace(spec, file=str(dense if spec.file in (files.DENSE_TFLITE, files.DENSE_INT8) else pruned))


def _echo_table(title: str, rows: Iterable[Row]) -> None:
    if listed := list(rows):
        click.echo(f"\n{title}\n\n{tabulate(listed, 'keys', 'github', disable_numparse=True)}")


def _echo_costliest(comparison: Comparison, functions: int, loops: int) -> None:
    for name, result in comparison.ran().items():
        title = f"{', '.join(comparison.labels.values())}, {name}: an estimated {_millions(result)} Mcycles"
        if functions or loops:
            _echo_table(title, itertools.islice(function_rows(result.estimate), functions or loops))
        for listing in itertools.islice(loop_listings(result.estimate), loops):
            click.echo(f"\n{listing}", nl=False)


def _echo_check(comparisons: Sequence[Comparison]) -> None:
    clocks, ratios, errors = [], [], []
    for comparison in comparisons:
        real, results = comparison.real_times(), comparison.ran()
        cycles = {name: result.estimate.cycles for name, result in results.items()}
        for name, result in results.items():
            row = {"engine": name, "ms": f"{real[name]:.2f}", "Mcycles": _millions(result)}
            clocks.append(comparison.labels | row | {"cycles per ns": f"{cycles[name] / real[name] / 1e6:.2f}"})
        for ours, stock in itertools.product(comparison.ran(OURS), comparison.ran(STOCK)):
            estimated, measured = cycles[stock] / cycles[ours], real[stock] / real[ours]
            errors.append(estimated / measured - 1)
            row = {"engine": ours, "against": stock, "estimated": f"{estimated:.2f}", "measured": f"{measured:.2f}"}
            ratios.append(comparison.labels | row | {"error": f"{errors[-1]:+.0%}"})
    _echo_table("Real times. A perfect estimate would give the clock's GHz in every row.", clocks)
    _echo_table("Estimated ratios against measured ones. A positive error flatters edgekit.", ratios)
    if errors:
        mean = statistics.mean(map(abs, errors))
        click.echo(f"\nThe error is from {min(errors):+.0%} to {max(errors):+.0%}, and its mean size is {mean:.0%}.")


def _echo_summary(comparisons: Sequence[Comparison]) -> None:
    _echo_table("Stock LiteRT, estimated Mcycles", (row for each in comparisons for row in each.stock_rows()))
    _echo_table("edgekit, estimated", (row for each in comparisons for row in each.ratio_rows()))
    shares = [result.estimate.priced_share for each in comparisons for result in each.ran().values()]
    click.echo("\nAn ESTIMATE by llvm-mca that ignores caches and mispredicted branches, and not a phone's time.")
    if shares:
        click.echo(f"At least {min(shares):.1%} of each run's instructions were priced, and the rest at their mean.")
    for core in CAVEATS.keys() & {each.labels["core"] for each in comparisons}:
        click.echo(CAVEATS[core])


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path), required=False)
@click.option(
    "--model", "models", multiple=True, help=f"A workload, or a bundle in FOLDER. By default {', '.join(MODELS)}."
)
@click.option(
    "--pair",
    nargs=2,
    metavar="PRUNED DENSE",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="Two .tflite files, both float or both int8, in place of FOLDER.",
)
@click.option("--core", "cores", type=click.Choice(CORES), multiple=True, help="By default cortex-x3 and cortex-a510.")
@click.option("--engine", "engines", type=click.Choice(SPECS), multiple=True, help="By default, all.")
@click.option(
    "--tree",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=Path(__file__).parent.parent,
    help="The checkout whose C code is built. By default, this one.",
)
@click.option("--option", "options", metavar="KEY=VALUE", multiple=True, help="For the delegate, such as claim=all.")
@click.option("--functions", type=click.IntRange(0), default=0, help="Lists this many of the costliest functions.")
@click.option("--loops", type=click.IntRange(0), default=0, help="Prints this many of the costliest loops.")
@click.option("--check", is_flag=True, help="Estimates this machine, a quiet Zen 3, and compares with real times.")
def main(
    folder: Path | None,
    models: Sequence[str],
    pair: tuple[Path, Path] | None,
    cores: Sequence[str],
    engines: Sequence[str],
    tree: Path,
    options: Sequence[str],
    functions: int,
    loops: int,
    check: bool,
) -> None:
    if bool(pair) == bool(folder) or (pair and models):
        raise click.UsageError("Give either FOLDER, with any --model, or --pair.")
    if check and (cores or f"Host CPU: {ZEN3.name}" not in llvm("mca", ["--version"])):
        raise click.UsageError("--check takes no --core, and needs a Zen 3: qemu must have all that the host has.")
    cores = [ZEN3.name] if check else cores or ["cortex-x3", "cortex-a510"]
    wanted = [SPECS[name] for name in engines or SPECS]
    chosen = {pair[0].name: list(_pair_specs(*pair, wanted))} if pair else {}
    if folder:
        chosen = {name: list(_workload_specs(name, folder, wanted)) for name in models or MODELS}
    delegate_options = tuple(option.partition("=")[::2] for option in options)

    comparisons = []
    for model, specs in chosen.items():
        runs_by_core = {
            core: [Run(spec, CORES[core], tree, delegate_options) for spec in specs if CORES[core].can_run(spec)]
            for core in cores
        }
        for comparison in _compare(model, runs_by_core):
            _echo_costliest(comparison, functions, loops)
            comparisons.append(comparison)
    _echo_summary(comparisons)
    if check:
        _echo_check(comparisons)


if __name__ == "__main__":
    try:
        main()
    except EdgekitError as error:
        raise SystemExit(f"Error: {error}") from None
