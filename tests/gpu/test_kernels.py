"""The OpenCL kernels on PoCL, against the stock runtime. PoCL compiles slowly, so each net holds many cases."""

import itertools
import re
import subprocess

import numpy as np
import pytest

from edgekit.deployment.devices.host import Host
from tests.support.activations import squeeze_and_excite
from tests.support.encodings import store_as_halves
from tests.support.gpus import kernels_of
from tests.support.graphs import Net
from tests.support.tools import require

FP16_STORAGE_TOLERANCE = 5e-3


def one_of_each():
    net = Net()
    x = net.conv(net.input(13, 10, 3), 30, activation="relu6", shapes=None, kept=1)
    y = net.pool(net.add(net.conv(x, 30), x, "relu"))
    y = net.pointwise(net.depthwise(y), 41, kept=0.1)
    y = net.pool(net.unary("RELU", net.add(y, y)), 3, 1, "same", kind="AVERAGE")
    y = net.pool(y, 3, 2, "same")
    y = net.concatenate(squeeze_and_excite(net, net.resize(y, 7, 9)), net.resize(net.unary("TANH", y), 7, 9, False))
    scores = net.dense(net.dense(net.mean(y), net.matrix(70, 82, 0.1), "relu"), net.matrix(5, 70, 1))
    return net.output(net.concatenate(net.softmax(scores), scores, axis=1))


EVERY_KERNEL = {"dense", "pattern3x3", "depthwise", "conv1x1", "elementwise", "average-pool", "max-pool", "mean"}


@pytest.mark.parametrize(
    ("precision", "memory", "tolerance"),
    [("fp32", "images", 1e-5), *(("fp16-storage", of, FP16_STORAGE_TOLERANCE) for of in ("buffers", "images"))],
)
def test_every_kernel_at_each_precision_and_way_of_reading(check, shim, tmp_path, precision, memory, tolerance):
    placement = check(one_of_each(), tolerance, precision=precision, memory=memory, **shim)
    assert kernels_of(placement) - {"view"} == EVERY_KERNEL | {"fc", "sparse-fc", "resize", "copy", "softmax"}
    assert (placement["gpu"]["precision"], placement["gpu"]["software"]) == (precision, True)
    log = (tmp_path / "shim.log").read_text()
    assert f"-DIMAGES={memory == 'images':d}" in log
    # Of two runs.
    assert (log.count("// upload"), log.count("// download")) == (2, 2)


def test_every_small_size(check):
    net = Net()
    for height, width in itertools.product((1, 2, 5, 9), (1, 2, 3, 4, 5, 7, 8, 9, 17)):
        x = net.conv(net.conv(net.input(height, width, 20), 21, activation="relu"), 7, shapes=None, kept=1)
        net.output(net.pool(x) if min(height, width) > 1 else x)
    assert {"pattern3x3", "dense"} <= kernels_of(check(net))


@pytest.mark.parametrize("kept", [0.05, 1])
def test_windows_strides_and_padding(check, kept):
    net = Net()
    x = net.input(11, 14, 24)
    for size, stride, padding in [(3, (2, 2), "same"), (5, (1, 2), "same"), (2, (2, 1), "valid"), (1, (2, 2), "valid")]:
        net.output(net.conv(x, 6, stride, padding, size=size, shapes=None, kept=kept))
    net.output(net.conv(net.pad(x, 6, 1, 5, 9), 5, (2, 2), "valid", size=7 if kept == 1 else 3, shapes=None, kept=kept))
    assert kernels_of(check(net, sparse=False)) >= {"dense" if kept == 1 else "unstructured"}


def test_more_shapes_than_loops_and_empty_filters(check):
    net = Net()
    shapes = [*list(itertools.combinations(range(9), 4))[::6], (0, 1, 2), (4,), range(9)]
    x = net.input(6, 7, 200)
    net.output(net.conv(x, 9, shapes=shapes, kept=0.25), net.conv(x, 5, kept=0), net.conv(x, 3, (2, 2), kept=0.1))
    assert "pattern3x3" in kernels_of(check(net))


def test_depthwise_layers_pools_and_pads(check):
    net = Net()
    x = net.input(9, 11, 5)
    padded = net.pad(x, 2, 0, 1, 3, value=0.5)
    net.output(net.depthwise(x, 5, (2, 2)), net.depthwise(net.pad(x, 1, 1, 1, 1), 3, (2, 2), "valid", "relu6"))
    net.output(net.pool(net.pad(x, 1, 1, 1, 1), 3, 2), net.pool(net.pad(x, 1, 1, 1, 1, -np.inf), 3, 2))
    net.output(padded, net.pool(padded, 7, 3, "same"), net.pool(net.pad(x, 1, 1, 1, 1), 2, 2, kind="AVERAGE"))
    net.output(net.pool(net.input(9, 9, 3), 9, 1, activation="relu", kind="AVERAGE"), net.mean(x, operation="SUM"))
    net.output(net.pointwise(net.mean(x, keeps_rank=True), 4, kept=1), net.pool(net.reshape(x, 1, 5, 9, 11)))
    net.output(net.dense(net.reshape(net.pool(x), 1, 100), net.matrix(3, 100, 1), bias=False))
    assert {"depthwise", "max-pool", "average-pool", "mean", "reshape", "fc"} <= kernels_of(check(net))


