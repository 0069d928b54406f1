from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from edgekit.bundle.folder import MODEL_TFLITE, open_bundle
from edgekit.bundle.graph import read_graph
from edgekit.bundle.manifest import Manifest
from edgekit.core.errors import SMALLER_INPUT, EdgekitError, enough_memory
from edgekit.core.records import Record
from edgekit.core.settings import first_flag, is_tensorflow_model, names_a_model
from edgekit.deployment.bench.layers import assign_kernels
from edgekit.deployment.devices.host import Host
from edgekit.tasks.table import task_of


class InspectedLayer(Record):
    """`reason` says why none of edgekit's kernels takes the layer."""

    name: str
    op: str
    sparsity: float | None
    multiply_adds: int
    dense_multiply_adds: int
    kernel: str
    fused_into: str | None
    reason: str | None
    tiling: str | None = None


class Estimate(Record):
    """Measured on the model with the zeros of pattern pruning, and no training."""

    rate: float
    sparsity: float | None
    block: int = 1
    device: str
    median_ms: float
    dense_ms: float
    ratio: float
    ci95: tuple[float, float]


class Inspection(Record):
    file: str
    bytes: int
    layers: list[InspectedLayer]
    manifest: Manifest | None
    estimate: Estimate | None = None


@enough_memory(SMALLER_INPUT)
def inspect(
    source: str | Path,
    *,
    isa: str = "auto",
    rate: float | None = None,
    sparsity: float | None = None,
    block: int | None = None,
    device: str | None = None,
    weights: str | Path | None = None,
    trust_pickle: bool | None = None,
    input_size: int | tuple[int, int] | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
) -> Inspection:
    """What each layer of a bundle or a TFLite file costs, and which kernel takes it on this machine.

    Those of a Puppet-CNN's bundle are its middle level's. Given a model as for `compress`, it shows that model pruned
    by `rate`, `sparsity` and `block`, and measures on `device` what that would gain.
    """
    given = {name: value for name, value in locals().items() if value not in (None, False)}
    if names_a_model(str(source)):
        # It loads torch.
        from edgekit.api.estimate import estimate  # noqa: PLC0415

        return estimate(str(source), isa, given)
    if is_tensorflow_model(Path(source)):
        raise EdgekitError(f"{source} is TensorFlow's; inspect the bundle that 'edgekit export' makes of it")
    if misplaced := given.keys() - {"source", "isa"}:
        raise EdgekitError(f"{first_flag(misplaced)} is for a model that is not yet exported")
    bundle = None if Path(source).is_file() else open_bundle(Path(source))
    path = bundle.file(MODEL_TFLITE) if bundle else Path(source)
    model = task_of(bundle.manifest).under_test(bundle) if bundle else None
    with model.running_file(MODEL_TFLITE) if model else nullcontext(path) as running:
        graph = read_graph(running)
        with Host().start_litert(running, 1, {"isa": isa}) as engine:
            try:
                uses = assign_kernels(graph, engine.placement())
            except EdgekitError as error:
                raise EdgekitError(f"cannot load {path}: {error}") from error
    layers = [
        InspectedLayer(
            name=layer.name,
            op=layer.main.operation,
            sparsity=layer.sparsity,
            multiply_adds=layer.multiply_adds,
            dense_multiply_adds=layer.dense_multiply_adds,
            kernel=uses[layer.name].kernel,
            fused_into=uses[layer.name].fused_into,
            reason=uses[layer.name].reason,
            tiling=uses[layer.name].tiling,
        )
        for layer in graph.layers()
    ]
    return Inspection(
        file=str(path), bytes=path.stat().st_size, layers=layers, manifest=bundle.manifest if bundle else None
    )
