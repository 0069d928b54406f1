import numpy as np
import torch
from torch import nn
from torchvision.ops import SqueezeExcitation

from edgekit.bundle.graph import read_graph
from edgekit.bundle.litert import LiteModel
from edgekit.models.loading import load_model
from tests.support.exports import write_tflite


class Scale(nn.Module):
    def forward(self, features):
        return features / 3


class ChannelShuffle(nn.Module):
    def forward(self, features):
        return features.unflatten(1, (2, -1)).transpose(1, 2).flatten(1, 2)


class SwapRowsAndChannels(nn.Module):
    def forward(self, features):
        return features.unflatten(1, (2, -1)).transpose(1, 3).reshape(features.shape)


def exported_ops(tmp_path, *layers):
    """Once the file is known to agree with PyTorch."""
    model, image = nn.Sequential(*layers).eval(), torch.randn(1, 4, 6, 10)
    channel_last = image.permute(0, 2, 3, 1).contiguous().numpy()
    write_tflite(model, channel_last, tmp_path / "m.tflite")
    np.testing.assert_allclose(LiteModel(tmp_path / "m.tflite")(channel_last), model(image).detach(), atol=1e-5)
    return " ".join(node.operation for node in read_graph(tmp_path / "m.tflite").nodes.values())


def test_pixel_shuffles_beside_convolutions_and_prelus_are_one_op_each(tmp_path):
    each_channel = nn.PReLU(8)
    nn.init.normal_(each_channel.weight)
    ops = exported_ops(
        tmp_path,
        *(nn.Conv2d(4, 8, 1), each_channel, nn.Conv2d(8, 18, 1), nn.LeakyReLU(), nn.PixelShuffle(3)),
        *(nn.Conv2d(2, 3, 1), nn.PReLU(), nn.PixelUnshuffle(2), nn.Conv2d(12, 8, 1), nn.PixelShuffle(2), Scale()),
    )
    assert ops == (
        "CONV_2D PRELU CONV_2D LEAKY_RELU DEPTH_TO_SPACE CONV_2D PRELU SPACE_TO_DEPTH CONV_2D DEPTH_TO_SPACE MUL"
        " TRANSPOSE"
    )


def test_shuffles_that_no_weights_can_absorb_stay_channel_last_and_other_chains_stay_whole(tmp_path):
    ops = exported_ops(
        tmp_path,
        *(nn.Conv2d(4, 8, 1, groups=2), nn.PixelShuffle(2), nn.Conv2d(2, 6, 1), ChannelShuffle(), nn.Conv2d(6, 4, 1)),
        *(SwapRowsAndChannels(), nn.Conv2d(4, 4, 1)),
    )
    shuffle = "RESHAPE TRANSPOSE RESHAPE"
    assert ops.startswith(f"CONV_2D {shuffle} DEPTH_TO_SPACE CONV_2D {shuffle} CONV_2D TRANSPOSE RESHAPE")


def test_ops_after_a_convolution_are_layers_of_their_own_also_in_a_model_from_a_file(tmp_path):
    model, image = nn.Sequential(nn.Conv2d(4, 4, 1), SqueezeExcitation(4, 2)).eval(), torch.randn(1, 4, 6, 10)
    torch.export.save(torch.export.export(model, (image,)), tmp_path / "m.pt2")
    from_file = load_model(str(tmp_path / "m.pt2"), None).module
    for module, last in [(model, ["1.scale_activation", "1.mul"]), (from_file, ["1.fc2.logistic", "1.fc2.mul"])]:
        write_tflite(module, np.ones((1, 6, 10, 4), np.float32), tmp_path / "m.tflite")
        layers = read_graph(tmp_path / "m.tflite").layers()
        assert [layer.name for layer in layers if layer.main.operation in ("LOGISTIC", "MUL")] == last
