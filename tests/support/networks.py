"""Small PyTorch models, which the tests also name on the command line as networks.py:FACTORY."""

import torch
from timm.layers import StdConv2d
from torch import nn


class Block(nn.Module):
    def __init__(self, channels, filters, stride):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(channels, filters, 3, stride, 1, bias=False), nn.BatchNorm2d(filters)
        self.conv2 = nn.Conv2d(filters, filters, 3, padding=1)
        self.shortcut = nn.Conv2d(channels, filters, 1, stride) if stride > 1 else nn.Identity()
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        y = self.conv2(self.relu(self.bn1(self.conv1(x))))
        y += self.shortcut(x)
        return self.relu(y)


class Residual(nn.Module):
    def __init__(self, classes=7, width=24):
        super().__init__()
        self.stem = nn.Conv2d(3, width, 3, padding=1)
        self.blocks = nn.ModuleList([Block(width, width, 1), Block(width, 2 * width, 2)])
        self.pool = nn.MaxPool2d(2)
        self.classifier = nn.Linear(2 * width, classes)

    def forward(self, x):
        x = self.stem(x).relu()
        for block in self.blocks:
            x = block(x)
        return self.classifier(self.pool(x).mean((2, 3)))


class Branching(Residual):
    """No exporter can follow a branch on the data."""

    def forward(self, x):
        return super().forward(x if x.sum() > 0 else -x)


class Labelling(Residual):
    def forward(self, x):
        return self.blocks[0](self.stem(x)).argmax(1)


def stripes():
    """A segmenter of BGR images, whose class is the strongest of red, green and blue."""
    model = nn.Sequential(
        nn.Conv2d(3, 24, 1), nn.ReLU(), nn.Conv2d(24, 24, 3, padding=1), nn.ReLU(), nn.Conv2d(24, 3, 1)
    )
    with torch.no_grad():
        for layer in model[::2]:
            nn.init.dirac_(layer.weight).add_(torch.arange(layer.weight.numel()).sin().view_as(layer.weight) / 200)
            layer.bias.zero_()
        model[4].weight.copy_(model[4].weight.flip(0))
    return model


def pretrained(classes=7):
    """The same weights every time, which is how edgekit knows a factory that loads trained ones."""
    with torch.random.fork_rng():
        torch.manual_seed(1)
        model = Residual(classes)
    model.blocks[0].bn1.running_var.fill_(0.5)
    return model


class Separable(nn.Module):
    """Layers of each kind that --sparsity and --int8 treat in a way of their own."""

    def __init__(self):
        super().__init__()
        self.stem, self.pool = nn.Conv2d(3, 8, 3, padding=1), nn.MaxPool2d(3, 2, 1)
        self.narrow, self.expand = nn.Conv2d(8, 32, 1), nn.Conv2d(32, 96, 1)
        self.depthwise, self.gate = nn.Conv2d(96, 96, 3, padding=1, groups=96), nn.Conv2d(96, 96, 1)
        self.project, self.patterned = nn.Conv2d(96, 32, 1), nn.Conv2d(32, 48, 3, padding=1)
        self.dilated, self.classifier = nn.Conv2d(48, 8, 3, dilation=2), nn.Linear(8, 7)

    def forward(self, x):
        x = self.narrow(self.pool(self.stem(x)))
        y = self.depthwise(self.expand(x).relu()).relu()
        x = x + self.project(y * self.gate(y.mean((2, 3), keepdim=True)).sigmoid())
        return self.classifier(self.dilated(self.patterned(x).relu()).mean((2, 3)))


def separable():
    with torch.random.fork_rng():
        torch.manual_seed(1)
        return Separable()


def seeded():
    torch.manual_seed(1)
    return Residual()


class Tutorial(nn.Module):
    """Grey input, a pool to 7x7 as in VGG, a flatten by `view`, and log-probabilities out."""

    def __init__(self):
        super().__init__()
        self.conv1, self.conv2, self.fc = nn.Conv2d(1, 8, 3), nn.Conv2d(8, 16, 3), nn.Linear(16 * 7 * 7, 10)
        self.pool = nn.AdaptiveAvgPool2d(7)

    def forward(self, x):
        x = self.pool(torch.max_pool2d(self.conv2(self.conv1(x).relu()).relu(), 2))
        return self.fc(x.view(x.size(0), -1)).log_softmax(1)


def standardised():
    model = Residual()
    model.blocks[0].conv2 = StdConv2d(24, 24, 3)
    return model


class TwoHeads(Residual):
    def __init__(self):
        super().__init__()
        self.second = nn.Linear(3, 7)

    def forward(self, x):
        return super().forward(x) + self.second(x.mean((2, 3)))


def lazy():
    return nn.Sequential(nn.LazyConv2d(8, 3), nn.Flatten(), nn.LazyLinear(3))


def linear():
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 3))
