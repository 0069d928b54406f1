"""The delegate as users load it: in the stock Python runtime."""

import platform
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, load_delegate

import edgekit
from edgekit.bundle.tolerance import relative_error
from tests.support.graphs import residual_net


def interpreter(path, options=None, **settings):
    delegates = [] if options is None else [load_delegate(edgekit.delegate_path(), options)]
    loaded = Interpreter(str(path), experimental_delegates=delegates, **settings)
    loaded.allocate_tensors()
    return loaded


def run(loaded, batch):
    loaded.set_tensor(loaded.get_input_details()[0]["index"], batch)
    loaded.invoke()
    return loaded.get_tensor(loaded.get_output_details()[0]["index"])


@pytest.mark.parametrize("options", [{}, {"threads": 2, "precision": "fp32", "backend": "cpu"}, {"isa": "reference"}])
def test_it_loads_in_python_and_gives_the_stock_answers(tmp_path, options):
    net = residual_net(56, 64)
    path = net.save(tmp_path / "net.tflite")
    ours, stock = run(interpreter(path, options), net.inputs[0]), run(interpreter(path), net.inputs[0])
    assert 0 < relative_error(ours, stock) < 1e-5


def test_inputs_can_be_resized(tmp_path):
    path = residual_net().save(tmp_path / "net.tflite")
    ours, stock = interpreter(path, {}), interpreter(path)
    for shape in [(2, 31, 18, 3), (1, 20, 20, 3)]:
        batch = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        for loaded in (ours, stock):
            loaded.resize_tensor_input(0, shape)
            loaded.allocate_tensors()
        assert relative_error(run(ours, batch), run(stock, batch)) < 1e-5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": "0"}, "from 1 to 256"),
        ({"threads": "2x"}, "from 1 to 256"),
        ({"isa": "sse"}, "isa=sse"),
        ({"precision": "fp16", "isa": "reference"}, "only fp32"),
        ({"precision": "int8"}, "goes by the file"),
        ({"tuning": "missing"}, "tuning=missing: No such file"),
        ({"precision": "fp16-storage"}, "needs backend=gpu"),
        ({"backend": "npu"}, "expected cpu or gpu"),
        ({"memory": "textures"}, "expected auto, buffers or images"),
        ({"thread": "2"}, "unknown option"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        load_delegate(edgekit.delegate_path(), options)


def test_an_unknown_target_is_refused():
    with pytest.raises(edgekit.EdgekitError, match="it has: android-arm64, android-x86_64, host"):
        edgekit.delegate_path("riscv")


@pytest.mark.unsanitised
def test_the_best_instruction_set_is_chosen(tmp_path):
    best = "avx512" if "avx512f" in Path("/proc/cpuinfo").read_text() else "avx2"
    layers = edgekit.inspect(residual_net().save(tmp_path / "net.tflite")).layers
    kernels = {layer.name: layer.kernel for layer in layers}
    assert kernels["a.conv1"] == f"pattern3x3/{'neon' if platform.machine() == 'aarch64' else best}"
