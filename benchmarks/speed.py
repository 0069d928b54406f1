"""edgekit against XNNPACK, MNN, ncnn and ONNX Runtime on this machine: batch 1, whole models, untuned defaults.

Engines take turns, and every output is checked first. The models are made once, and kept in FOLDER.
It needs the peers: pip install '.[peers]'
"""

import statistics
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np
from chains import SHAPE, chain
from numpy.typing import NDArray
from peers import peer_arguments
from tabulate import tabulate
from workloads import AS_COMPRESS, HEADLINE, LARGER_IMAGES, MOBILE, UNPROMISING, WORKLOADS, bundle_of

from edgekit.bench.contest import Contest, Entrant
from edgekit.bench.engines import ENGINES
from edgekit.bench.mnn_files import mnn_file
from edgekit.bench.profile import load_profile
from edgekit.bench.records import EngineResults
from edgekit.bench.speedup import speedup
from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle
from edgekit.bundle.graph import read_graph
from edgekit.bundle.samples import SAMPLE_INPUT
from edgekit.devices.engine import Placement
from edgekit.devices.host import Host
from edgekit.errors import EdgekitError
from edgekit.progress import say
from edgekit.runtime import DELEGATE, built

SPECS = {spec.name: spec for spec in ENGINES}
OTHER_RUNTIMES = ["mnn-dense", "ncnn", "onnxruntime"]
PEERS = ["litert-dense", *OTHER_RUNTIMES]
# These untrained models magnify the rounding of Winograd convolutions, and dropping a fast peer would flatter edgekit.
PEER_TOLERANCE = 1e-2
LOADS = 7
CHAIN_OPS = (500, 1000, 2500, 5000)
# Short turns keep the engines close in time, as a shared machine's speed wanders.
TURN_MS = 20
Row = dict[str, str]


@dataclass(frozen=True)
class Race:
    engines: Mapping[str, EngineResults]

    def median(self, name: str) -> float:
        return float(np.median(self.engines[name].totals))

    def ratio(self, name: str, baseline: str) -> float:
        return self.median(baseline) / self.median(name)

    def times(self, name: str, baseline: str) -> str:
        """Empty if the baseline is a peer that could not run."""
        if baseline not in self.engines:
            return ""
        ratio, (low, high) = speedup(self.engines[name].totals, self.engines[baseline].totals)
        return f"{ratio:.2f} ({low:.2f} to {high:.2f})"


