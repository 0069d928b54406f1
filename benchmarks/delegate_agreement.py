"""How far the delegate's outputs are from stock LiteRT's, relative to the largest output, on random inputs."""

from pathlib import Path

import click
import numpy as np

from edgekit.bundle.folder import MODEL_TFLITE, open_bundle
from edgekit.bundle.litert import LiteModel
from edgekit.bundle.samples import SAMPLE_INPUT
from edgekit.bundle.tolerance import relative_error
from edgekit.deployment.devices.host import Host

INPUTS = 50


@click.command(help=__doc__)
@click.argument("bundles", type=Path, nargs=-1, required=True)
def main(bundles: tuple[Path, ...]) -> None:
    for bundle in map(open_bundle, bundles):
        path, sample = bundle.file(MODEL_TFLITE), bundle.sample()[SAMPLE_INPUT]
        batches = [sample, *np.random.default_rng(0).standard_normal((INPUTS, *sample.shape), np.float32)]
        stock = LiteModel(path)
        with Host().start_litert(path, 1, {}) as engine:
            worst = max(relative_error(engine.run(batch), stock(batch)) for batch in batches)
        click.echo(f"{bundle.folder}: at most {worst:.1e}, over its sample and {INPUTS} random inputs")


if __name__ == "__main__":
    main()
