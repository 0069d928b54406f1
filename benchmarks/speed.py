"""edgekit against XNNPACK, MNN, ncnn and ONNX Runtime on this machine: batch 1, whole models, untuned defaults.

Engines take turns, and every output is checked first. The models are made once, and kept in FOLDER.
It needs the peers: pip install '.[peers]'
"""

import statistics
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np
from tabulate import tabulate
from workloads import AS_COMPRESS, HEADLINE, LARGER_IMAGES, UNPROMISING, WORKLOADS, bundle_of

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
from edgekit.devices.host import Host
from edgekit.progress import say
from edgekit.runtime import DELEGATE, built

SPECS = {spec.name: spec for spec in ENGINES}
PEERS = ["litert-dense", "mnn-dense", "ncnn", "onnxruntime"]
# These untrained models magnify the rounding of Winograd convolutions, and dropping a fast peer would flatter edgekit.
PEER_TOLERANCE = 1e-2
LOADS = 7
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
        ratio, (low, high) = speedup(self.engines[name].totals, self.engines[baseline].totals)
        return f"{ratio:.2f} ({low:.2f} to {high:.2f})"


@dataclass(frozen=True)
class Bench:
    folder: Path
    rounds: int

    def race(self, bundle: Bundle, names: Sequence[str], threads: int = 1, more_rounds: int = 1) -> Race:
        """A name is that of an engine, or one of those that `_entrant` adds."""
        profile = load_profile("standard", threads=threads, rounds=self.rounds * more_rounds, turn_ms=TURN_MS)
        contest = Contest(bundle, Host(), profile)
        inputs = {name: bundle.folder / name for name in bundle.manifest.files}
        if "mnn-dense" in names:
            inputs[SPECS["mnn-dense"].model_on_device] = mnn_file(bundle.file(files.DENSE_ONNX), sparse=False)
        results = contest.run(
            {name: _entrant(contest, name) for name in names}, inputs, names, with_layers=False, most_repeats=0
        )
        return Race(results.engines)

    def headline(self, name: str) -> Iterator[Row]:
        bundle, workload = bundle_of(name, self.folder), WORKLOADS[name]
        in_int8 = ["edgekit-int8", "litert-int8", "dense-on-edgekit-int8"] if workload.int8 else []
        race = self.race(bundle, ["edgekit", *PEERS, "litert-sparse", "dense-on-edgekit", *in_int8])
        limit = _limit(bundle)
        for suffix, same_precision in {"": "litert-dense", "-int8": "litert-int8"}.items():
            if (ours := f"edgekit{suffix}") in race.engines:
                peer = min([*PEERS, same_precision], key=race.median)
                yield {
                    "model": workload.title + ", int8" * bool(suffix),
                    "ms": f"{race.median(ours):.2f}",
                    "times XNNPACK fp32": race.times(ours, "litert-dense"),
                    "times the fastest dense peer": f"{race.times(ours, peer)}, {peer}",
                    "limit": f"{limit:.2f}",
                    "share": f"{race.ratio(ours, same_precision) / limit:.0%}",
                    "runtime": f"{race.ratio(f'dense-on-{ours}', same_precision):.2f}",
                    "sparsity": f"{race.ratio(ours, f'dense-on-{ours}'):.2f}",
                } | {
                    other: f"{race.median(other):.1f}"
                    for other in ([same_precision] if suffix else [*PEERS, "litert-sparse"])
                }

    def as_compress(self, name: str) -> Iterator[Row]:
        bundle = bundle_of(name, self.folder)
        race = self.race(bundle, ["edgekit", "litert-dense", "ncnn"])
        yield {
            "model, shared out as compress does": WORKLOADS[name].title,
            "times XNNPACK fp32": race.times("edgekit", "litert-dense"),
            "times ncnn": race.times("edgekit", "ncnn"),
            "limit": f"{_limit(bundle):.2f}",
        }

    def threads(self, name: str) -> Iterator[Row]:
        race = self.race(bundle_of(name, self.folder), ["edgekit", "edgekit-1", "litert-dense", "litert-dense-1"], 2)
        yield {
            "model": WORKLOADS[name].title,
            "two threads over one": race.times("edgekit", "edgekit-1"),
            "XNNPACK's": race.times("litert-dense", "litert-dense-1"),
            "times XNNPACK, both on two": race.times("edgekit", "litert-dense"),
        }

    def avx2(self, name: str) -> Iterator[Row]:
        race = self.race(bundle_of(name, self.folder), ["edgekit-avx2", "litert-dense"])
        yield {
            "model": WORKLOADS[name].title,
            "AVX2, times XNNPACK at its best": race.times("edgekit-avx2", "litert-dense"),
        }

    def unpromising(self, name: str) -> Iterator[Row]:
        pairs = {"edgekit": "litert-sparse"} | ({"edgekit-int8": "sparse-int8"} if WORKLOADS[name].int8 else {})
        race = self.race(bundle_of(name, self.folder), [*pairs, *pairs.values()], more_rounds=3)
        for ours, stock in pairs.items():
            tiled = sum("tiling" in verdict for verdict in race.engines[ours].placement["verdicts"])
            title = WORKLOADS[name].title + ", int8" * ours.endswith("int8")
            yield {
                "model": title,
                "layers taken": str(tiled),
                "with the delegate over without": race.times(ours, stock),
            }

    def pixels(self, name: str) -> Iterator[Row]:
        small, large = (bundle_of(each, self.folder) for each in (name.removesuffix("-large"), name))
        engines = [Host().start_litert(bundle.file(files.MODEL_TFLITE), 1, {}) for bundle in (small, large)]
        with engines[0], engines[1]:
            for engine, bundle in zip(engines, (small, large), strict=True):
                engine.run(bundle.sample()[SAMPLE_INPUT])
            times = np.median([[engine.time(3)[1:] for engine in engines] for _ in range(self.rounds)], axis=(0, 2))
        pixels = np.prod(large.manifest.input.size) / np.prod(small.manifest.input.size)
        yield {"model": WORKLOADS[name].title, "pixels": f"{pixels:.1f}", "time": f"{times[1] / times[0]:.1f}"}

    def costs(self, name: str) -> Iterator[Row]:
        bundle = bundle_of(name, self.folder)
        pairs = [(files.MODEL_TFLITE, files.DENSE_TFLITE), (files.MODEL_INT8, files.DENSE_INT8)]
        for pruned, dense in pairs[: 1 + WORKLOADS[name].int8]:
            loads = [[_costs(bundle, pruned, {}), _costs(bundle, dense, None)] for _ in range(LOADS)]
            row = {"model": WORKLOADS[name].title + ", int8" * (pruned == files.MODEL_INT8)}
            for key, title, unit in [("load_ms", "load ms", 1), ("peak_memory_bytes", "peak MB", 1e6)]:
                medians = (statistics.median(load[side][key] for load in loads) / unit for side in range(2))
                row[f"{title}, edgekit / dense XNNPACK"] = " / ".join(f"{median:.0f}" for median in medians)
            yield row


