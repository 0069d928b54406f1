"""Finds the axes of a model's parameters that can be permuted together without changing what it computes.

The model runs once, and each of PyTorch's ops ties the axes that must share an order, such as a convolution's input
channels and the second axis of its weights. An axis whose order means something is pinned: that of an input, an output
or a constant, or one that an op slices, reshapes or slides over. An op with no rule here pins all that it touches.
"""

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from edgekit.models.tensors import tensors_in

# A name in the model's state dict, and an axis of that tensor.
Place = tuple[str, int]


class _Axis:
    """A node of a union-find forest, whose root speaks for all that are tied."""

    def __init__(self, size: int, is_pinned: bool = False) -> None:
        self.size, self.is_pinned, self._parent = size, is_pinned, self

    @property
    def root(self) -> "_Axis":
        axis = self
        while axis._parent is not axis:
            axis._parent = axis._parent._parent
            axis = axis._parent
        return axis

    def tie(self, other: "_Axis") -> None:
        """Nothing is tied to an axis that is broadcast."""
        if self.size == other.size > 1:
            self.root.is_pinned |= other.root.is_pinned
            other.root._parent = self.root


Axes = list[_Axis]
# From an op's arguments by name, with axes in place of tensors, and the axes of a result.
Rule = Callable[[dict[str, Any], Axes], None]


def permutable_axes(model: nn.Module, example: Sequence[Tensor]) -> list[list[Place]]:
    """Groups of axes. It runs `model`, in training too, so give it a copy."""
    state = {name: tensor for name, tensor in model.state_dict(keep_vars=True).items() if isinstance(tensor, Tensor)}
    tracer = _Tracer(state.values())
    tracer.run(model.eval(), example)
    for module in model.train().modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.eval()
    # An auxiliary head runs only in training. A model that then needs more inputs cannot be trained by edgekit.
    with suppress(Exception):
        tracer.run(model, example)
    groups = defaultdict[_Axis, list[Place]](list)
    for name, tensor in state.items():
        for number, axis in enumerate(tracer.axes_of(tensor)):
            if axis.size > 1 and not axis.root.is_pinned:
                groups[axis.root].append((name, number))
    return list(groups.values())