@dataclass(frozen=True)
class Bench:
    folder: Path
    rounds: int
    models: Path | None = None
    other_library: Path | None = None

    def bundle(self, name: str) -> Bundle:
        return bundle_of(name, self.folder, self.models)

    def race(self, bundle: Bundle, names: Sequence[str], threads: int = 1, more_rounds: int = 1) -> Race:
        """A name is that of an engine, or one of those that `_entrant` adds. A peer that cannot run is left out."""
        profile = load_profile("standard", threads=threads, rounds=self.rounds * more_rounds, turn_ms=TURN_MS)
        contest = Contest(bundle, Host(), profile)
        inputs, entrants = {name: bundle.folder / name for name in bundle.manifest.files}, {}
        for name in names:
            if name not in OTHER_RUNTIMES:
                entrants[name] = _entrant(contest, name, self.other_library)
                continue
            try:
                entrants[name] = self._peer(contest, bundle, name, inputs)
            except EdgekitError as error:
                say(f"{name} is left out: {error}")
        required = entrants.keys() - OTHER_RUNTIMES
        engines = contest.run(entrants, inputs, required, with_layers=False, most_repeats=0).engines
        for name in [name for name in engines if engines[name].failure]:
            say(f"{name} is left out: {engines.pop(name).failure}")
        return Race(dict(engines))

    def _peer(self, contest: Contest, bundle: Bundle, name: str, inputs: dict[str, Path]) -> Entrant:
        """Adds to `inputs` what it needs."""
        # The runner's MNN engine takes one output, and would turn an image channel-last.
        scores = contest.sample.get(files.DENSE_ONNX)
        if name == "mnn-dense" and scores is not None and scores.ndim == 2:
            inputs[SPECS[name].model_on_device] = mnn_file(bundle.file(files.DENSE_ONNX), sparse=False)
            return contest.entrant(SPECS[name])._replace(tolerance=PEER_TOLERANCE)
        runtime, program = name.removesuffix("-dense"), Path(__file__).resolve().with_name("peers.py")
        source, arguments = peer_arguments(runtime, bundle, contest.profile.threads, self.folder / "peers")
        return Entrant(source, contest.sample[source], PEER_TOLERANCE, [sys.executable, str(program), *arguments])

    def headline(self, name: str) -> Iterator[Row]:
        bundle, workload, stock = self.bundle(name), WORKLOADS[name], _stock(name)
        in_int8 = ["edgekit-int8", "litert-int8", "dense-on-edgekit-int8"] if workload.int8 else []
        race = self.race(bundle, ["edgekit", *PEERS, "litert-sparse", "dense-on-edgekit", *in_int8])
        limit = _limit(bundle)
        for suffix, same_precision in {"": stock, "-int8": "litert-int8"}.items():
            if (ours := f"edgekit{suffix}") in race.engines:
                peer = min(race.engines.keys() & {*PEERS, same_precision}, key=race.median)
                yield {
                    "model": workload.title + ", int8" * bool(suffix),
                    "ms": f"{race.median(ours):.2f}",
                    "partitions": _partitions(race.engines[ours].placement),
                    "times XNNPACK fp32": race.times(ours, stock),
                    "times the fastest dense peer": f"{race.times(ours, peer)}, {peer}",
                    "limit": f"{limit:.2f}",
                    "share": f"{race.ratio(ours, same_precision) / limit:.0%}",
                    "runtime": f"{race.ratio(f'dense-on-{ours}', same_precision):.2f}",
                    "sparsity": f"{race.ratio(ours, f'dense-on-{ours}'):.2f}",
                } | {
                    other: f"{race.median(other):.1f}" if other in race.engines else ""
                    for other in ([same_precision] if suffix else [*PEERS, "litert-sparse"])
                }

    def as_compress(self, name: str) -> Iterator[Row]:
        bundle = self.bundle(name)
        race = self.race(bundle, ["edgekit", "litert-dense", "ncnn"])
        yield {
            "model, shared out as compress does": WORKLOADS[name].title,
            "partitions": _partitions(race.engines["edgekit"].placement),
            "times XNNPACK fp32": race.times("edgekit", "litert-dense"),
            "times ncnn": race.times("edgekit", "ncnn"),
            "limit": f"{_limit(bundle):.2f}",
        }

    def threads(self, name: str) -> Iterator[Row]:
        stock = _stock(name)
        race = self.race(self.bundle(name), ["edgekit", "edgekit-1", stock, f"{stock}-1"], 2)
        yield {
            "model": WORKLOADS[name].title,
            "two threads over one": race.times("edgekit", "edgekit-1"),
            "XNNPACK's": race.times(stock, f"{stock}-1"),
            "times XNNPACK, both on one": race.times("edgekit-1", f"{stock}-1"),
            "times XNNPACK, both on two": race.times("edgekit", stock),
            "share kept": f"{race.ratio('edgekit', stock) / race.ratio('edgekit-1', f'{stock}-1'):.0%}",
        }

    def against(self, name: str) -> Iterator[Row]:
        engines = ["edgekit", "edgekit-int8"][: 1 + WORKLOADS[name].int8]
        race = self.race(self.bundle(name), [*engines, *(f"other-{ours}" for ours in engines)])
        for ours in engines:
            yield {
                "model": WORKLOADS[name].title + ", int8" * ours.endswith("int8"),
                "ms": f"{race.median(ours):.2f}",
                "the other build's": f"{race.median(f'other-{ours}'):.2f}",
                "times the other build": race.times(ours, f"other-{ours}"),
            }

    def avx2(self, name: str) -> Iterator[Row]:
        race = self.race(self.bundle(name), ["edgekit-avx2", "litert-dense"])
        yield {
            "model": WORKLOADS[name].title,
            "AVX2, times XNNPACK at its best": race.times("edgekit-avx2", "litert-dense"),
        }

    def unpromising(self, name: str) -> Iterator[Row]:
        pairs = {"edgekit": "litert-sparse"} | ({"edgekit-int8": "sparse-int8"} if WORKLOADS[name].int8 else {})
        one, two = (self.race(self.bundle(name), [*pairs, *pairs.values()], n, more_rounds=3) for n in (1, 2))
        for ours, stock in pairs.items():
            placement = one.engines[ours].placement
            yield {
                "model": WORKLOADS[name].title + ", int8" * ours.endswith("int8"),
                "layers taken": str(sum("tiling" in verdict for verdict in placement["verdicts"])),
                "partitions": _partitions(placement),
                "with the delegate over without": one.times(ours, stock),
                "on two threads": two.times(ours, stock),
            }

    def pixels(self, name: str) -> Iterator[Row]:
        small, large = (self.bundle(each) for each in (name.removesuffix("-large"), name))
        engines = [Host().start_litert(bundle.file(files.MODEL_TFLITE), 1, {}) for bundle in (small, large)]
        with engines[0], engines[1]:
            for engine, bundle in zip(engines, (small, large), strict=True):
                engine.run(bundle.sample()[SAMPLE_INPUT])
            times = np.median([[engine.time(3)[1:] for engine in engines] for _ in range(self.rounds)], axis=(0, 2))
        pixels = np.prod(large.manifest.input.size) / np.prod(small.manifest.input.size)
        yield {"model": WORKLOADS[name].title, "pixels": f"{pixels:.1f}", "time": f"{times[1] / times[0]:.1f}"}

    def costs(self, name: str) -> Iterator[Row]:
        bundle = self.bundle(name)
        image = bundle.sample()[SAMPLE_INPUT]
        pairs = [(files.MODEL_TFLITE, SPECS[_stock(name)].file), (files.MODEL_INT8, files.DENSE_INT8)]
        for pruned, dense in pairs[: 1 + WORKLOADS[name].int8]:
            row = {"model": WORKLOADS[name].title + ", int8" * (pruned == files.MODEL_INT8)}
            sides = _costs(bundle.file(pruned), bundle.file(dense), image)
            for key, title, unit in [("load_ms", "load ms", 1), ("peak_memory_bytes", "peak MB", 1e6)]:
                row[f"{title}, edgekit / dense XNNPACK"] = " / ".join(f"{side[key] / unit:.1f}" for side in sides)
            yield row

    def loading(self) -> Iterator[Row]:
        for ops in CHAIN_OPS:
            path = self.folder / f"chain-{ops}.tflite"
            path.write_bytes(chain(ops))
            ours, stock = (side["load_ms"] for side in _costs(path, path, np.ones(SHAPE, np.float32)))
            with Host().start_litert(path, 1, {}) as engine:
                placement = engine.placement()
            yield {
                "ops": f"{ops:,}",
                "partitions": _partitions(placement),
                "load ms": f"{ours:.1f}",
                "for each 1,000 ops": f"{1000 * ours / ops:.1f}",
                "XNNPACK's load ms": f"{stock:.1f}",
            }


