"""One step of the paper's LSTM decoder with 10,000 words, on one thread: time and room, against dense XNNPACK.

The weights are random, and every layer is pruned alike. Attention looks at 7x7 positions of 512 channels.
The weights' memory is the process's peak, less that of the same engine on the same step with almost no weights.
"""

import copy
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import click
import numpy as np
import torch
from ai_edge_litert.tools import flatbuffer_utils
from tabulate import tabulate
from torch import nn

from edgekit.bundle.graph import STEP
from edgekit.bundle.tolerance import FP32_TOLERANCE, relative_error
from edgekit.deployment.bench.speedup import speedup
from edgekit.deployment.devices.host import Host
from edgekit.methods import Hard
from edgekit.tasks.captioning.export import write_tflite
from edgekit.tasks.captioning.network import Captioner, Decoder, Lstm
from edgekit.tasks.captioning.running import first_inputs, open_captioner

WORDS, CHANNELS, HIDDEN, SIDE = 10_000, 512, 512, 7
SPARSITIES = (0.9, 0.975)
RUNS_PER_TURN = 20
TINY = 4


def export_step(decoder: Decoder, beam: int, path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """Writes a file that holds the step alone, and returns its inputs in order and its probabilities."""
    features = np.random.default_rng(0).standard_normal((1, SIDE, SIDE, CHANNELS), np.float32)
    expected = write_tflite(Captioner(nn.Identity(), decoder), features, beam, path, is_sparse=True)
    inputs = first_inputs(open_captioner(path), features)
    model = flatbuffer_utils.read_model(str(path))
    signature = next(entry for entry in model.signatureDefs if entry.signatureKey.decode() == STEP)
    graph = model.subgraphs[signature.subgraphIndex]
    graph.outputs = [end.tensorIndex for end in sorted(signature.outputs, key=lambda end: end.name != b"probabilities")]
    model.subgraphs, model.signatureDefs, model.metadata = [graph], [], []
    for unused in set(range(len(model.buffers))) - {tensor.buffer for tensor in graph.tensors}:
        model.buffers[unused].data = None
    flatbuffer_utils.write_model(model, str(path))
    names = {end.tensorIndex: end.name.decode() for end in signature.inputs}
    return [inputs[names[tensor]].view(np.float32) for tensor in graph.inputs], expected


def overheads(beam: int, isa: str, folder: Path) -> dict[bool, float]:
    """The peak memory of a step with almost no weights, with the delegate and without."""
    path, peaks = folder / "tiny.tflite", {}
    inputs = export_step(Decoder(Lstm(), TINY, CHANNELS, TINY), beam, path)[0]
    for with_delegate in (False, True):
        with Host().start_litert(path, 1, {"isa": isa} if with_delegate else None) as engine:
            engine.run(*inputs)
            peaks[with_delegate] = engine.costs()["peak_memory_bytes"]
    return peaks


def megabytes(sizes: dict[float, float], sparsity: float) -> str:
    return f"{sizes[sparsity] / 1e6:.2f} ({sizes[0] / sizes[sparsity]:.1f}x less)"


def rows_for(beam: int, isa: str, rounds: int, folder: Path) -> Iterator[dict[str, str]]:
    torch.manual_seed(0)
    dense, engines, sizes, memory = Decoder(Lstm(), WORDS, CHANNELS, HIDDEN), {}, {}, {}
    with ExitStack() as stack:
        for sparsity in (0, *SPARSITIES):
            decoder, path = copy.deepcopy(dense), folder / f"{beam}-{sparsity}.tflite"
            if sparsity:
                Hard(decoder, sparsity, criterion="class-uniform").finish()
            inputs, expected = export_step(decoder, beam, path)
            engine = stack.enter_context(Host().start_litert(path, 1, {"isa": isa} if sparsity else None))
            if relative_error(engine.run(*inputs)[: expected.size], expected) > FP32_TOLERANCE:
                raise click.ClickException(f"the output at sparsity {sparsity} is wrong")
            engines[sparsity], sizes[sparsity] = engine, path.stat().st_size
            memory[sparsity] = engine.costs()["peak_memory_bytes"]
        # The first runs of a turn bring the engine's weights back into the caches.
        turns = [[engine.time(RUNS_PER_TURN + 3)[3:] for engine in engines.values()] for _ in range(rounds)]
    times = dict(zip(engines, np.swapaxes(turns, 0, 1), strict=True))
    overhead = overheads(beam, isa, folder)
    weights = {sparsity: peak - overhead[sparsity > 0] for sparsity, peak in memory.items()}
    for sparsity in engines:
        ratio, (low, high) = speedup(times[sparsity], times[0])
        yield {
            "beam": str(beam),
            "zeros": f"{sparsity:.1%}" if sparsity else "dense XNNPACK",
            "ms": f"{np.median(times[sparsity]):.3f}",
            "times as fast": f"{ratio:.2f} ({low:.2f} to {high:.2f})",
            "file MB": megabytes(sizes, sparsity),
            "weights in memory, MB": megabytes(weights, sparsity),
            "process MB": megabytes(memory, sparsity),
        }


@click.command(help=__doc__)
@click.option("--beam", "beams", type=int, multiple=True, default=(1, 3))
@click.option("--isa", default="auto")
@click.option("--rounds", default=50)
def main(beams: tuple[int, ...], isa: str, rounds: int) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row for beam in beams for row in rows_for(beam, isa, rounds, Path(scratch))]
    click.echo(tabulate(rows, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
