"""A small list of channel-last layers, which is written as TFLite or ONNX without a converter.

The converters fold each constant into the weights near it, and so would give every signature its own copy of them.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Operation = Literal[
    "input", "conv", "depthwise", "dense", "add", "scale", "relu", "halve", "max_pool", "enlarge", "mean", "confidence"
]


@dataclass(frozen=True)
class Layer:
    """`shape` is without the batch. `constants` are weights in PyTorch's order and a bias, or a factor."""

    name: str
    operation: Operation
    inputs: tuple[int, ...]
    shape: tuple[int, ...]
    constants: tuple[Array, ...] = ()
    stride: int = 1
    then_relu: bool = False


@dataclass
class Layers:
    """A layer's place in the list stands for its result."""

    items: list[Layer] = field(default_factory=list)
    outputs: dict[str, int] = field(default_factory=dict)

    def input(self, name: str, shape: tuple[int, ...]) -> int:
        return self._append(Layer(name, "input", (), shape))

    def weighted(
        self, name: str, source: int, weights: NDArray[np.floating], bias: NDArray[np.floating], stride: int = 1
    ) -> int:
        *sides, _ = self.items[source].shape
        shape = (*(side // stride for side in sides), len(weights))
        constants = weights.astype(np.float32), bias.astype(np.float32)
        return self._append(Layer(name, "conv" if sides else "dense", (source,), shape, constants, stride))

    def add(self, name: str, left: int, right: int) -> int:
        return self._append(Layer(name, "add", (left, right), self.items[left].shape))

    def scale(self, name: str, source: int, factor: float) -> int:
        if np.float32(factor) == 1:
            return source
        return self._append(
            Layer(name, "scale", (source,), self.items[source].shape, (np.array([factor], np.float32),))
        )

    def relu(self, source: int) -> int:
        """Of a result that nothing else reads."""
        layer = self.items[source]
        if layer.operation not in ("conv", "add", "scale"):
            return self._append(Layer(layer.name, "relu", (source,), layer.shape))
        self.items[source] = replace(layer, then_relu=True)
        return source

    def resize(self, name: str, source: int, factor: float) -> int:
        """Halves by averaging, or enlarges bilinearly."""
        height, width, channels = self.items[source].shape
        shape = (int(height * factor), int(width * factor), channels)
        return self._append(Layer(name, "enlarge" if factor > 1 else "halve", (source,), shape))

    def max_pool(self, name: str, source: int) -> int:
        height, width, channels = self.items[source].shape
        return self._append(Layer(name, "max_pool", (source,), (height // 2, width // 2, channels)))

    def mean(self, name: str, source: int) -> int:
        return self._append(Layer(name, "mean", (source,), self.items[source].shape[-1:]))

    def confidence(self, name: str, scores: int) -> int:
        """The likeliest class's probability, averaged over any pixels."""
        return self._append(Layer(name, "confidence", (scores,), ()))

    def for_int8(self) -> "Layers":
        """The same function, without the lone ReLUs and average pools that XNNPACK leaves to slow kernels in int8."""
        return Layers([*map(_for_int8, self.items)], dict(self.outputs))

    def flops(self) -> int:
        weighted = (layer for layer in self.items if layer.operation in ("conv", "dense"))
        return 2 * sum(layer.constants[0].size * int(np.prod(layer.shape[:-1])) for layer in weighted)

    def named_constants(self) -> dict[str, Array]:
        return {
            f"{layer.name}.{kind}": np.ascontiguousarray(constant)
            for layer in self.items
            if layer.operation in ("conv", "dense")
            for kind, constant in zip(("weight", "bias"), layer.constants, strict=True)
        }

    def _append(self, layer: Layer) -> int:
        self.items.append(layer)
        return len(self.items) - 1


def _for_int8(layer: Layer) -> Layer:
    if layer.operation == "relu":
        return replace(layer, operation="scale", constants=(np.ones(1, np.float32),), then_relu=True)
    if layer.operation == "halve":
        # A resize is as fast, but must round the averages to its input's scale.
        constants = np.full((layer.shape[-1], 1, 2, 2), 0.25, np.float32), np.zeros(layer.shape[-1], np.float32)
        return replace(layer, operation="depthwise", constants=constants, stride=2)
    return layer
