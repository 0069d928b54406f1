"""ONNX files as PyTorch models."""

from pathlib import Path

import numpy as np
import onnx
from onnx.external_data_helper import load_external_data_for_model

from edgekit.bundle.samples import random_input
from edgekit.core.errors import explained, first_line
from edgekit.core.progress import say
from edgekit.core.quiet import quiet
from edgekit.models.files import ModelFile
from edgekit.models.onnx.batches import free_batch_size
from edgekit.models.onnx.checking import Reference, check
from edgekit.models.onnx.module import OnnxModule
from edgekit.models.onnx.ops.table import Array, as_tensor, type_name
from edgekit.models.onnx.reader import inlined

# For what a file leaves open: an image's sides, and any other, such as a sentence's length.
USUAL_SIZE, USUAL_LENGTH = (224, 224), 128
_COLOURS = 3


def read_onnx(path: Path, size: tuple[int, int] | None = None) -> ModelFile:
    """`size` is for sides that the file leaves open."""
    with explained(f"cannot load {path}"), quiet():
        model = inlined(onnx.load(path, "protobuf", load_external_data=False))
        without_weights = onnx.ModelProto.FromString(model.SerializeToString())
        load_external_data_for_model(model, str(path.parent))
        module, declared = OnnxModule(model), {value.name: value for value in model.graph.input}
        reference = Reference(without_weights, path.parent)
        first = {name: _example_for(declared[name], size) for name in module.input_names}
        examples = [first, {name: another(array) for name, array in first.items()}]
        sides = [_sides(declared[name]) for name in first]
        tensors = [[as_tensor(array, module.like) for array in example.values()] for example in examples]
        try:
            expected = [reference.outputs(example) for example in examples]
        except Exception as error:
            problem = f"ONNX Runtime cannot run it on {_described(first)} ({_cause(error)})"
            if all(array.dtype.kind == "f" for array in first.values()):
                is_sizeable = any(0 in each[1:] for each in sides)
                raise ValueError(problem + "; give the size that it needs as --input-size" * is_sizeable) from error
        else:
            for example, outputs in zip(examples, expected, strict=True):
                check(module, reference, example, outputs)
            free_batch_size(module, tensors[0], tensors[1], [n for n, each in enumerate(sides) if each[:1] == [0]])
            return ModelFile(module, tuple(tensors[0]))
    # Whole numbers may be sizes or counts, of which random ones make no sense.
    say(f"warning: {path} is loaded unchecked, since {problem}")
    return ModelFile(module, tuple(tensors[0]))


def _sides(value: onnx.ValueInfoProto) -> list[int]:
    """An open one is 0."""
    if not value.type.tensor_type.HasField("shape"):
        raise ValueError(f"the input {value.name} is no tensor, or has no shape; export it with one")
    return [max(side.dim_value, 0) for side in value.type.tensor_type.shape.dim]


def _example_for(value: onnx.ValueInfoProto, size: tuple[int, int] | None) -> Array:
    sides, kind = _sides(value), type_name(value.type.tensor_type.elem_type)
    if kind == "object":
        raise ValueError(f"the input {value.name} is text, which PyTorch has no tensors for")
    height, width = size or USUAL_SIZE
    if len(sides) == 4:
        is_channel_last = sides[3] in (1, _COLOURS) and sides[1] not in (1, _COLOURS)
        usual = [1, height, width, _COLOURS] if is_channel_last else [1, _COLOURS, height, width]
    else:
        usual = [1, *[width if size else USUAL_LENGTH] * len(sides)]
    return random_input([side or default for side, default in zip(sides, usual, strict=False)], kind)


def another(example: Array) -> Array:
    """Darker as well as in another order, so that even a model that averages gives another answer."""
    if example.dtype.kind != "f":
        return np.asarray(example == 0, example.dtype)
    return np.asarray(np.flip(example) ** 3, example.dtype)


def _described(inputs: dict[str, Array]) -> str:
    return " and ".join(f"a random {name} of shape {array.shape}" for name, array in inputs.items())


def _cause(error: Exception) -> str:
    """Its messages name the node, and then a place in its own source."""
    before, _, after = first_line(error).partition("Status Message: ")
    return before.rpartition("while running ")[2].strip() or after