class _Tracer(TorchDispatchMode):
    def __init__(self, state: Iterable[Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        # Each tensor is kept, so that no other gets its id.
        self._known = {id(tensor): (tensor, _new_axes(tensor, is_pinned=True)) for tensor in state}
        self._unread = set(self._known)

    def run(self, model: nn.Module, example: Sequence[Tensor]) -> None:
        inputs = [tensor.clone() for tensor in example]
        # Without gradients, a transformer layer would run as one fused op.
        with torch.enable_grad(), self:
            outputs = model(*inputs)
        for output in tensors_in(outputs):
            _pin(self.axes_of(output))

    def axes_of(self, tensor: Tensor) -> Axes:
        return self._known.setdefault(id(tensor), (tensor, _new_axes(tensor, is_pinned=True)))[1]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = dict(zip((argument.name for argument in func._schema.arguments), args, strict=False)) | (kwargs or {})
        arguments = {name: self._read(value) for name, value in given.items()}
        sources = [self.axes_of(tensor) for tensor in tensors_in(given)]
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__.removesuffix("_")
        rule = None if "out" in given else _RULES.get(name, _elementwise if torch.Tag.pointwise in func.tags else None)
        results = tensors_in(result)
        for tensor in results:
            # A max-pool's indices follow its values, and a norm's statistics do not.
            follows_rule = tensor.shape == results[0].shape or name.startswith("split")
            self._known[id(tensor)] = tensor, _new_axes(tensor, is_pinned=not (rule and follows_rule))
            if rule and follows_rule:
                rule(arguments, self.axes_of(tensor))
        for axes in () if rule else sources:
            _pin(axes)
        return result

    def _read(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(map(self._read, value))
        if not isinstance(value, Tensor):
            return value
        # What no op reads may be read in some way that cannot be seen, so it stays pinned until then.
        if id(value) in self._unread:
            self._unread.remove(id(value))
            self._known[id(value)] = value, _new_axes(value, is_pinned=False)
        return self.axes_of(value)


def _new_axes(tensor: Tensor, is_pinned: bool) -> Axes:
    return [_Axis(size, is_pinned) for size in tensor.shape]


def _pin(axes: Iterable[_Axis]) -> None:
    for axis in axes:
        axis.root.is_pinned = True


def _tie(first: Sequence[_Axis], second: Sequence[_Axis]) -> None:
    """Aligned at the end, as in broadcasting."""
    for one, other in zip(reversed(first), reversed(second), strict=False):
        one.tie(other)


def _tie_except(source: Axes, result: Axes, changed: Iterable[int]) -> None:
    _tie(source, result)
    _pin(axes[number] for number in changed for axes in (source, result))


def _elementwise(arguments: dict[str, Any], result: Axes) -> None:
    for value in arguments.values():
        if isinstance(value, list):
            _tie(value, result)


def _filled(arguments: dict[str, Any], result: Axes) -> None:
    """A new tensor of one value has no order."""


def _convolution(arguments: dict[str, Any], result: Axes) -> None:
    source, weight, groups = arguments["input"], arguments["weight"], arguments["groups"]
    _pin([*source[2:], *weight[2:], *result[2:]])
    source[0].tie(result[0])
    _tie(arguments["bias"] or [], result[1:2])
    if groups == 1:
        _tie(weight[:2], [source[1], result[1]] if arguments["transposed"] else [result[1], source[1]])
    elif groups == source[1].size == result[1].size:
        _tie([source[1], result[1]], [weight[0]] * 2)
    else:
        _pin([source[1], result[1], *weight])


def _product(arguments: dict[str, Any], result: Axes) -> None:
    *addend, left, right = (value for value in arguments.values() if isinstance(value, list))
    _tie([*left[:-1], right[-1]], result)
    _tie([*left[:-2], left[-1]], right[:-1])
    for axes in addend:
        _tie(axes, result)


def _batch_norm(arguments: dict[str, Any], result: Axes) -> None:
    _tie(arguments["input"], result)
    for name in ("weight", "bias", "running_mean", "running_var"):
        _tie(arguments.get(name) or [], result[1:2])


def _embedding(arguments: dict[str, Any], result: Axes) -> None:
    _pin(arguments["weight"][:1])
    _tie([*arguments["indices"], arguments["weight"][1]], result)


def _reduction(arguments: dict[str, Any], result: Axes) -> None:
    source = arguments["self"]
    reduced = [source[number] for number in arguments.get("dim") or ()]
    _tie(source if len(result) == len(source) else [axis for axis in source if axis not in reduced], result)


def _reshape(arguments: dict[str, Any], result: Axes) -> None:
    """An axis survives if it has the same size, after the same number of elements."""

    def by_position(axes: Axes) -> dict[tuple[int, int], _Axis]:
        before = itertools.accumulate((axis.size for axis in axes), operator.mul, initial=1)
        return {(count, axis.size): axis for count, axis in zip(before, axes, strict=False)}

    old, new = by_position(arguments["self"]), by_position(result)
    for position in old.keys() & new.keys():
        old[position].tie(new[position])
    _pin((old | new)[position] for position in old.keys() ^ new.keys())


def _permute(arguments: dict[str, Any], result: Axes) -> None:
    _tie([arguments["self"][number] for number in arguments["dims"]], result)


def _transpose(arguments: dict[str, Any], result: Axes) -> None:
    axes, first, second = [*arguments["self"]], arguments.get("dim0", 0), arguments.get("dim1", -1)
    if axes:
        axes[first], axes[second] = axes[second], axes[first]
    _tie(axes, result)


def _window(arguments: dict[str, Any], result: Axes) -> None:
    _tie_except(arguments["self"], result, (-2, -1))


def _pad(arguments: dict[str, Any], result: Axes) -> None:
    _tie_except(arguments["self"], result, [-1 - end // 2 for end, amount in enumerate(arguments["pad"]) if amount])


def _slice(arguments: dict[str, Any], result: Axes) -> None:
    source, number = arguments["self"], arguments.get("dim", 0)
    _tie_except(source, result, [number] * (source[number].size != result[number].size))


def _select(arguments: dict[str, Any], result: Axes) -> None:
    source = [*arguments["self"]]
    _pin([source.pop(arguments["dim"])])
    _tie(source, result)


def _concatenate(arguments: dict[str, Any], result: Axes) -> None:
    # An empty tensor of another rank may join.
    for source in (axes for axes in arguments["tensors"] if len(axes) == len(result)):
        _tie_except(source, result, [arguments.get("dim", 0)])


# Ops that PyTorch tags as pointwise need no entry.
_OPS_OF_RULES: dict[Rule, str] = {
    _elementwise: "alias clone detach _to_copy copy expand empty_like zeros_like ones_like bernoulli native_dropout"
    " hardsigmoid hardswish hardtanh leaky_relu gelu silu mish elu softplus _prelu_kernel"
    " _softmax _log_softmax native_layer_norm",
    _filled: "empty zeros ones full new_empty new_zeros new_ones new_full",
    _convolution: "convolution",
    _product: "mm bmm addmm",
    _batch_norm: "native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training",
    _embedding: "embedding",
    _reduction: "mean sum amax amin var std linalg_vector_norm",
    _reshape: "view _unsafe_view squeeze unsqueeze",
    _permute: "permute",
    _transpose: "t transpose",
    _window: "avg_pool2d max_pool2d_with_indices _adaptive_avg_pool2d adaptive_max_pool2d"
    " upsample_nearest2d upsample_bilinear2d reflection_pad2d replication_pad2d",
    _pad: "constant_pad_nd",
    _slice: "slice split split_with_sizes",
    _select: "select",
    _concatenate: "cat",
}
_RULES = {name: rule for rule, names in _OPS_OF_RULES.items() for name in names.split()}
