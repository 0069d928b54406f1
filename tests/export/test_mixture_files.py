import random

import numpy as np
import onnx
import pytest

from edgekit.bundle.graph import read_graph, stage_names
from edgekit.bundle.litert import LiteModel, open_interpreter
from edgekit.core.errors import EdgekitError
from edgekit.deployment.devices.host import Host
from edgekit.export.files import COMPRESSED_NAMES, DENSE_NAMES
from edgekit.export.int8 import Quantiser
from edgekit.export.layers_tflite import layers_to_tflite
from edgekit.tasks.mixture import folding
from edgekit.tasks.mixture.export import torch_scores, write_int8, write_network, write_points
from edgekit.tasks.mixture.rules import Pruner
from edgekit.tasks.mixture.running import NEVER, Signatures
from tests.support.mixtures import random_mixture, random_network

SHAPES = [(1, 1, False, (6, 6)), (2, 3, False, (80, 80)), (3, 2, True, (16, 24)), (2, 4, True, (96, 128))]


def image(size, seed=0):
    return np.random.default_rng(seed).standard_normal((1, *size, 3), np.float32)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_point_matches_pytorch_and_has_only_its_blocks(shape, tmp_path):
    model, draws = random_mixture(*shape), random.Random(0)
    points = {f"p{n}": random_network(draws, end) for n, end in enumerate(model.grid.exits * 3)} | {"all": model.whole}
    write_points(model, points, image(shape[-1]), tmp_path / "all.tflite")
    shared, other = Signatures(tmp_path / "all.tflite"), image(shape[-1], seed=1)
    for name, network in points.items():
        expected = torch_scores(model, network, other)
        outputs = write_network(model, network, other, tmp_path, COMPRESSED_NAMES)
        for scores in (shared.run([name], other).scores, *outputs.values()):
            np.testing.assert_allclose(scores, expected, atol=1e-4 * np.abs(expected).max())
        layers = read_graph(tmp_path / "model.tflite").layers()
        assert {x.name for x in layers if ".from" in x.name} == {f"nodes.{j}.from{i}" for i, j in network.blocks}
        assert 2 * sum(layer.dense_multiply_adds for layer in layers) == model.grid.flops(network)
        assert "MUL" not in {node.operation for layer in layers for node in layer.nodes}
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)


def test_xnnpack_takes_every_op_of_an_int8_point(tmp_path):
    model, draws, sample = random_mixture(3, 2, segments=True), random.Random(0), image((16, 24))
    networks = (random_network(draws, model.whole.end) for _ in range(100))
    network = next(of for of in networks if {"relu", "halve"} <= {x.operation for x in folding.alone(model, of).items})
    in_float = LiteModel(layers_to_tflite({"p1": folding.for_int8(model, network)}))
    np.testing.assert_allclose(in_float(sample), torch_scores(model, network, sample), atol=1e-4)

    write_int8(model, {"p1": network}, sample, tmp_path / "int8.tflite", Quantiser([sample]))
    operations = [op["op_name"] for op in open_interpreter(tmp_path / "int8.tflite")._get_ops_details()]
    assert operations.count("DELEGATE") == 1


def test_a_channel_that_is_always_zero_costs_no_int8_accuracy(tmp_path):
    model, samples = random_mixture(2, 2, segments=True), [image((16, 24), seed) for seed in range(4)]
    for number in range(1, model.whole.end):
        node = model.node(number)
        node.squeeze.matrix.data[0] = -node.squeeze.matrix.data[0].abs()
        node.feature_norm.running_mean[0] = node.feature_norm.running_var[0] = 0
    found = write_int8(model, {"p1": model.whole}, samples[0], tmp_path / "int8.tflite", Quantiser(samples))
    expected = torch_scores(model, model.whole, samples[0])
    assert np.linalg.norm(found - expected) < 0.03 * np.linalg.norm(expected)


def test_points_share_their_weights(tmp_path):
    model, sample = random_mixture(4, 3, size=(32, 32), width=32), image((32, 32))
    networks = list(Pruner(model.grid, model.probabilities(), "marginal", None).sequence(model.whole, 0.9))
    write_points(model, {f"p{n}": network for n, network in enumerate(networks)}, sample, tmp_path / "all.tflite")
    write_network(model, model.whole, sample, tmp_path, DENSE_NAMES)
    assert len(networks) >= 8
    assert (tmp_path / "all.tflite").stat().st_size < 1.3 * (tmp_path / "dense.tflite").stat().st_size


@pytest.mark.parametrize("segments", [False, True])
def test_the_runner_and_python_leave_at_the_same_exit(segments, tmp_path):
    model, stages, exits = random_mixture(3, 2, segments), stage_names(3), set()
    write_points(model, {"p1": model.whole}, image((16, 24)), tmp_path / "all.tflite")
    stock = Signatures(tmp_path / "all.tflite")
    with Host().start_litert(tmp_path / "all.tflite", 1, {"claim": "all"}) as runner:
        for seed, threshold in enumerate([*np.linspace(0.2, 0.8, 60).round(2), NEVER]):
            outcome = stock.run(stages, sample := 3 * image((16, 24), seed), threshold)
            runner.select(stages, threshold)
            np.testing.assert_allclose(runner.run(sample), outcome.scores.ravel(), atol=1e-4)
            exits.add(outcome.exit)
        with pytest.raises(EdgekitError, match="nothing fits the input 'features"):
            runner.select(["stage2"], NEVER)
    assert {1, 3} <= exits
