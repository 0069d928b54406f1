"""The tables of speed.py. Each function measures one workload, and gives its rows."""

from collections.abc import Iterator, Mapping

import numpy as np
from chains import SHAPE, chain
from numpy.typing import NDArray
from races import PEERS, SPECS, Bench, load_costs
from workloads import WORKLOADS

from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle
from edgekit.bundle.graph import read_graph
from edgekit.bundle.samples import SAMPLE_INPUT, inputs_of
from edgekit.deployment.devices.host import Host
from edgekit.deployment.devices.process import Placement

CHAIN_OPS = (500, 1000, 2500, 5000)
ERROR_IMAGES = 16
Row = dict[str, str]


def headline(bench: Bench, name: str) -> Iterator[Row]:
    bundle, workload, stock = bench.bundle(name), WORKLOADS[name], _stock(name)
    in_int8 = ["edgekit-int8", "litert-int8", "dense-on-edgekit-int8"] if workload.int8 else []
    race = bench.race(bundle, ["edgekit", *PEERS, "litert-sparse", "dense-on-edgekit", *in_int8])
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


def int8(bench: Bench, name: str) -> Iterator[Row]:
    bundle, stock = bench.bundle(name), ["litert-dense", "litert-int8"]
    race = bench.race(bundle, ["edgekit-int8", *stock, "delegated-int8"])
    baseline = min(stock, key=race.median)
    yield {
        "model, in int8": WORKLOADS[name].title,
        "ms": f"{race.median('edgekit-int8'):.2f}",
        "partitions": _partitions(race.engines["edgekit-int8"].placement),
        "times the faster stock file": f"{race.times('edgekit-int8', baseline)}, {SPECS[baseline].precision}",
        "times XNNPACK fp32": race.times("edgekit-int8", "litert-dense"),
        "dense int8, with the delegate over without": race.times("delegated-int8", "litert-int8"),
        "limit": f"{_limit(bundle):.2f}",
    } | {other: f"{race.median(other):.2f}" for other in stock}


def int8_error(bench: Bench, name: str) -> Iterator[Row]:
    """The root mean square of a pruned int8 file's error, over that of its fp32 twin's outputs."""
    bundle = bench.bundle(name)
    images = np.random.default_rng(0).standard_normal((ERROR_IMAGES, *bundle.sample()[SAMPLE_INPUT].shape), np.float32)

    def outputs(file: str, options: Mapping[str, str] | None) -> NDArray[np.float32]:
        with Host().start_litert(bundle.file(file), 1, options) as engine:
            return np.stack([engine.run(image) for image in images])

    exact = outputs(files.MODEL_TFLITE, None)
    yield {"model, int8's distance from fp32": WORKLOADS[name].title} | {
        runtime: f"{np.linalg.norm(outputs(files.MODEL_INT8, options) - exact) / np.linalg.norm(exact):.2%}"
        for runtime, options in {"on edgekit": {}, "on XNNPACK": None}.items()
    }


def transformers(bench: Bench, name: str) -> Iterator[Row]:
    bundle = bench.bundle(name)
    race = bench.race(bundle, ["edgekit", "litert-dense"])
    yield {
        "model": WORKLOADS[name].title,
        "ms": f"{race.median('edgekit'):.2f}",
        "partitions": _partitions(race.engines["edgekit"].placement),
        "times XNNPACK fp32": race.times("edgekit", "litert-dense"),
        "limit": f"{_limit(bundle):.2f}",
        "litert-dense": f"{race.median('litert-dense'):.2f}",
    }


def as_compress(bench: Bench, name: str) -> Iterator[Row]:
    bundle = bench.bundle(name)
    race = bench.race(bundle, ["edgekit", "litert-dense", "ncnn"])
    yield {
        "model, shared out as compress does": WORKLOADS[name].title,
        "partitions": _partitions(race.engines["edgekit"].placement),
        "times XNNPACK fp32": race.times("edgekit", "litert-dense"),
        "times ncnn": race.times("edgekit", "ncnn"),
        "limit": f"{_limit(bundle):.2f}",
    }