def _entrant(contest: Contest, name: str) -> Entrant:
    if name in ("ncnn", "onnxruntime"):
        side = contest.sample[SAMPLE_INPUT].shape[1]
        program = [sys.executable, str(Path(__file__).resolve().with_name("peers.py")), name, files.DENSE_ONNX]
        command = [*program, str(contest.profile.threads), str(side)]
        return Entrant(files.DENSE_ONNX, contest.sample[files.DENSE_ONNX], PEER_TOLERANCE, command)
    if name == "mnn-dense":
        return contest.entrant(SPECS[name])._replace(tolerance=PEER_TOLERANCE)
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


def _costs(bundle: Bundle, file: str, options: Mapping[str, str] | None) -> dict[str, float]:
    with Host().start_litert(bundle.folder / file, 1, options) as engine:
        engine.run(bundle.sample()[SAMPLE_INPUT])
        return engine.costs()


PARTS: dict[str, tuple[Callable[[Bench, str], Iterator[Row]], Sequence[str]]] = {
    "headline": (Bench.headline, list(HEADLINE)),
    "as-compress": (Bench.as_compress, list(AS_COMPRESS)),
    "threads": (Bench.threads, ["vgg16", "resnet50", "mobilenetv2", "mobilenetv3"]),
    "avx2": (Bench.avx2, ["vgg16"]),
    "unpromising": (Bench.unpromising, list(UNPROMISING)),
    "pixels": (Bench.pixels, list(LARGER_IMAGES)),
    "costs": (Bench.costs, list(HEADLINE)),
}


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--part", "parts", type=click.Choice(list(PARTS)), multiple=True, help="By default, all.")
@click.option("--model", "models", type=click.Choice(list(WORKLOADS)), multiple=True, help="By default, all.")
@click.option("--rounds", default=20)
def main(folder: Path, parts: Sequence[str], models: Sequence[str], rounds: int) -> None:
    chosen = [
        (PARTS[part][0], [name for name in PARTS[part][1] if name in (models or WORKLOADS)]) for part in parts or PARTS
    ]
    for name in {name: None for _, names in chosen for name in names}:
        bundle_of(name, folder)
    click.echo(f"{Host().record.cpu}. Ratios have their 95% intervals. ncnn and ONNX Runtime are timed from Python.")
    for measure, names in chosen:
        rows = []
        for name in names:
            say(f"{measure.__name__}: {name}")
            rows += measure(Bench(folder, rounds), name)
        click.echo(f"\n{tabulate(rows, 'keys', 'github', disable_numparse=True)}")
    click.echo(
        f"\nThe stripped Android arm64 library has {(built('android-arm64') / DELEGATE).stat().st_size / 1e6:.2f} MB."
    )


if __name__ == "__main__":
    main()
