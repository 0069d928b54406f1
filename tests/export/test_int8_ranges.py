"""Activations' int8 ranges, where their extremes would waste most of the steps."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from edgekit.bundle.litert import LiteModel
from edgekit.export.flatbuffer import MAIN_SIGNATURE, ModelWriter
from edgekit.export.int8 import Quantiser, read_model, serialised
from edgekit.methods.quantization import floats, method
from edgekit.methods.quantization.method import CarefulQuantiser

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


def error(content, batches, quantiser):
    """On the first, which does not calibrate."""
    quantised = serialised(quantiser(batches[1:])(content))
    found, exact = (LiteModel(each)(batches[0]) for each in (quantised, content))
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def errors_with_and_without_narrowing(content, batches):
    return error(content, batches, CarefulQuantiser), error(content, batches, Quantiser)


@pytest.mark.parametrize("activation", ["SILU", "HARD_SWISH", "GELU"])
def test_no_steps_are_spent_where_an_activation_is_flat(activation):
    batches = np.random.default_rng(0).random((5, *SHAPE), np.float32)
    content = model_with(activation, [-100] + [2] * 15)
    narrowed, whole = errors_with_and_without_narrowing(content, list(batches))
    assert narrowed < whole / 3


def test_a_rare_value_does_not_set_the_range():
    batches = np.random.default_rng(0).normal(size=(9, *SHAPE)).astype(np.float32)
    batches[1, 0, 0, 0, 0] = 16
    narrowed, whole = errors_with_and_without_narrowing(model_with("TANH"), list(batches))
    assert narrowed < whole / 3


def chain(*weights, joined=False):
    """Of 1x1 convolutions. Joined, the output has the last one's results, and their sigmoids as scores."""
    file = ModelWriter()
    graph = file.add_graph("main")
    value = source = graph.input(SHAPE, "input")
    for matrix in weights:
        operands = [value, graph.floats(matrix[:, None, None]), graph.floats(np.arange(16) * matrix.std() / 1e3)]
        value = graph.op("CONV_2D", operands, graph.tensor(SHAPE, "layer"), schema.Conv2DOptionsT(0, 1, 1))
    if joined:
        boxes = graph.op("MUL", [value, graph.floats(100)], graph.tensor(SHAPE, "boxes"), schema.MulOptionsT())
        parts = [boxes, graph.op("LOGISTIC", [value], graph.tensor(SHAPE, "scores"))]
        value = graph.op("CONCATENATION", parts, graph.tensor([1, 32, 32, 32], "all"), schema.ConcatenationOptionsT(3))
        value = graph.reshape(value, [1, 1024, 32])
    graph.sign(MAIN_SIGNATURE, {"input": source}, {"output": value})
    return file.to_bytes()


def noise(count):
    return list(np.random.default_rng(0).normal(size=(count, *SHAPE)).astype(np.float32))


def test_scores_survive_beside_boxes():
    content, batches = chain(np.eye(16), joined=True), noise(5)
    exact = LiteModel(content)(batches[0])
    plain, careful = (LiteModel(serialised(of(batches)(content)))(batches[0]) for of in (Quantiser, CarefulQuantiser))
    assert np.abs(careful - exact)[..., 16:].max() < 0.03
    assert np.abs(plain - exact)[..., 16:].max() > 0.4


def lopsided(gain):
    """One channel between the first two layers is far larger than the rest."""
    gains = np.diag([gain] + [1.0] * 15)
    return [gains, np.linalg.inv(gains)]


def test_the_noisiest_tensor_stays_in_float(monkeypatch):
    monkeypatch.setattr(floats, "MOST_WORK", 0.5)
    content, batches = chain(*lopsided(300), *[np.eye(16)] * 3), noise(9)
    careful, plain = errors_with_and_without_narrowing(content, batches)
    assert careful < plain / 10
    kinds = {tensor.type for tensor in CarefulQuantiser(batches)(content).subgraphs[0].tensors}
    assert schema.TensorType.INT8 in kinds


def test_an_op_between_float_ones_stays_in_float_too(monkeypatch):
    monkeypatch.setattr(floats, "MOST_WORK", 0.7)
    model = read_model(chain(*[np.eye(16)] * 7))
    written = [int(op.outputs[0]) for op in model.subgraphs[0].operators]
    assert floats.noisiest_ops(model, {written[0]: 1, written[3]: 1}, ()) == set(written[:5])


@pytest.mark.parametrize(
    ("step", "other", "most_left"),
    [("train_quantised", "rounded_weights", 0.95), ("rounded_weights", "train_quantised", 0.5)],
)
def test_rounding_and_training_each_lower_the_file_s_error_and_keep_the_zeros(monkeypatch, step, other, most_left):
    monkeypatch.setattr(method, other, lambda *arguments: {})
    mixing = np.random.default_rng(0).normal(size=(16, 16)) * (np.arange(256).reshape(16, 16) % 3 > 0)
    # A weight for a dead channel makes the steps coarse. The other channels are alike, so errors can cancel.
    mixing[:, 0] = 100
    content = chain(mixing)
    batches = [batch[..., :1] * np.float32([0] + [1] * 15) for batch in noise(65)]
    trained = CarefulQuantiser(batches[1:])(content)
    monkeypatch.setattr(method, step, lambda *arguments: {})
    assert error(content, batches, lambda samples: lambda content: trained) < most_left * error(
        content, batches, CarefulQuantiser
    )
    graph = trained.subgraphs[0]
    weights = trained.buffers[graph.tensors[graph.operators[-2].inputs[1]].buffer].data
    assert not np.reshape(weights, (16, 16))[mixing == 0].any()