def test_groups_and_float16_weights(check):
    net = Net()
    x = net.depthwise(net.conv(net.input(9, 11, 12), 8, groups=4, kept=1), times=2)
    store_as_halves(net.output(net.dense(net.mean(net.depthwise(x)), net.matrix(5, 16, 1))))
    assert {"depthwise", "fc"} <= kernels_of(check(net, sparse=False))


def test_each_trial_is_another_tiling_and_a_file_can_name_it(check, tmp_path):
    net = Net()
    x = net.input(17, 18, 24)
    net.output(net.pool(net.add(net.conv(x, 24), x)))
    tilings = [check(net, trial=str(trial))["verdicts"][1] for trial in (0, 3, 9, 40, 255)]
    assert len({verdict["tiling"] for verdict in tilings}) == 5
    assert len({verdict["tiling"].split("/")[1] for verdict in tilings}) > 1
    (tmp_path / "tuning").write_text("edgekit-tuning 1\n{key} {tiling}\n".format(**tilings[2]))
    assert check(net, tuning=str(tmp_path / "tuning"))["verdicts"][1] == tilings[2]
    assert kernels_of(check(net, tuning=str(tmp_path / "tuning"), kernels="dense")) == {"dense"}


@pytest.mark.parametrize(("variable", "most"), [("POCL_MAX_WORK_GROUP_SIZE", 6), ("SHIM_ITEMS", 24)])
def test_work_groups_keep_within_the_devices_and_the_kernels_limits(check, shim, tmp_path, monkeypatch, variable, most):
    monkeypatch.setenv(variable, str(most))
    kernels_of(check(one_of_each(), **shim))
    assert 1 < max(map(int, re.findall(r"// launch of (\d+)", (tmp_path / "shim.log").read_text()))) <= most


def test_only_the_heaviest_run_of_layers_goes_to_the_gpu(check):
    net = Net()
    x = net.unary("ABS", net.conv(net.input(8, 8, 16), 24))
    x = net.unary("ABS", net.conv(net.conv(x, 40), 40))
    verdicts = check(net.output(net.conv(x, 8)), claim="all")["verdicts"]
    on_gpu = ["opencl" in v["kernel"] for v in sorted(verdicts, key=lambda v: v["node"]) if "tiling" in v]
    assert on_gpu == [False, True, True, False]


def test_a_nan_is_not_hidden_by_a_relu(pocl, tmp_path):
    net = Net()
    path = net.output(net.conv(net.input(4, 4, 8), 8, activation="relu", kept=1)).save(tmp_path / "net.tflite")
    with Host().start_litert(path, 1, {"backend": "gpu"}) as engine:
        assert np.isnan(engine.run(net.inputs[0] * np.nan)).all()


def test_events_and_waiting_account_for_every_step(pocl, tmp_path):
    with Host().start_litert(one_of_each().save(tmp_path / "net.tflite"), 1, {"backend": "gpu"}) as engine:
        verdicts, events = engine.placement()["verdicts"], engine.profile(1)[0]
    hosts = {verdict["host"] for verdict in verdicts if verdict["kernel"] != "view/opencl"}
    indices = [event["index"] for event in events]
    # A concatenation has an event for each part, and changes of layout come in between.
    layers = [index for index, _ in itertools.groupby(index for index in indices if index >= 0)]
    assert (indices[0], layers, indices[-1]) == (-1, sorted(hosts), -2)
    assert min(event["ms"] for event in events[:-1]) > 0


@pytest.mark.parametrize("memory", ["buffers", "images"])
def test_fp16_arithmetic_compiles_under_clang(shim, tmp_path, monkeypatch, memory):
    require("clang-15")
    monkeypatch.setenv("SHIM_FP16", "1")
    monkeypatch.setenv("SHIM_EXHAUSTED", "1")
    options = {"backend": "gpu", "precision": "fp16", "memory": memory} | shim
    with Host().start_litert(one_of_each().save(tmp_path / "net.tflite"), 1, options) as engine:
        engine.placement()
    source, flags = re.match(r"(.*)\n(-cl-mad-enable[^\n]*)", (tmp_path / "shim.log").read_text(), re.DOTALL).groups()
    (tmp_path / "program.cl").write_text(source)
    target = ["--target=spir64", "-cl-std=CL1.2", "-Xclang", "-finclude-default-header", "-Wall", "-Werror"]
    output = ["-S", "-emit-llvm", "-o", tmp_path / "program.ll"]
    subprocess.run(["clang-15", *target, *flags.split(), *output, tmp_path / "program.cl"], check=True)
    assert "fmuladd.v4f16" in (tmp_path / "program.ll").read_text()


def test_a_device_without_fp16_arithmetic_says_so(check):
    assert check(one_of_each(), FP16_STORAGE_TOLERANCE, precision="fp16")["gpu"]["precision"] == "fp16-storage"
