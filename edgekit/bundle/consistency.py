"""Whether a manifest describes its bundle's files. Their hashes do not cover it, and users edit it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from edgekit.bundle import folder as files
from edgekit.bundle.folder import Bundle, open_bundle
from edgekit.bundle.graph import COMPLEXITY, ENCODE, GENERATE, STEP, stage_names
from edgekit.bundle.manifest import Manifest
from edgekit.core.errors import EdgekitError, explained

Shapes = dict[str, list[int]]


def open_checked_bundle(folder: Path) -> Bundle:
    bundle = open_bundle(folder)
    path = bundle.file(files.MODEL_TFLITE)
    with explained(f"cannot read {path} as a TFLite model"), contextlib.suppress(StopIteration):
        fault = next(_faults(bundle.manifest, schema.Model.GetRootAs(path.read_bytes())))
        raise EdgekitError(f"{folder / files.MANIFEST} does not fit its {files.MODEL_TFLITE}: {fault}")
    return bundle


def _faults(manifest: Manifest, model: Any) -> Iterator[str]:
    graph, signatures = model.Subgraphs(0), _signatures(model)
    inputs = [_shape(graph, graph.Inputs(place)) for place in range(graph.InputsLength())]
    outputs = [_shape(graph, graph.Outputs(place)) for place in range(graph.OutputsLength())]
    if tensors := manifest.tensors:
        if (listed := [tensor.shape for tensor in tensors.inputs]) != inputs:
            yield f"its inputs have the shapes {listed}, and the model's {inputs}"
        if len(tensors.outputs) != len(outputs):
            yield f"it lists {len(tensors.outputs)} outputs, and the model has {len(outputs)}"
    else:
        yield from _signature_faults(manifest, set(signatures))
    if manifest.captioning:
        if STEP not in signatures or ENCODE not in signatures:
            yield "it describes a captioner, and the model is none"
        inputs, outputs = [signatures[ENCODE]["image"]], [signatures[STEP]["probabilities"]]
        if not 1 <= manifest.captioning.beam <= outputs[0][0]:
            yield f"its beam is {manifest.captioning.beam}, and the model's {outputs[0][0]}"
    if manifest.input:
        image = [*manifest.input.size, manifest.input.channels]
        # The channels matter only where edgekit feeds the model images.
        sides = 3 if manifest.labels else 2
        if [shape[1 : 1 + sides] for shape in inputs] != [image[:sides]]:
            taken = " and ".join(_size_text(shape[1:]) for shape in inputs)
            yield f"its input is {_size_text(image)} (height, width and channels), and the model takes {taken}"
    if manifest.labels and [len(manifest.labels)] != outputs[0][-1:]:
        yield f"it has {len(manifest.labels)} labels, and the model's output has the shape {outputs[0]}"
    if manifest.labels and bool(manifest.segmentation) != (len(outputs[0]) == 4):
        yield f"it describes {'masks' if manifest.segmentation else 'labels'}, and the output's shape is {outputs[0]}"


def _signature_faults(manifest: Manifest, signatures: set[str]) -> Iterator[str]:
    kinds = {
        "captioning": (manifest.captioning, {ENCODE, STEP}),
        "puppet": (manifest.puppet, {COMPLEXITY, GENERATE}),
        "mixture": (manifest.mixture, set(stage_names(1))),
    }
    for key, (record, needed) in kinds.items():
        if bool(record) != (needed <= signatures):
            yield f"it has {'a' if record else 'no'} '{key}', and the model is of another kind"
    if mixture := manifest.mixture:
        stages = stage_names(min(mixture.depth, len(signatures)))
        if (named := {*stages, *(point.id for point in manifest.points)}) != signatures:
            yield f"only one of the two has the point or stage {min(named ^ signatures)!r}"


def _signatures(model: Any) -> dict[str, Shapes]:
    """The inputs and outputs of each, by name."""
    found = {}
    for entry in map(model.SignatureDefs, range(model.SignatureDefsLength())):
        ends = [*map(entry.Inputs, range(entry.InputsLength())), *map(entry.Outputs, range(entry.OutputsLength()))]
        graph = model.Subgraphs(entry.SubgraphIndex())
        found[_text(entry.SignatureKey())] = {_text(end.Name()): _shape(graph, end.TensorIndex()) for end in ends}
    return found


def _shape(graph: Any, number: int) -> list[int]:
    tensor = graph.Tensors(number)
    return list(map(tensor.Shape, range(tensor.ShapeLength())))


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="replace")


def _size_text(sides: list[int]) -> str:
    return "x".join(map(str, sides))