def threads(bench: Bench, name: str) -> Iterator[Row]:
    stock = _stock(name)
    race = bench.race(bench.bundle(name), ["edgekit", "edgekit-1", stock, f"{stock}-1"], 2)
    yield {
        "model": WORKLOADS[name].title,
        "two threads over one": race.times("edgekit", "edgekit-1"),
        "XNNPACK's": race.times(stock, f"{stock}-1"),
        "times XNNPACK, both on one": race.times("edgekit-1", f"{stock}-1"),
        "times XNNPACK, both on two": race.times("edgekit", stock),
        "share kept": f"{race.ratio('edgekit', stock) / race.ratio('edgekit-1', f'{stock}-1'):.0%}",
    }


def against(bench: Bench, name: str) -> Iterator[Row]:
    engines = ["edgekit", "edgekit-int8"][: 1 + WORKLOADS[name].int8]
    race = bench.race(bench.bundle(name), [*engines, *(f"other-{ours}" for ours in engines)])
    for ours in engines:
        yield {
            "model": WORKLOADS[name].title + ", int8" * ours.endswith("int8"),
            "ms": f"{race.median(ours):.2f}",
            "the other build's": f"{race.median(f'other-{ours}'):.2f}",
            "times the other build": race.times(ours, f"other-{ours}"),
        }


def avx2(bench: Bench, name: str) -> Iterator[Row]:
    race = bench.race(bench.bundle(name), ["edgekit-avx2", "litert-dense"])
    yield {
        "model": WORKLOADS[name].title,
        "AVX2, times XNNPACK at its best": race.times("edgekit-avx2", "litert-dense"),
    }


def unpromising(bench: Bench, name: str) -> Iterator[Row]:
    pairs = {"edgekit": "litert-sparse"} | ({"edgekit-int8": "sparse-int8"} if WORKLOADS[name].int8 else {})
    one, two = (bench.race(bench.bundle(name), [*pairs, *pairs.values()], n, more_rounds=3) for n in (1, 2))
    for ours, stock in pairs.items():
        placement = one.engines[ours].placement
        yield {
            "model": WORKLOADS[name].title + ", int8" * ours.endswith("int8"),
            "layers taken": str(sum("tiling" in verdict for verdict in placement["verdicts"])),
            "partitions": _partitions(placement),
            "with the delegate over without": one.times(ours, stock),
            "on two threads": two.times(ours, stock),
        }


def pixels(bench: Bench, name: str) -> Iterator[Row]:
    small, large = (bench.bundle(each) for each in (name.removesuffix("-large"), name))
    engines = [Host().start_litert(bundle.file(files.MODEL_TFLITE), 1, {}) for bundle in (small, large)]
    with engines[0], engines[1]:
        for engine, bundle in zip(engines, (small, large), strict=True):
            engine.run(bundle.sample()[SAMPLE_INPUT])
        times = np.median([[engine.time(3)[1:] for engine in engines] for _ in range(bench.rounds)], axis=(0, 2))
    pixels = np.prod(large.manifest.input.size) / np.prod(small.manifest.input.size)
    yield {"model": WORKLOADS[name].title, "pixels": f"{pixels:.1f}", "time": f"{times[1] / times[0]:.1f}"}


def costs(bench: Bench, name: str) -> Iterator[Row]:
    bundle = bench.bundle(name)
    inputs = inputs_of(bundle.sample())
    pairs = [(files.MODEL_TFLITE, SPECS[_stock(name)].file), (files.MODEL_INT8, files.DENSE_INT8)]
    for pruned, dense in pairs[: 1 + WORKLOADS[name].int8]:
        row = {"model": WORKLOADS[name].title + ", int8" * (pruned == files.MODEL_INT8)}
        sides = load_costs(bundle.file(pruned), bundle.file(dense), *inputs)
        for key, title, unit in [("load_ms", "load ms", 1), ("peak_memory_bytes", "peak MB", 1e6)]:
            row[f"{title}, edgekit / dense XNNPACK"] = " / ".join(f"{side[key] / unit:.1f}" for side in sides)
        yield row


def loading(bench: Bench) -> Iterator[Row]:
    for ops in CHAIN_OPS:
        path = bench.folder / f"chain-{ops}.tflite"
        path.write_bytes(chain(ops))
        ours, stock = (side["load_ms"] for side in load_costs(path, path, np.ones(SHAPE, np.float32)))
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


def _limit(bundle: Bundle) -> float:
    layers = read_graph(bundle.file(files.MODEL_TFLITE)).layers()
    return sum(layer.dense_multiply_adds for layer in layers) / sum(layer.multiply_adds for layer in layers)
