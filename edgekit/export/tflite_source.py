"""Opens a user's TFLite file in stock LiteRT, and finds inputs on which it runs."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from edgekit.bundle.graph import MEDIAPIPE_TRANSPOSE_CONV, operation_name, read_flatbuffer
from edgekit.bundle.litert import Array, LiteModel
from edgekit.bundle.samples import check_input_size, random_input
from edgekit.core.errors import EdgekitError, explained

USUAL_SIDE = 224
_OTHER_SIZES = "'edgekit export --input-size' sets others."
_STOCK_CUSTOM_OPS = {MEDIAPIPE_TRANSPOSE_CONV, "TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc"}
_NOT_NUMBERS = {
    getattr(schema.TensorType, name): name.lower()
    for name in ("STRING", "RESOURCE", "VARIANT", "COMPLEX128", "INT4", "BFLOAT16")
}


@dataclass(frozen=True)
class Source:
    """`content` is the file's, but for the sizes at which it was left open. `notes` say what was assumed."""

    content: bytes
    inputs: list[NDArray[Any]]
    outputs: Array
    notes: list[str]


def open_source(path: Path, title: str, size: tuple[int, int] | None) -> Source:
    """`title` stands for the file in messages. `size` is for an image whose sides it leaves open."""
    model = read_flatbuffer(path)
    with explained(f"cannot read {title} as a TFLite model"):
        _check_ends(model, title)
        content, notes = path.read_bytes(), _signature_notes(model)
        sized, sizes = _with_open_sides_set(content, size or (USUAL_SIDE, USUAL_SIDE))
    if sizes:
        note = f"The file leaves sizes open, and is run on {' and '.join(sizes)}."
        if size:
            return _run(sized, model, title, [*notes, note])
        # A text model may take fewer words than the usual side, and then runs as it is stored.
        with contextlib.suppress(EdgekitError):
            return _run(sized, model, title, [*notes, f"{note} {_OTHER_SIZES}"])
        notes.append(f"The file leaves sizes open, and is run with 1 for each. {_OTHER_SIZES}")
    return _run(content, model, title, notes)


def _check_ends(model: Any, title: str) -> None:
    graph = model.subgraphs[0]
    if not graph.outputs:
        raise EdgekitError(f"{title} has no outputs")
    for side, numbers in {"input": graph.inputs, "output": graph.outputs}.items():
        for tensor in (graph.tensors[number] for number in numbers):
            if kind := _NOT_NUMBERS.get(tensor.type):
                raise EdgekitError(f"{title} has an {side} of {kind}; edgekit takes only plain numbers and booleans")
    for number in graph.inputs:
        check_input_size(graph.tensors[number].shape)


def _signature_notes(model: Any) -> list[str]:
    names = {entry.subgraphIndex: repr((entry.signatureKey or b"").decode()) for entry in model.signatureDefs or ()}
    main = names.pop(0, "its first graph")
    return [f"Only {main} is measured, and not the file's other signatures: {', '.join(names.values())}."] * bool(names)


def _with_open_sides_set(content: bytes, size: tuple[int, int]) -> tuple[bytes, list[str]]:
    """Converters store 1 for an open side. It is set in place, so that the file keeps its size and all else."""
    sized, shapes = bytearray(content), []
    graph = schema.Model.GetRootAs(sized).Subgraphs(0)
    for tensor in (graph.Tensors(graph.Inputs(place)) for place in range(graph.InputsLength())):
        is_open = [tensor.ShapeSignature(axis) < 0 for axis in range(tensor.ShapeSignatureLength())]
        if axes := [axis for axis in range(1, len(is_open)) if is_open[axis] and tensor.Shape(axis) == 1]:
            tensor.ShapeAsNumpy()[axes] = np.resize(size, len(axes))
            check_input_size(shape := tensor.ShapeAsNumpy().tolist())
            shapes.append("x".join(map(str, shape)))
    return bytes(sized), shapes


def _run(content: bytes, model: Any, title: str, notes: list[str]) -> Source:
    try:
        tries = _samples(LiteModel(content).inputs)
        try:
            outputs = LiteModel(content)(*(inputs := next(tries)))
        except EdgekitError:
            outputs = LiteModel(content)(*(inputs := next(tries)))
    except EdgekitError as error:
        raise EdgekitError(_failure(model, title, str(error).partition(": ")[2])) from error
    return Source(content, inputs, outputs, notes)


def _samples(inputs: list[dict[str, Any]]) -> Iterator[list[NDArray[Any]]]:
    """The second has only ones for whole numbers, which may be lengths or divisors."""
    first = []
    for details in inputs:
        shape, kind = details["shape"].tolist(), np.dtype(details["dtype"])
        if kind.kind in "iu" and (details["quantization"][0] or (kind.itemsize == 1 and len(shape) > 2)):
            # Pixels and quantised values fill their range.
            limits = np.iinfo(kind)
            first.append(np.random.default_rng(0).integers(limits.min, limits.max, shape, kind, endpoint=True))
        else:
            first.append(random_input(shape, kind))
    yield first
    yield [np.ones_like(array) if array.dtype.kind in "iu" else array for array in first]


def _failure(model: Any, title: str, cause: str) -> str:
    """LiteRT names only the first op that it lacks, and no Flex op."""
    if not re.search("custom op|Select TensorFlow op|Flex", cause):
        return f"stock LiteRT cannot run {title}: {cause}"
    ops = (op for graph in model.subgraphs for op in graph.operators)
    custom = {operation_name(model, op) for op in ops if model.operatorCodes[op.opcodeIndex].customCode}
    names = sorted(custom - _STOCK_CUSTOM_OPS)
    kind = "Flex" if all(name.startswith("Flex") for name in names) else "custom"
    return f"{title} needs the {kind} op{'s' * (len(names) > 1)} {', '.join(names)}, which stock LiteRT lacks"
