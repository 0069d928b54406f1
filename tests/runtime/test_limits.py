"""Sizes beyond the delegate's limits, and damaged weights, are declined with a reason."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import load_delegate
from ai_edge_litert.tools import flatbuffer_utils

import edgekit
from edgekit.deployment.devices.host import Host
from tests.support.graphs import Net

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def reasons(path):
    with Host().start_litert(path, 1, {"claim": "all"}) as engine:
        return [verdict.get("reason") for verdict in engine.placement()["verdicts"]]


@pytest.mark.parametrize("variant", ["reference"], indirect=True)
def test_a_side_beyond_the_limit_is_left_to_xnnpack(check):
    net = Net()
    placement = check(net.output(net.pool(net.input(1, 65_536, 1), 1, 1)))
    assert "within the size limits" in placement["verdicts"][0]["reason"]


@pytest.mark.parametrize("shape", [(1, 65_535, 1), (65_535, 1, 1), (1, 1, 65_535)])
def test_the_longest_side_is_right(tmp_path, shape):
    net = Net()
    path = net.output(net.conv(net.input(*shape), 1, kept=1)).save(tmp_path / "net.tflite")
    with Host().start_litert(path, 1, {"claim": "all"}) as ours, Host().start_litert(path, 1, None) as stock:
        np.testing.assert_allclose(ours.run(*net.inputs), stock.run(*net.inputs), atol=1e-4)
        assert {partition["source"] for partition in ours.placement()["plan"]} == {"edgekit"}


@pytest.mark.parametrize(("width", "taken"), [(16_384, True), (16_385, False)])
def test_the_limit_on_elements(is_taken, tmp_path, width, taken):
    net = Net(int8=True)
    net.output(net.unary("RELU", net.input(1, 1, 1)))
    for tensor in net.graph.tensors:
        tensor.shape = [1, 1024, width, 16]
    assert is_taken(net.save(tmp_path / "net.tflite")) == taken


@pytest.mark.parametrize(
    ("batch", "columns", "reason"),
    [(1, 32_767, None), (1, 32_768, "32,767 inputs"), (100_000, 2, None)],
)
def test_the_limits_of_a_fully_connected_layer(tmp_path, batch, columns, reason):
    net = Net()
    net.output(net.dense(net.vectors(batch, columns), net.matrix(2, columns, 0.5)))
    [given] = reasons(net.save(tmp_path / "net.tflite", sparse=False))
    assert reason in given if reason else given is None


DAMAGES = {
    "none": lambda starts, channels: None,
    "negative-channel": lambda starts, channels: channels.put(0, -1),
    "channel-past-the-end": lambda starts, channels: channels.put(-1, 16),
    "repeated-channel": lambda starts, channels: channels.put(1, channels[0]),
    "falling-channels": lambda starts, channels: channels.put([0, 1], channels[[1, 0]]),
    "first-row-starts-late": lambda starts, channels: starts.put(0, 1),
    "row-starts-before-the-list": lambda starts, channels: starts.put(1, -5),
    "row-ends-past-the-list": lambda starts, channels: starts.put(1, 2**31 - 1),
    "last-row-ends-past-the-list": lambda starts, channels: starts.put(-1, len(channels) + 1),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("layer", ["conv", "dense"])
def test_damaged_sparse_indices_are_declined(is_taken, tmp_path, layer, damage):
    net = Net()
    if layer == "conv":
        net.output(net.pointwise(net.input(4, 4, 16), 4, kept=0.4))
    else:
        net.output(net.dense(net.vectors(1, 16), net.matrix(4, 16, 0.4)))
    path = net.save(tmp_path / "net.tflite")
    model = flatbuffer_utils.read_model(str(path))
    csr = model.subgraphs[0].tensors[-1].sparsity.dimMetadata[-1]
    starts, channels = (np.array(vector.values, np.int32) for vector in (csr.arraySegments, csr.arrayIndices))
    DAMAGES[damage](starts, channels)
    csr.arraySegmentsType = csr.arrayIndicesType = schema.SparseIndexVector.Int32Vector
    csr.arraySegments, csr.arrayIndices = schema.Int32VectorT(starts), schema.Int32VectorT(channels)
    flatbuffer_utils.write_model(model, str(path))
    assert is_taken(path) == (damage == "none")


def test_a_tuning_file_may_list_4096_layers(tmp_path):
    path = tmp_path / "tuning"
    path.write_text("edgekit-tuning 1\n" + "".join(f"{layer} xnnpack\n" for layer in range(4097)))
    with pytest.raises(ValueError, match="line 4098: there are more than 4096 layers"):
        load_delegate(edgekit.delegate_path(), {"tuning": str(path)})


@pytest.mark.parametrize("option", ["cache", "opencl"])
def test_a_path_that_is_too_long_is_refused(option):
    with pytest.raises(ValueError, match="the path is too long"):
        load_delegate(edgekit.delegate_path(), {option: "x" * 4096})
