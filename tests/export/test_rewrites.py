import itertools
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from edgekit.bundle.graph import read_graph
from edgekit.export.rewrites import Rewrites
from tests.support.exports import Branches, Calls, exported

aten = torch.ops.aten


def ops_by_branch(path):
    found = {}
    for node in read_graph(path).nodes.values():
        if node.operation != "TRANSPOSE":
            found.setdefault(node.layer, []).append(node.operation)
    return found


def assert_equal_to_pytorch(outputs, model, given):
    expected = torch.cat([output.flatten() for output in model(given)]).detach()
    for found in outputs.values():
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("target", ["tflite", "onnx"])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_rewritten_transposed_convolution_is_the_same_function(target, axes):
    given, kind = torch.randn(1, 4, *(7, 8, 7)[:axes]), getattr(nn, f"ConvTranspose{axes}d")
    for kernel, stride, padding, extra, groups, dilation in itertools.product(
        (1, 3, 4), (1, 2, 3), (0, 1, 3), (0, 1), (1, 2), (1, 2)
    ):
        if extra < max(stride, dilation):
            layer = kind(4, 2, (kernel, 2, kernel)[:axes], stride, padding, extra, groups, dilation=dilation)
            with Rewrites(target):
                found = layer(given)
            torch.testing.assert_close(found, layer(given), msg=str(layer))


@pytest.mark.parametrize("target", ["tflite", "onnx"])
@pytest.mark.parametrize(
    ("sides", "modes"), [((14,), ["linear"]), ((10, 141), ["bilinear", "bicubic"]), ((4, 5, 7), ["trilinear"])]
)
def test_a_rewritten_resize_is_the_same_function(target, sides, modes):
    given = torch.rand(1, 3, *sides)
    scales = [{"scale_factor": scale} for scale in (0.3, 0.5, 1.05, 1.7, 2)]
    scales += [{"size": (9, 14, 3)[: len(sides)]}, {"scale_factor": 0.75, "recompute_scale_factor": True}]
    kinds = [{"mode": mode} for mode in ("nearest", "area", *modes)]
    kinds += [{"mode": mode, "align_corners": True} for mode in modes]
    kinds += [{"mode": mode, "antialias": True} for mode in modes if len(sides) == 2]
    # TFLite's op becomes nearest-exact only by an option in the file.
    kinds += [{"mode": "nearest-exact"}] * (target == "onnx")
    for scale, kind in itertools.product(scales, kinds):
        with Rewrites(target):
            found = functional.interpolate(given, **scale, **kind)
        expected = functional.interpolate(given, **scale, **kind)
        torch.testing.assert_close(found, expected, atol=5e-5, rtol=0, msg=str(scale | kind))


def test_transposed_convolutions_stay_tflites_own_op(tmp_path):
    torch.manual_seed(0)
    weight, image = torch.randn(4, 2, 3, 2), torch.rand(1, 4, 6, 7)
    model = Branches(
        [
            nn.ConvTranspose2d(4, 3, 4, 2, 1),
            nn.ConvTranspose2d(4, 3, 3, 2, 1),
            nn.ConvTranspose2d(4, 3, 3, 2, 1, output_padding=1),
            nn.ConvTranspose2d(4, 3, 3, 1, 0, output_padding=1, dilation=2),
            # The converter makes a resize of this one.
            nn.ConvTranspose2d(4, 8, (5, 3), (1, 3), (1, 3), groups=2, bias=False),
            Calls(lambda given: functional.conv_transpose2d(given, weight, stride=(3, 2), padding=(2, 0))),
            Calls(lambda given: aten.convolution.default(given, weight, None, [2], [1], [2], True, [1], 1)),
            nn.Sequential(nn.Flatten(2), nn.ConvTranspose1d(4, 2, 3, 2, 1, output_padding=1)),
        ]
    )
    assert_equal_to_pytorch(exported(model, tmp_path, image), model, image)
    ops = ops_by_branch(tmp_path / "dense.tflite")
    assert [ops[name].count("TRANSPOSE_CONV") for name in "01245"] == [1, 1, 1, 2, 1]
    assert (ops["0"], ops["2"]) == (["TRANSPOSE_CONV"], ["TRANSPOSE_CONV", "SLICE"])


def test_resizes_stay_tflites_own_ops_where_those_are_right(tmp_path):
    image = torch.arange(16.0).reshape(1, 1, 4, 4)
    model = Branches(
        [
            nn.Upsample(scale_factor=0.5),
            nn.Upsample(scale_factor=2),
            nn.Upsample((7, 3), mode="nearest-exact"),
            nn.Upsample((7, 3), mode="bilinear"),
            nn.Upsample(scale_factor=1.7, mode="bilinear", align_corners=True),
            nn.Upsample(scale_factor=0.5, mode="nearest-exact"),
            nn.Upsample(scale_factor=1.7, mode="bilinear"),
            Calls(partial(functional.interpolate, size=(3, 2), mode="bicubic", antialias=True)),
            Calls(lambda given: aten.upsample_nearest2d.vec(given, None, [1.7, 0.75])),
        ]
    )
    outputs = exported(model, tmp_path, image)
    assert [found[:4].tolist() for found in outputs.values()] == [[0, 2, 8, 10]] * 2
    assert_equal_to_pytorch(outputs, model, image)
    resizes = [node.operation for node in read_graph(tmp_path / "dense.tflite").nodes.values() if node.layer < "5"]
    assert [resizes.count(f"RESIZE_{kind}") for kind in ("NEAREST_NEIGHBOR", "BILINEAR")] == [3, 2]


def test_a_mask_of_bytes_is_resized(tmp_path):
    outputs = exported(nn.Upsample(scale_factor=0.5), tmp_path, torch.arange(16).byte().reshape(1, 1, 4, 4))
    assert [found.ravel().tolist() for found in outputs.values()] == [[0, 2, 8, 10]] * 2
