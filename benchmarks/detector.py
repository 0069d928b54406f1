"""A small detector in the style of YOLOv8n, which gives its raw maps and leaves decoding to the app."""

import torch
from torch import Tensor, nn
from torch.nn import functional

CLASSES = 80
# Each of a box's four sides is a distribution over 16 bins.
BOX_CHANNELS = 64


def conv(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs), nn.SiLU()
    )


class Bottleneck(nn.Module):
    def __init__(self, width: int, is_residual: bool) -> None:
        super().__init__()
        self.first, self.second, self.is_residual = conv(width, width), conv(width, width), is_residual

    def forward(self, features: Tensor) -> Tensor:
        change = self.second(self.first(features))
        return features + change if self.is_residual else change


class C2f(nn.Module):
    """Half of the channels go through the bottlenecks, and every step's result joins the concatenation."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, is_residual: bool = False) -> None:
        super().__init__()
        self.enter = conv(inputs, outputs, 1)
        self.blocks = nn.ModuleList(Bottleneck(outputs // 2, is_residual) for _ in range(depth))
        self.leave = conv((2 + depth) * outputs // 2, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        parts = list(self.enter(features).chunk(2, 1))
        for block in self.blocks:
            parts.append(block(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class SPPF(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = conv(width, width // 2, 1)
        self.pools = nn.ModuleList(nn.MaxPool2d(5, 1, 2) for _ in range(3))
        self.leave = conv(2 * width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        parts = [self.enter(features)]
        for pool in self.pools:
            parts.append(pool(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class Head(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.boxes, self.scores = (
            nn.Sequential(conv(inputs, width), conv(width, width), nn.Conv2d(width, width, 1))
            for width in (BOX_CHANNELS, CLASSES)
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([self.boxes(features), self.scores(features)], 1)


class Detector(nn.Module):
    """A number in a name is the stride of that part's output."""

    def __init__(self) -> None:
        super().__init__()
        self.stage4 = nn.Sequential(conv(3, 16, stride=2), conv(16, 32, stride=2), C2f(32, 32, 1, True))
        self.stage8 = nn.Sequential(conv(32, 64, stride=2), C2f(64, 64, 2, True))
        self.stage16 = nn.Sequential(conv(64, 128, stride=2), C2f(128, 128, 2, True))
        self.stage32 = nn.Sequential(conv(128, 256, stride=2), C2f(256, 256, 1, True), SPPF(256))
        self.top_down16, self.top_down8 = C2f(256 + 128, 128), C2f(128 + 64, 64)
        self.down16, self.bottom_up16 = conv(64, 64, stride=2), C2f(64 + 128, 128)
        self.down32, self.bottom_up32 = conv(128, 128, stride=2), C2f(128 + 256, 256)
        self.head8, self.head16, self.head32 = Head(64), Head(128), Head(256)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.stage8(self.stage4(image))
        middle = self.stage16(fine)
        coarse = self.stage32(middle)
        middle = self.top_down16(torch.cat([functional.interpolate(coarse, scale_factor=2), middle], 1))
        fine = self.top_down8(torch.cat([functional.interpolate(middle, scale_factor=2), fine], 1))
        middle = self.bottom_up16(torch.cat([self.down16(fine), middle], 1))
        coarse = self.bottom_up32(torch.cat([self.down32(middle), coarse], 1))
        return self.head8(fine), self.head16(middle), self.head32(coarse)
