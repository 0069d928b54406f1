"""What an app does to an interpreter after loading it: bad sizes, open sizes, and forks."""

import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, load_delegate

import edgekit
from edgekit.bundle.tolerance import relative_error
from tests.support.graphs import Net, residual_net

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def load(path, **options):
    return Interpreter(str(path), experimental_delegates=[load_delegate(edgekit.delegate_path(), options)])


def answer(interpreter, values):
    interpreter.resize_tensor_input(0, values.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, values)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def assert_runs_on_edgekit(interpreter, path, values):
    """Its sums round differently from the stock runtime's."""
    assert 0 < relative_error(answer(interpreter, values), answer(Interpreter(str(path)), values)) < 1e-5


@pytest.mark.parametrize("bad", [(1, 24, 24, 3), (1, 1, 1, 1), (24, 24), (1, 24, 24, 1, 1)])
@pytest.mark.parametrize("runs_first", [False, True])
def test_a_bad_resize_fails_and_the_next_good_one_works(tmp_path, bad, runs_first):
    net = Net()
    x = net.conv(net.input(24, 24, 1), 32, padding="valid", shapes=None, kept=1)
    x = net.conv(net.pool(net.conv(x, 64)), 64)
    path = net.output(net.dense(net.mean(x), net.matrix(10, 64, 1))).save(tmp_path / "net.tflite")
    interpreter = load(path)
    if runs_first:
        answer(interpreter, net.inputs[0])
    for good in (net.inputs[0], net.inputs[0][:, :20, :17]):
        with pytest.raises(RuntimeError):
            answer(interpreter, np.zeros(bad, np.float32))
        assert_runs_on_edgekit(interpreter, path, good)


def test_a_size_beyond_the_limits_is_refused_and_the_next_good_one_works(tmp_path):
    net = Net()
    path = net.output(net.conv(net.input(8, 8, 4), 4)).save(tmp_path / "net.tflite")
    interpreter = load(path, claim="all")
    with pytest.raises(RuntimeError, match="within the size limits"):
        answer(interpreter, np.zeros((1, 1, 65_536, 4), np.float32))
    assert_runs_on_edgekit(interpreter, path, net.inputs[0])


def test_a_model_with_open_sizes_is_judged_by_its_weights(tmp_path):
    net = residual_net(56, 64)
    for tensor in net.graph.tensors:
        if not tensor.buffer:
            tensor.shapeSignature, tensor.shape = [1, -1, -1, tensor.shape[3]], [1, 1, 1, tensor.shape[3]]
    path = net.save(tmp_path / "net.tflite")
    assert_runs_on_edgekit(load(path), path, net.inputs[0])


@pytest.mark.parametrize("is_first", [False, True])
def test_layers_after_a_size_that_depends_on_the_data_are_left(tmp_path, is_first):
    net = Net()
    x = net.input(8, 8, 4)
    early = net.op("WHERE", [x], (0, 4)) if is_first else None
    y = net.conv(x, 4, activation="relu")
    found = early or net.op("WHERE", [y], (0, 4))
    net.graph.tensors[found].type = schema.TensorType.INT64
    path = net.output(found, y).save(tmp_path / "net.tflite")
    interpreter = load(path, claim="all")
    for values in (net.inputs[0], -net.inputs[0]):
        np.testing.assert_array_equal(answer(interpreter, values), answer(Interpreter(str(path)), values))


def test_a_size_that_is_computed_as_keras_does_for_an_open_batch(tmp_path):
    def whole(tensor):
        net.graph.tensors[tensor].type = schema.TensorType.INT32
        return tensor

    net = Net()
    x = net.conv(net.conv(net.input(24, 24, 64), 64), 64)
    shape = whole(net.op("SHAPE", [x], (4,), schema.ShapeOptionsT(schema.TensorType.INT32)))
    batch = whole(
        net.op(
            "STRIDED_SLICE",
            [shape, net.ints(0), net.ints(1), net.ints(1)],
            (),
            schema.StridedSliceOptionsT(0, 0, 0, 0, 1),
        )
    )
    sides = [net.constant(np.array(side, np.int32)) for side in (48, 48, 64)]
    size = whole(net.op("PACK", [batch, *sides], (4,), schema.PackOptionsT(4, 0)))
    y = net.transposed_conv(x, 64, 2)
    net.graph.operators[-1].inputs[0] = size
    path = net.output(net.conv(y, 64)).save(tmp_path / "net.tflite")
    assert_runs_on_edgekit(load(path), path, net.inputs[0])


def test_a_batch_may_share_the_second_matrix_of_a_product(tmp_path):
    net = Net()
    x = net.dense(net.tensor(1, 40, 256), net.matrix(256, 256, 0.1))
    path = net.output(net.matrix_product(x, net.floats(256, 8))).save(tmp_path / "net.tflite")
    interpreter = load(path, claim="all")
    assert [layer.kernel for layer in edgekit.inspect(path).layers][-1] == "matrix-product"
    for batch in (1, 3):
        values = net.random.standard_normal((batch, 40, 256), np.float32)
        assert relative_error(answer(interpreter, values), answer(Interpreter(str(path)), values)) < 1e-5


def test_a_custom_op_that_only_xnnpack_knows_still_runs(tmp_path):
    net = Net()
    x = net.conv(net.conv(net.input(24, 24, 64), 64), 64)
    y = net.op("CUSTOM", [x, net.floats(3, 2, 2, 64), net.floats(3)], (1, 48, 48, 3))
    net.model.operatorCodes[-1].customCode = b"Convolution2DTransposeBias"
    # SAME padding, and two strides.
    net.graph.operators[-1].customOptions = np.array([1, 2, 2], np.int32).view(np.uint8)
    path = net.output(y).save(tmp_path / "net.tflite")
    assert_runs_on_edgekit(load(path), path, net.inputs[0])


FORKING = """
import os, signal, sys
import numpy as np
from ai_edge_litert.interpreter import Interpreter, load_delegate

path, delegate, child_runs = sys.argv[1:]
interpreter = Interpreter(path, experimental_delegates=[load_delegate(delegate, {"threads": "2"})])
interpreter.allocate_tensors()

def answer():
    interpreter.set_tensor(0, np.ones((1, 56, 56, 3), np.float32))
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])

expected = answer()
if not os.fork():
    signal.alarm(30)
    if child_runs == "True":
        assert (answer() == expected).all()
        assert len(os.listdir("/proc/self/task")) == 2
    sys.exit(0)
assert os.wait()[1] == 0
assert (answer() == expected).all()
"""


@pytest.mark.unsanitised
@pytest.mark.parametrize("child_runs", [False, True])
def test_a_forked_child_runs_and_exits(tmp_path, child_runs):
    path = residual_net(56, 64).save(tmp_path / "net.tflite")
    command = [sys.executable, "-c", FORKING, path, edgekit.delegate_path(), str(child_runs)]
    assert subprocess.run(command, timeout=120, check=False).returncode == 0
