"""Which layers the delegate takes by default, and what a tuning file changes."""

import re

import pytest

import edgekit
from edgekit.deployment.devices.host import Host
from tests.support.graphs import Net, residual_net


def kernels(net, tmp_path):
    return {layer.name: layer.kernel.partition("/")[0] for layer in edgekit.inspect(net.save(tmp_path / "n")).layers}


def inverted_residuals(kept, int8=False):
    net = Net(int8=int8)
    x = net.input(28, 28, 48)
    for block in range(3):
        y = net.pointwise(x, 288, kept=kept, activation="relu6", name=f"{block}.expand")
        y = net.depthwise(y, activation="relu6", name=f"{block}.depthwise")
        x = net.add(x, net.pointwise(y, 48, kept=kept, name=f"{block}.project"), name=f"{block}.add")
    return net.output(x)


def test_what_it_cannot_speed_up_is_left_to_xnnpack_with_a_reason(tmp_path):
    net = Net()
    x = net.input(24, 24, 32)
    reasons = {
        net.conv(x, 32, shapes=None, kept=1): "too few zeros",
        net.conv(x, 32, dilation=65): "dilation",
        net.conv(x, 32, (9, 9)): "stride",
        net.conv(x, 32, size=9): "larger than 7x7",
        net.conv(x, 32, shapes=None, kept=1, groups=4): "too few zeros",
        net.pool(x): "not next to a sparse convolution",
        net.unary("ABS", x): "no kernel",
    }
    layers = edgekit.inspect(net.output(*reasons).save(tmp_path / "net.tflite")).layers
    for layer, reason in zip(layers, reasons.values(), strict=True):
        assert layer.kernel == "xnnpack"
        assert reason in layer.reason


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("rows", [1, 196])
def test_a_layer_is_taken_with_the_zeros_that_its_reason_asks_for(tmp_path, int8, rows):
    def inspect(zeros, size=512, rows=rows):
        net = Net(int8=int8)
        net.output(net.dense(net.vectors(rows, size), net.matrix(size, size, 1 - zeros, (1, 4 if int8 else 1))))
        return edgekit.inspect(net.save(tmp_path / "net.tflite")).layers[0]

    wanted = int(re.fullmatch(r"too few zeros.*about (\d+)%.* would be enough", inspect(0).reason)[1]) / 100
    assert inspect(wanted).kernel != "xnnpack"
    assert inspect(wanted - 0.25).kernel == "xnnpack"
    assert inspect(0.5, size=4, rows=1).reason.startswith("too small")


def test_int8_hard_swish_is_taken_in_a_dense_model(tmp_path):
    net = Net(int8=True)
    x = net.unary("HARD_SWISH", net.depthwise(net.input(28, 28, 32), name="depthwise"), name="activation")
    assert kernels(net.output(x), tmp_path)["activation"] != "xnnpack"


def test_zeros_that_four_filters_share_are_used(tmp_path):
    net = Net()
    net.output(net.dense(net.vectors(196, 256), net.matrix(256, 256, 0.4, (4, 1))))
    assert edgekit.inspect(net.save(tmp_path / "net.tflite")).layers[0].tiling.startswith("direct-4")


def test_int8_weights_outside_the_specification_are_left_alone(tmp_path):
    net = Net(int8=True)
    weights = net.weights(32, 32)
    buffer = net.model.buffers[net.graph.tensors[weights].buffer]
    buffer.data = buffer.data.copy()
    buffer.data[0] = 0x80
    net.output(net.conv(net.input(24, 24, 32), 32, shared=weights))
    assert "not symmetric" in edgekit.inspect(net.save(tmp_path / "net.tflite")).layers[0].reason


def test_a_residual_network_stays_in_one_partition(tmp_path):
    with Host().start_litert(residual_net(56, 64).save(tmp_path / "net.tflite"), 1, {}) as engine:
        assert [partition["source"] for partition in engine.placement()["plan"]].count("edgekit") == 1


def test_depthwise_layers_are_taken_between_sparse_ones(tmp_path):
    assert set(kernels(inverted_residuals(kept=0.1), tmp_path).values()) == {"conv1x1", "depthwise"}


@pytest.mark.parametrize("kept", [1, 0.8])
@pytest.mark.parametrize("int8", [False, True])
def test_a_dense_or_lightly_pruned_model_is_left_alone(tmp_path, kept, int8):
    assert set(kernels(inverted_residuals(kept, int8), tmp_path).values()) == {"xnnpack"}


def test_a_strided_slice_is_taken_in_a_dense_model(tmp_path):
    net, every, other = Net(), slice(None), slice(None, None, 2)
    x = net.strided_slice(net.input(128, 128, 3), every, other, other, every)
    assert "slice" in kernels(net.output(net.pointwise(x, 32, kept=1)), tmp_path).values()


def test_unstructured_zeros_are_used(tmp_path):
    net = Net()
    x = net.conv(net.input(28, 28, 64), 64, shapes=[(tap,) for tap in range(9)], kept=0.9, name="conv")
    assert kernels(net.output(x), tmp_path) == {"conv": "unstructured"}


class TestTuningFiles:
    @pytest.fixture
    def tilings(self, tmp_path):
        """Each convolution's key and tiling, with a tuning file of these bytes."""
        path = residual_net(56, 64).save(tmp_path / "net.tflite")

        def tilings(content):
            (tmp_path / "tuning").write_bytes(content)
            with Host().start_litert(path, 1, {"tuning": tmp_path / "tuning"}) as engine:
                return {v["key"]: v["tiling"] for v in engine.placement()["verdicts"] if "key" in v}

        return tilings

    @pytest.mark.parametrize(
        "save",
        [
            str.encode,
            lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
            lambda text: f"# mine\n\n{text.replace(' ', chr(9))}\n{text}".rstrip().encode(),
        ],
        ids=["clean", "from-windows", "tabs-comments-and-twice"],
    )
    def test_choices_are_obeyed_and_others_ignored(self, tilings, save):
        defaults = tilings(b"edgekit-tuning 1")
        retiled, left, unknown = [key for key in defaults if ",3x3x64," in key]
        lines = [f"{retiled} window-1x1x2/5  # é", f"{left} xnnpack", f"{unknown} future-9x9/1", "other,1 xnnpack"]
        tuned = tilings(save("\n".join(["edgekit-tuning 1", *lines, ""])))
        assert tuned[retiled] == "window-1x1x2/5"
        assert left not in tuned
        assert tuned[unknown] == defaults[unknown]

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            (b"", "empty"),
            (b"{}", "line 1: expected 'edgekit-tuning 1'"),
            (b"edgekit-tuning 2", "newer"),
            (b"edgekit-tuning 1\n\nkey window-1x1x2/0", "line 3: expected"),
            (b"edgekit-tuning 1\nkey xnnpack\nkey window-1x1x2/1", "line 3: an earlier line"),
            ("edgekit-tuning 1".encode("utf-16"), "not text in UTF-8"),
            (b"#" * (1 << 21), "larger than 1 MB"),
        ],
        ids=range(7),
    )
    def test_a_bad_file_is_named(self, tilings, content, message):
        with pytest.raises(edgekit.EdgekitError, match=message):
            tilings(content)
