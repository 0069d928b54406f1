import torch

from edgekit.tasks.mixture.grid import Grid, Network
from edgekit.tasks.mixture.network import Mixture


def random_mixture(depth=2, scales=3, segments=False, size=(16, 24), width=8):
    """With uneven probabilities and batch norm that does something."""
    torch.manual_seed(0)
    model = Mixture(Grid(depth, scales, width, size, 5, segments))
    with torch.no_grad():
        model.shifts.normal_(0, 0.2)
        for name, tensor in model.state_dict().items():
            if "norm" in name and tensor.is_floating_point():
                tensor.add_(torch.rand_like(tensor) - 0.4)
    return model.eval()


def random_network(random, end):
    while True:
        network = Network.connected(end, [b for b in sorted(Network.whole(end).blocks) if random.random() < 0.6])
        if network.blocks:
            return network
