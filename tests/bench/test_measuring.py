import numpy as np
import pytest

from edgekit.bundle.graph import Node, read_graph
from edgekit.core.errors import EdgekitError
from edgekit.deployment.bench.layers import LAYOUT_CHANGES, layer_times, match_xnnpack_events
from edgekit.deployment.bench.speedup import speedup
from edgekit.deployment.devices.host import Host
from tests.support.graphs import residual_net


def test_the_interval_covers_the_true_ratio_on_a_drifting_machine():
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(20):
        drift = random.uniform(1, 1.3, (20, 1))
        ratio, (low, high) = speedup(*(time * drift * random.lognormal(0, 0.05, (20, 5)) for time in (1, 3)))
        assert low < ratio < high < 1.15 * low
        covered += low <= 3 <= high
    assert covered >= 17


def test_xnnpack_events_are_matched_past_folded_and_split_ops():
    ops = [("PAD", "a", 0), ("CONV_2D", "a", 9), ("CONV_2D", "b", 1), ("ADD", "sum", 0), ("CONV_2D", "c", 9)]
    nodes = [Node(index, *op) for index, op in enumerate(ops)]
    events = [
        "Convolution (NHWC, F32) IGEMM",
        "Fully Connected (NC, F32) GEMM",
        "Add (ND)",
        "Clamp (NC)",
        "Convolution",
    ]
    assert match_xnnpack_events(events, nodes) == ["a", "b", "sum", "sum", "c"]


@pytest.mark.parametrize("options", [None, {}], ids=["stock", "delegate"])
def test_every_real_event_lands_in_its_layer(tmp_path, options):
    net = residual_net(side=160)
    path = net.save(tmp_path / "net.tflite")
    with Host().start_litert(path, 1, options) as engine:
        engine.run(*net.inputs)
        runs = engine.profile(1)
        layers = {layer.name: layer for layer in layer_times(read_graph(path), engine.placement(), runs)}
    assert sum(layer.median_ms for layer in layers.values()) == pytest.approx(sum(event["ms"] for event in runs[0]))
    fused = {name: layer.fused_into for name, layer in layers.items() if layer.fused_into}
    assert fused == ({} if options is None else {"a.add": "a.conv2", "b.add": "b.shortcut"})
    assert {name for name, layer in layers.items() if not layer.median_ms} == set(fused)
    assert (LAYOUT_CHANGES in layers) == (options is not None)


def test_a_runner_failure_gives_its_cause(tmp_path):
    net = residual_net()
    engine = Host().start_litert(net.save(tmp_path / "net.tflite"), 1, None)
    with engine, pytest.raises(EdgekitError, match="the input is smaller than the model's"):
        engine.run(net.inputs[0][:, 1:])
