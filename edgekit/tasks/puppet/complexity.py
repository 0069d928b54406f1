"""How complex an image is, and which level that gives it."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d

from edgekit.bundle.manifest import InputSpec
from edgekit.core.errors import EdgekitError, explained

# From a batch of channel-first images on a 0 to 1 scale, to a number for each.
Measure = Callable[[Tensor], Tensor]

# Bounds the Fourier tables, which the exported file stores.
LARGEST_SPECTRUM_SIDE = 64
# Batch norm needs a spread.
FEWEST_IMAGES_OF_LEVEL = 2


class Entropy(nn.Module):
    """The mean of two entropies in bits: of the pixels' values, and of the grey image's Fourier magnitudes.

    Both are matrix products, since TFLite has no histogram, and its FFT takes only powers of two.
    """

    rows: Tensor
    columns: Tensor

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.shrinking = tuple(math.ceil(side / LARGEST_SPECTRUM_SIDE) for side in size)
        for name, side, factor in zip(("rows", "columns"), size, self.shrinking, strict=True):
            self.register_buffer(name, _fourier_table(side // factor))

    def forward(self, images: Tensor) -> Tensor:
        return (_entropy(_histogram(images)) + _entropy(self._magnitudes(images.mean(1, keepdim=True)))) / 2

    def _magnitudes(self, grey: Tensor) -> Tensor:
        small = avg_pool2d(grey, self.shrinking)[:, 0]
        top, bottom = (self.rows @ small @ self.columns.T).chunk(2, 1)
        (cos_cos, cos_sin), (sin_cos, sin_sin) = top.chunk(2, 2), bottom.chunk(2, 2)
        return ((cos_cos - sin_sin).square() + (cos_sin + sin_cos).square()).sqrt()


def _fourier_table(side: int) -> Tensor:
    """Cosines above sines."""
    angles = torch.outer(*[torch.arange(side, dtype=torch.float64)] * 2) * (2 * math.pi / side)
    return torch.cat([angles.cos(), angles.sin()]).float()


def _histogram(images: Tensor) -> Tensor:
    """Of all channels together, by a value's high and low four bits."""
    values, digits = (images * 255).round().reshape(len(images), 1, -1), torch.arange(16.0)[:, None]
    high = (values / 16).floor()
    highs, lows = ((part == digits).float()[..., None, None] for part in (high, values - 16 * high))
    # Without XNNPACK, LiteRT multiplies two matrices much faster as a convolution.
    return torch.stack([conv2d(*pair) for pair in zip(highs, lows, strict=True)])


def _entropy(weights: Tensor) -> Tensor:
    weights = weights.flatten(1)
    shares = weights / weights.sum(1, keepdim=True).clamp_min(1e-20)
    return -(shares * shares.clamp_min(1e-20).log()).sum(1) / math.log(2)


class Judge(nn.Module):
    """Takes the model's own input, channel-first. Levels count from 1."""

    mean: Tensor
    std: Tensor
    thresholds: Tensor

    def __init__(self, measure: Measure, spec: InputSpec) -> None:
        super().__init__()
        self.measure = measure
        self.register_buffer("mean", torch.tensor(spec.mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(spec.std).view(-1, 1, 1))
        self.register_buffer("thresholds", torch.zeros(0))
        self.eval()

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        complexity = self._complexity(image)
        return {"complexity": complexity, "level": self.levels_of(complexity)}

    def levels_of(self, complexities: Tensor) -> Tensor:
        # A threshold that nothing passes keeps the graph the same when there is one level.
        thresholds = torch.cat([self.thresholds, torch.full((1,), math.inf)])
        return ((complexities[:, None] > thresholds).float().sum(1) + 1).int()

    @torch.no_grad()
    def complexities(self, images: Tensor) -> Tensor:
        """With whatever a user's function does wrong as one error."""
        with explained("the complexity function failed"):
            found = self._complexity(images)
        if not found.isfinite().all():
            raise EdgekitError("the complexity function gave a value that is not finite")
        return found

    def _complexity(self, images: Tensor) -> Tensor:
        found: object = self.measure((images * self.std + self.mean).contiguous())
        if not isinstance(found, Tensor) or found.numel() != len(images):
            given = f"shape {list(found.shape)}" if isinstance(found, Tensor) else f"a {type(found).__name__}"
            raise EdgekitError(
                f"the complexity function must give a tensor with one number for each image, and not {given}"
            )
        return found.reshape(len(images)).float()


def choose_thresholds(complexities: NDArray[np.float32], levels: int) -> list[float]:
    """Midway between two training images, so that the levels get shares as equal as ties allow."""
    values, counts = np.unique(complexities, return_counts=True)
    below = counts.cumsum()[:-1]
    if len(values) >= levels:
        cuts = [int(np.abs(below - len(complexities) * level / levels).argmin()) for level in range(1, levels)]
        if np.diff([0, *below[cuts], len(complexities)]).min() >= FEWEST_IMAGES_OF_LEVEL:
            return [(float(values[cut]) + float(values[cut + 1])) / 2 for cut in cuts]
    raise EdgekitError(
        f"the {len(complexities)} training images have {len(values)} different complexities, which cannot fill"
        f" {levels} levels with at least {FEWEST_IMAGES_OF_LEVEL} images each; lower --levels"
    )
