import numpy as np
import torch
from torch import nn

from edgekit.bundle.graph import read_graph
from edgekit.export.files import write_tflite
from edgekit.inference.litert import LiteModel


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
    write_tflite(model, channel_last, tmp_path / "m.tflite", is_sparse=False)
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
