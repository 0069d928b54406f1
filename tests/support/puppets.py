import torch

from edgekit.bundle.manifest import InputSpec
from edgekit.tasks.puppet.network import Puppet
from edgekit.tasks.puppet.settings import PuppetSettings

SPEC = InputSpec(size=(16, 16), mean=(0.5,) * 3, std=(0.25,) * 3)


def random_puppet(**options):
    """With batch norm that keeps activations in range, and differs by level."""
    torch.manual_seed(0)
    model = Puppet(PuppetSettings(**options), 5)
    model.finish_weights()
    with torch.no_grad():
        for tensor in [*model.scales.values(), *model.shifts.values(), *model.generator.norm.parameters()]:
            tensor.add_(torch.rand_like(tensor) - 0.4)
        for norm in model.norms:
            norm.momentum = 1
        for network in range(len(model.levels)):
            model(torch.randn(16, 3, 16, 16), network)
    return model.eval()


def redness(images):
    return images[:, 0].mean((1, 2)) - images.mean((1, 2, 3))


class Redness(torch.nn.Module):
    def forward(self, images):
        return redness(images)


def one_number(images):
    return 1.0


def always_the_same(images):
    return torch.ones(len(images))


def infinite(images):
    return redness(images) / 0


def through_numpy(images):
    return torch.tensor([float(image.numpy().std()) for image in images])
