"""The stock GPU baseline, in the real runtime on lavapipe."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from edgekit.bundle.tolerance import relative_error
from edgekit.core.errors import EdgekitError
from edgekit.deployment.devices.host import Host, litert_library
from edgekit.deployment.devices.process import EngineProcess
from edgekit.runtime import RUNNER, built
from tests.support.foreign import arg_max
from tests.support.gpus import require_lavapipe, use_vulkan_driver
from tests.support.graphs import Net


@pytest.fixture(autouse=True)
def _lavapipe(monkeypatch):
    require_lavapipe(monkeypatch)


def start(path, precision="fp32", *extra):
    return EngineProcess([built("host") / RUNNER, "litert-gpu", litert_library(), path, "2", precision, *extra])


def error_from_cpu(engine, path, inputs):
    with Host().start_litert(path, 1, None) as cpu:
        return relative_error(engine.run(*inputs), cpu.run(*inputs))


def small_net():
    """Lavapipe takes about a second to compile each kernel."""
    net = Net()
    x = net.input(6, 5, 4)
    return net.output(net.pool(net.add(net.conv(x, 4), x, "relu")))


def refused_op(net, x):
    return net.op(
        "LOCAL_RESPONSE_NORMALIZATION", [x], net.shape(x), schema.LocalResponseNormalizationOptionsT(1, 1, 1, 1)
    )


@pytest.mark.parametrize(("precision", "least", "most"), [("fp32", 0, 1e-5), ("fp16", 1e-5, 1e-2)])
def test_a_network_runs_wholly_on_the_gpu_in_the_precision_that_is_named(tmp_path, precision, least, most):
    net = small_net()
    path = net.save(tmp_path / "net.tflite", sparse=False)
    with start(path, precision) as engine:
        engine.run(-net.inputs[0])
        assert least <= error_from_cpu(engine, path, net.inputs) < most
        placement = engine.placement()
        assert [milliseconds > 0 for milliseconds in engine.time(2)] == [True, True]
        assert (engine.profile(2), engine.stages()) == ([[], []], None)
    gpu = placement.pop("gpu")
    assert placement == {"plan": [{"source": "gpu", "nodes": list(range(3))}], "verdicts": []}
    assert "llvmpipe" in gpu.pop("name") and "Mesa" in gpu.pop("driver")
    assert gpu == {"api": "WebGPU", "software": True, "precision": precision}


def test_ops_that_fall_back_to_the_cpu_are_named(tmp_path):
    net = Net()
    x = net.conv(net.conv(net.input(6, 5, 4), 8), 8)
    path = net.output(net.conv(refused_op(net, x), 3)).save(tmp_path / "net.tflite", sparse=False)
    with start(path) as engine:
        assert error_from_cpu(engine, path, net.inputs) < 1e-5
        plan = [(step["source"], step["nodes"]) for step in engine.placement()["plan"]]
    assert plan == [("gpu", [0, 1]), ("litert", [2]), ("xnnpack", [3])]


def test_tensors_go_in_the_graphs_order_whatever_the_signatures(tmp_path):
    net = Net()
    net.output(net.conv(net.input(6, 5, 4), 8), net.conv(net.input(3, 4, 2), 5))
    ends = [
        [schema.TensorMapT("a", second), schema.TensorMapT("b", first)]
        for first, second in (net.graph.inputs, net.graph.outputs)
    ]
    net.model.signatureDefs = [schema.SignatureDefT(*ends, signatureKey="serving_default")]
    path = net.save(tmp_path / "net.tflite", sparse=False)
    with start(path) as engine:
        assert error_from_cpu(engine, path, net.inputs) < 1e-5
        with pytest.raises(EdgekitError, match="the input is smaller than the model's"):
            engine.run(np.zeros(3, np.float32))


def test_a_model_that_would_run_only_on_the_cpu_is_refused(tmp_path):
    net = Net()
    path = net.output(refused_op(net, net.input(6, 5, 4))).save(tmp_path / "net.tflite")
    with pytest.raises(EdgekitError, match=r"^LiteRT's GPU accelerator takes none of the"), start(path) as engine:
        engine.time(1)


def test_no_driver_gives_no_time(tmp_path, monkeypatch):
    use_vulkan_driver(monkeypatch, tmp_path / "missing.json")
    path = small_net().save(tmp_path / "net.tflite", sparse=False)
    with pytest.raises(EdgekitError, match=r"^LiteRT finds no GPU driver that it can use"), start(path) as engine:
        engine.time(1)


@pytest.mark.parametrize(("extra", "message"), [([], "LiteRT cannot read"), (["steps=3"], "takes nothing after")])
def test_bad_arguments_are_named(tmp_path, extra, message):
    with pytest.raises(EdgekitError, match=message), start(tmp_path / "missing.tflite", "fp32", *extra) as engine:
        engine.placement()


def test_integer_outputs_come_as_float32_values(tmp_path):
    net = Net()
    scores = net.conv(net.input(6, 6, 3), 4, shapes=None, kept=1)
    path = net.output(arg_max(net, scores), scores).save(tmp_path / "m.tflite", sparse=False)
    with start(path) as engine:
        assert error_from_cpu(engine, path, net.inputs) < 1e-4
