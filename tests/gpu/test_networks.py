"""Whole networks, as the exporter writes them."""

import numpy as np
import pytest
import torch
import torchvision
from ai_edge_litert.tools import flatbuffer_utils

from edgekit.bundle.graph import read_graph
from edgekit.bundle.tolerance import FP16_TOLERANCE, FP32_TOLERANCE, relative_error
from edgekit.deployment.devices.host import Host
from edgekit.export.sparse import encode_sparse_weights
from edgekit.export.tflite import to_tflite
from edgekit.methods.pattern.library import most_frequent_shapes, shape_masks
from edgekit.methods.pattern.projection import projection_mask


def narrow_vgg16():
    """torchvision's, with its flatten and its three fully connected layers."""
    widths = [width if width == "M" else width // 8 for width in torchvision.models.vgg.cfgs["D"]]
    model = torchvision.models.VGG(torchvision.models.vgg.make_layers(widths, batch_norm=True), init_weights=False)
    for position, features in {0: (64 * 49, 64), 3: (64, 64), 6: (64, 10)}.items():
        model.classifier[position] = torch.nn.Linear(*features)
    return model


@torch.no_grad()
def pruned(model, images):
    convolutions = [layer for layer in model.modules() if isinstance(layer, torch.nn.Conv2d) and layer.groups == 1]
    shapes = shape_masks(most_frequent_shapes([c.weight for c in convolutions if c.kernel_size == (3, 3)], 8))
    for layer in convolutions[1:]:
        # A kept 3x3 kernel has four weights.
        kept = layer.weight.numel() // (32 if layer.kernel_size == (3, 3) else 8)
        layer.weight.mul_(projection_mask(layer.weight, shapes, kept))
    torch.optim.swa_utils.update_bn([images], model)
    return model.eval()


@pytest.mark.parametrize(
    ("build", "size", "kernel"),
    [
        (narrow_vgg16, (224, 224), "pattern3x3"),
        (torchvision.models.resnet18, (75, 61), "pattern3x3"),
        (torchvision.models.mobilenet_v2, (67, 96), "conv1x1"),
        (torchvision.models.mobilenet_v3_small, (67, 96), "conv1x1"),
    ],
)
def test_a_network_stays_on_the_gpu_and_agrees_with_the_cpu(shim, tmp_path, build, size, kernel):
    torch.manual_seed(0)
    images, path = torch.randn(8, 3, *size), tmp_path / "model.tflite"
    image = images[:1].permute(0, 2, 3, 1).contiguous()
    flatbuffer = to_tflite(pruned(build(), images), image)
    encode_sparse_weights(flatbuffer)
    path.write_bytes(flatbuffer_utils.convert_object_to_bytearray(flatbuffer))
    assert not {"TRANSPOSE", "GATHER"} & {node.operation for node in read_graph(path).nodes.values()}
    with Host().start_litert(path, 1, None) as stock:
        expected = stock.run(image.numpy())
        assert np.abs(expected - stock.run(-image.numpy())).max() > 0.05 * np.abs(expected).max()

    for precision, tolerance in {"fp32": FP32_TOLERANCE, "fp16-storage": FP16_TOLERANCE}.items():
        (tmp_path / "shim.log").write_text("")
        with Host().start_litert(path, 1, {"backend": "gpu", "precision": precision} | shim) as engine:
            assert relative_error(engine.run(image.numpy()), expected) < tolerance
            placement, log = engine.placement(), (tmp_path / "shim.log").read_text()
        assert [step["source"] for step in placement["plan"]] == ["edgekit"]
        assert f"{kernel}/opencl" in {verdict["kernel"] for verdict in placement["verdicts"]}
        assert (log.count("// upload"), log.count("// download")) == (1, 1)
