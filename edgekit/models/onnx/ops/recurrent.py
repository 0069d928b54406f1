"""Recurrent layers, a step at a time, since PyTorch's own lack most of ONNX's options."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from edgekit.models.onnx.ops.table import op

Activation = Callable[[Tensor], Tensor]
State = tuple[Tensor, ...]
# From a direction's number, its activations, the input's share of the gates and the state, to the next state.
Cell = Callable[[int, Sequence[Activation], Tensor, State], State]
_ACTIVATIONS: dict[str, Activation] = {"relu": torch.relu, "sigmoid": torch.sigmoid, "tanh": torch.tanh}


def _activation(name: str, clip: float | None) -> Activation:
    if name.lower() not in _ACTIVATIONS:
        raise ValueError(f"its activation {name} is not supported")
    function = _ACTIVATIONS[name.lower()]
    return function if clip is None else lambda x: function(x.clamp(-clip, clip))


def _unroll(
    cell: Cell,
    x: Tensor,
    weights: Tensor,
    biases: Tensor | None,
    lengths: Tensor | None,
    firsts: Sequence[Tensor | None],
    size: int,
    names: Sequence[Sequence[str]],
    direction: str,
    layout: int,
    clip: float | None,
) -> State:
    """Returns the output of every step, and then each part of the last state."""
    if layout:
        x, firsts = x.transpose(0, 1), [None if first is None else first.transpose(0, 1) for first in firsts]
    steps, batch = x.shape[:2]
    outputs, lasts = [], []
    for way, each in enumerate(names):
        activations = [_activation(name, clip) for name in each]
        shares = functional.linear(x, weights[way], None if biases is None else biases[way].chunk(2)[0]).unbind()
        state = tuple(x.new_zeros(batch, size) if first is None else first[way].expand(batch, size) for first in firsts)
        found = {}
        for time in reversed(range(steps)) if way or direction == "reverse" else range(steps):
            following = cell(way, activations, shares[time], state)
            found[time] = following[0]
            if lengths is not None:
                is_running = (time < lengths)[:, None]
                found[time] = torch.where(is_running, following[0], 0)
                following = tuple(torch.where(is_running, *pair) for pair in zip(following, state, strict=True))
            state = following
        outputs.append(torch.stack([found[time] for time in range(steps)]))
        lasts.append(state)
    output, last = torch.stack(outputs, 1), [torch.stack(part, layout) for part in zip(*lasts, strict=True)]
    return output.permute(2, 0, 1, 3) if layout else output, *last


def _each_direction(given: list[str] | None, usual: list[str], directions: int) -> list[list[str]]:
    names = given or usual * directions
    return [names[way * len(usual) :][: len(usual)] for way in range(directions)]


def _from_state(hidden: Tensor, recurrent: Tensor, biases: Tensor | None, way: int, rows: Any = slice(None)) -> Tensor:
    return functional.linear(hidden, recurrent[way][rows], None if biases is None else biases[way].chunk(2)[1][rows])


@op("RNN", weights=[1, 2, 3])
def rnn(
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    first: Tensor | None = None,
    *,
    direction: str,
    activations: list[str] | None = None,
    clip: float | None = None,
    hidden_size: int = 0,
    layout: int = 0,
) -> State:
    def cell(way: int, functions: Sequence[Activation], share: Tensor, state: State) -> State:
        return (functions[0](share + _from_state(state[0], recurrent, biases, way)),)

    names = _each_direction(activations, ["Tanh"], len(weights))
    return _unroll(cell, x, weights, biases, lengths, [first], recurrent.shape[2], names, direction, layout, clip)


@op("GRU", weights=[1, 2, 3])
def gru(
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    first: Tensor | None = None,
    *,
    direction: str,
    activations: list[str] | None = None,
    clip: float | None = None,
    hidden_size: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> State:
    size = recurrent.shape[2]
    gates, candidates = slice(2 * size), slice(2 * size, None)

    def cell(way: int, functions: Sequence[Activation], share: Tensor, state: State) -> State:
        (hidden,) = state
        update, reset = functions[0](share[:, gates] + _from_state(hidden, recurrent, biases, way, gates)).chunk(2, 1)
        if linear_before_reset:
            carried = reset * _from_state(hidden, recurrent, biases, way, candidates)
        else:
            carried = _from_state(reset * hidden, recurrent, biases, way, candidates)
        return ((1 - update) * functions[1](share[:, candidates] + carried) + update * hidden,)

    names = _each_direction(activations, ["Sigmoid", "Tanh"], len(weights))
    return _unroll(cell, x, weights, biases, lengths, [first], size, names, direction, layout, clip)


@op("LSTM", weights=[1, 2, 3, 7])
def lstm(
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    first_hidden: Tensor | None = None,
    first_memory: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    direction: str,
    input_forget: int,
    activations: list[str] | None = None,
    clip: float | None = None,
    hidden_size: int = 0,
    layout: int = 0,
) -> State:
    names = _each_direction(activations, ["Sigmoid", "Tanh", "Tanh"], len(weights))

    def cell(way: int, functions: Sequence[Activation], share: Tensor, state: State) -> State:
        def gate(number: int, memory: Tensor) -> Tensor:
            return functions[0](
                sums[number] if peepholes is None else sums[number] + peepholes[way].chunk(3)[number] * memory
            )

        hidden, memory = state
        # ONNX's order is input, output, forget and cell.
        sums = (share + _from_state(hidden, recurrent, biases, way)).chunk(4, 1)
        admitted = gate(0, memory)
        memory = (1 - admitted if input_forget else gate(2, memory)) * memory + admitted * functions[1](sums[3])
        return gate(1, memory) * _activation(names[way][2], None)(memory), memory

    firsts = [first_hidden, first_memory]
    return _unroll(cell, x, weights, biases, lengths, firsts, recurrent.shape[2], names, direction, layout, clip)