def _stock(name: str) -> str:
    """The engine that stands for XNNPACK."""
    return "litert-sparse" if WORKLOADS[name].is_shipped else "litert-dense"


def _partitions(placement: Placement) -> str:
    """edgekit's, out of all that LiteRT runs."""
    return f"{sum(entry['source'] == 'edgekit' for entry in placement['plan'])} / {len(placement['plan'])}"


def _entrant(contest: Contest, name: str, other_library: Path | None) -> Entrant:
    if name.startswith("other-"):
        spec, programs = SPECS[name.removeprefix("other-")], replace(contest.programs, delegate=str(other_library))
        return contest.entrant(spec)._replace(command=spec.command(programs, contest.profile.threads, {}))
    if name.endswith("-1"):
        spec = SPECS[name.removesuffix("-1")]
        return contest.entrant(spec)._replace(command=spec.command(contest.programs, 1, {}))
    if name.startswith("dense-on-"):
        spec = SPECS["litert-int8" if name.endswith("int8") else "litert-dense"]
        return contest.entrant(replace(spec, uses_delegate=True), claim="all")
    if name == "sparse-int8":
        return contest.entrant(replace(SPECS["edgekit-int8"], uses_delegate=False))
    return contest.entrant(SPECS["edgekit"], isa="avx2") if name == "edgekit-avx2" else contest.entrant(SPECS[name])


def _limit(bundle: Bundle) -> float:
    layers = read_graph(bundle.file(files.MODEL_TFLITE)).layers()
    return sum(layer.dense_multiply_adds for layer in layers) / sum(layer.multiply_adds for layer in layers)


def _costs(ours: Path, stock: Path, image: NDArray[np.float32]) -> list[dict[str, float]]:
    """The medians for the first file with the delegate, and for the second without."""

    def load(file: Path, options: Mapping[str, str] | None) -> dict[str, float]:
        with Host().start_litert(file, 1, options) as engine:
            engine.run(image)
            return engine.costs()

    sides = zip(*((load(ours, {}), load(stock, None)) for _ in range(LOADS)), strict=True)
    return [{key: statistics.median(costs[key] for costs in side) for key in side[0]} for side in sides]


PARTS: dict[str, tuple[Callable[[Bench, str], Iterator[Row]], Sequence[str]]] = {
    "headline": (Bench.headline, list(HEADLINE)),
    "mobile": (Bench.headline, list(MOBILE)),
    "as-compress": (Bench.as_compress, list(AS_COMPRESS)),
    "threads": (Bench.threads, [*MOBILE, "vgg16", "resnet50"]),
    "avx2": (Bench.avx2, ["vgg16"]),
    "unpromising": (Bench.unpromising, list(UNPROMISING)),
    "pixels": (Bench.pixels, list(LARGER_IMAGES)),
    "costs": (Bench.costs, list(HEADLINE)),
    "against": (Bench.against, list(HEADLINE)),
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
        (PARTS[part][0], [name for name in PARTS[part][1] if name in selected]) for part in parts if part in PARTS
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
        _echo_table(bench.loading())
    click.echo(
        f"\nThe stripped Android arm64 library has {(built('android-arm64') / DELEGATE).stat().st_size / 1e6:.2f} MB."
    )


if __name__ == "__main__":
    main()
