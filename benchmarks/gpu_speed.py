"""The OpenCL backend's sparse kernels against its dense ones, and on VGG-16 against CLBlast (Debian: libclblast1).

The models are those of speed.py, and are kept in FOLDER.
"""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
from clblast import ClBlast
from tabulate import tabulate
from workloads import WORKLOADS, bundle_of

from edgekit.deployment.bench.benchmark import Benchmark
from edgekit.deployment.bench.profile import load_profile
from edgekit.deployment.bench.speedup import speedup
from edgekit.deployment.bench.tuning import Tuner, tuning_text
from edgekit.deployment.devices.host import Host
from edgekit.deployment.engines.table import GPU_ENGINES
from edgekit.models.builtin import VGG16_STAGES

SPARSE, DENSE = (spec for spec in GPU_ENGINES if spec.name in ("edgekit-gpu", "edgekit-gpu-dense"))


def clblast_vgg16_ms(side: int) -> float:
    library, channels, total = ClBlast(), 3, 0.0
    for stage, widths in enumerate(VGG16_STAGES):
        for filters in widths:
            total += library.convolution_ms(channels, filters, side >> stage)
            channels = filters
    return total


def measure(name: str, folder: Path, threads: int, rounds: int, trials: int) -> dict[str, str]:
    bundle = bundle_of(name, folder)
    profile = load_profile("standard", threads=threads, rounds=rounds, most_repeats=0, warm_up_runs=1)
    benchmark, files = (
        Benchmark(bundle, Host(), profile),
        {spec.file: bundle.file(spec.file) for spec in (SPARSE, DENSE)},
    )
    tuned = [Tuner(benchmark, spec, files[spec.file], "auto").tune(trials) for spec in (SPARSE, DENSE) if trials]
    files["tuning"] = folder / f"{name}-gpu.tuning"
    files["tuning"].write_text(tuning_text(layer for engine in tuned for layer in engine.layers), encoding="utf-8")
    candidates = {spec.name: benchmark.candidate(spec, tuning="tuning") for spec in (SPARSE, DENSE)}
    results = benchmark.run(candidates, files, candidates, with_layers=False).engines
    sparse, dense = results[SPARSE.name], results[DENSE.name]
    gpu, (ratio, (low, high)) = sparse.placement["gpu"], speedup(sparse.totals, dense.totals)
    return {
        "model": WORKLOADS[name].title,
        "device": gpu["name"] + " (SOFTWARE)" * gpu["software"],
        "sparse ms": f"{np.median(sparse.totals):.1f}",
        "dense ms": f"{np.median(dense.totals):.1f}",
        "times dense": f"{ratio:.2f} ({low:.2f} to {high:.2f})",
        "CLBlast ms": f"{clblast_vgg16_ms(WORKLOADS[name].side):.1f}" if name == "vgg16" else "",
    }


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--model", "models", type=click.Choice(list(WORKLOADS)), multiple=True, default=["vgg16"])
@click.option("--threads", default=2, help="The cores that a software GPU may use.")
@click.option("--rounds", default=10)
@click.option("--trials", default=0, help="Tune both sides first.")
def main(folder: Path, models: Sequence[str], **settings: int) -> None:
    click.echo(
        tabulate([measure(name, folder, **settings) for name in models], "keys", "github", disable_numparse=True)
    )


if __name__ == "__main__":
    main()
