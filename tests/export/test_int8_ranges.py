"""Activations' int8 ranges, where their extremes would waste most of the steps."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from edgekit.bundle.litert import LiteModel
from edgekit.export import int8
from edgekit.export.flatbuffer import MAIN_SIGNATURE, ModelWriter

SHAPE = (1, 32, 32, 16)


def model_with(activation, gain=None):
    """The activation of the input times `gain`, or times itself."""
    file = ModelWriter()
    graph = file.add_graph("main")

    def op(code, *inputs):
        return graph.op(code, inputs, graph.tensor(SHAPE, code), schema.MulOptionsT() if code == "MUL" else None)

    source = graph.input(SHAPE, "input")
    scaled = op("MUL", source, source if gain is None else graph.floats(gain))
    result = op("MUL", scaled, op("LOGISTIC", scaled)) if activation == "SILU" else op(activation, scaled)
    graph.sign(MAIN_SIGNATURE, {"input": source}, {"output": result})
    return file.to_bytes()


def error(content, batches):
    quantised = bytes(
        flatbuffer_utils.convert_object_to_bytearray(int8.quantise(content, [[batch] for batch in batches[1:]]))
    )
    found, exact = (LiteModel(each)(batches[0]) for each in (quantised, content))
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def errors_with_and_without_narrowing(content, batches, monkeypatch):
    narrowed = error(content, batches)
    monkeypatch.setattr(int8, "_GOOD_ERROR", np.inf)
    return narrowed, error(content, batches)


@pytest.mark.parametrize("activation", ["SILU", "HARD_SWISH", "GELU"])
def test_no_steps_are_spent_where_an_activation_is_flat(activation, monkeypatch):
    batches = np.random.default_rng(0).random((5, *SHAPE), np.float32)
    content = model_with(activation, [-100] + [2] * 15)
    narrowed, whole = errors_with_and_without_narrowing(content, list(batches), monkeypatch)
    assert narrowed < whole / 3


def test_a_rare_value_does_not_set_the_range(monkeypatch):
    batches = np.random.default_rng(0).normal(size=(9, *SHAPE)).astype(np.float32)
    batches[-1, 0, 0, 0, 0] = 16
    narrowed, whole = errors_with_and_without_narrowing(model_with("TANH"), list(batches), monkeypatch)
    assert narrowed < whole / 3
