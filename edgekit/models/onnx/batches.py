"""Lets a file that was made for one batch size take any, which training needs."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from edgekit.models.onnx.module import FixedBatch, OnnxModule, Values
from edgekit.models.onnx.nodes import Node
from edgekit.models.tensors import is_alike, is_image, tensors_in

# Which input holds the shape of the result.
_TARGET_SHAPES = {"Reshape": 1, "Resize": 3}
# These take from a batch only its type, or the step to which it is rounded.
_HARMLESS_MERGES = ("CastLike", "DynamicQuantizeLinear")


@torch.no_grad()
def free_batch_size(
    module: OnnxModule, first: Sequence[Tensor], second: Sequence[Tensor], open_inputs: Sequence[int]
) -> None:
    """`first` and `second` are different inputs. The file leaves the first side of its `open_inputs` open."""
    candidates = sorted(open_inputs or range(len(first)), key=lambda number: -first[number].dim())
    if not candidates or (leading := first[candidates[0]]).dim() < 2:
        return
    batched = tuple(number for number in candidates if first[number].shape[:1] == leading.shape[:1])
    fixed = FixedBatch(len(leading), batched)
    second = [second[number] if number in batched else tensor for number, tensor in enumerate(first)]
    both = [torch.cat([of, second[number]]) if number in batched else of for number, of in enumerate(first)]
    is_taken = bool(open_inputs) and _runs(module, both)
    # An open first side that is not a batch of images may be anything, such as a number of points.
    if is_taken and not is_image(leading):
        return
    module.fixed_batch = fixed
    if not _rewrite_shapes(module, first, both, tensors_in(module(*second))):
        for node in module.onnx_graph.nodes:
            node.batch_entry = None
        is_batch = fixed.size == 1 or is_image(leading)
        module.fixed_batch = replace(fixed, is_looped=True) if is_batch and not is_taken else None


def _runs(module: OnnxModule, inputs: Sequence[Tensor]) -> bool:
    try:
        module(*inputs)
    except RuntimeError:
        return False
    return True


def _rewrite_shapes(
    module: OnnxModule, first: Sequence[Tensor], both: Sequence[Tensor], second_outputs: Sequence[Tensor]
) -> bool:
    """Runs one batch beside two, to see where the batch lies in each result. Returns whether two then work."""
    single, double = module.values_for(first), module.values_for(both)
    for number, node in enumerate(module.onnx_graph.nodes):
        if node.op == "Gather" and not (node.source or node.layer):
            _gather_to_reshape(module, node, single)
        module.run_node(node, single)
        try:
            if node.op in _TARGET_SHAPES and not node.source:
                _follow_batch(module, node, single, double)
            module.run_node(node, double)
        except RuntimeError:
            return False
        if _merges_batch(node, single, double):
            return False
        for values in (single, double):
            module.forget_after(number, values)
    for name, other in zip(module.output_names, second_outputs, strict=True):
        alone, together = module.read(name, single), module.read(name, double)
        if not isinstance(alone, Tensor) or together.dim() != alone.dim() or alone.shape != other.shape:
            return False
        axes = [axis for axis, side in enumerate(alone.shape) if together.shape[axis] != side]
        if len(axes) != 1 or not is_alike(together, torch.cat([alone, other], axes[0]), (alone, other)):
            return False
    return True


def _merges_batch(node: Node, single: Values, double: Values) -> bool:
    """Comparing outputs would miss a maximum over the whole batch, since random images all have about the same one."""

    def have_grown(names: Sequence[str]) -> list[bool]:
        return [single[name].shape != double[name].shape for name in names if isinstance(single.get(name), Tensor)]

    return node.op not in _HARMLESS_MERGES and any(have_grown(node.reads())) and not all(have_grown(node.outputs))


def _gather_to_reshape(module: OnnxModule, node: Node, values: Values) -> None:
    """PyTorch's exporter writes some views as a gather of every value in order, which would take only one batch."""
    source, indices = (module.read(name, values, "operand") for name in node.inputs)
    is_stored = node.inputs[1] not in values
    if is_stored and source.ndim == 1 and np.array_equal(indices.ravel(), np.arange(len(source))):
        shape = module.store(f"{node.outputs[0]}/shape", np.array(indices.shape, np.int64))
        node.op, node.inputs, node.attributes = "Reshape", [node.inputs[0], shape], {}


def _follow_batch(module: OnnxModule, node: Node, single: Values, double: Values) -> None:
    position, result, source = _TARGET_SHAPES[node.op], single[node.outputs[0]], module.read(node.inputs[0], double)
    if source.numel() != 2 * module.read(node.inputs[0], single).numel() or not any(node.inputs[position:]):
        return
    target = module.read(node.inputs[position], double, "plain")
    if len(target) != result.dim():
        return
    axis = 0 if node.op == "Resize" else _batch_axis(result, source)
    assert module.fixed_batch
    if axis is not None and target[axis] == result.shape[axis] and target[axis] % module.fixed_batch.size == 0:
        node.batch_entry = position, axis, result.shape[axis]


def _batch_axis(single: Tensor, double: Tensor) -> int | None:
    """The axis of `single` that must grow to hold the values of `double`, whose shape is another."""
    # The batch may lie inside an axis, as in one of time steps by sentences. The last axis is seldom the one.
    places = [(axis, outer) for axis, side in enumerate(single.shape) for outer in _divisors(side)]
    for axis, outer in sorted(places, key=lambda place: (place[0] == single.dim() - 1, place[1])):
        halves = double.reshape(math.prod(single.shape[:axis]) * outer, 2, -1).unbind(1)
        if is_alike(halves[0], single.reshape_as(halves[0]), halves):
            return axis
    return None


def _divisors(number: int) -> list[int]:
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]
