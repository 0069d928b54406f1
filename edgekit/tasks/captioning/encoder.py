"""An image model as a captioner's encoder."""

import torch
from torch import Tensor, nn

from edgekit.core.errors import EdgekitError, explained


def feature_map(encoder: nn.Module, images: Tensor) -> Tensor:
    """Images by positions by channels, from timm's `forward_features` or else from `forward`."""
    features: Tensor = getattr(encoder, "forward_features", encoder)(images)
    if features.dim() == 4:
        is_channel_last = getattr(encoder, "output_fmt", None) == "NHWC"
        return (features if is_channel_last else features.permute(0, 2, 3, 1)).flatten(1, 2)
    return features


def prepare_encoder(encoder: nn.Module, image: Tensor) -> int:
    """Removes a timm model's classifier, and returns the number of channels in the features."""
    with explained(f"the encoder cannot run on an input of shape {tuple(image.shape)}"), torch.no_grad():
        if callable(remove_head := getattr(encoder, "reset_classifier", None)):
            remove_head(0)
        features = feature_map(encoder.eval(), image)
    if features.dim() != 3:
        raise EdgekitError(
            f"the encoder returns shape {tuple(features.shape)}; use a timm model, or one that returns a feature map"
        )
    return features.shape[2]


class FlatFeatures(nn.Module):
    """The encoder with one row of outputs for each image, as pruning and scoring expect of a model."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, images: Tensor) -> Tensor:
        return feature_map(self.encoder, images).flatten(1)
