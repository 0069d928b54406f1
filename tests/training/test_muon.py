import pytest
import torch

from edgekit.training.muon import ITERATIONS, MOMENTUM, Muon


@pytest.mark.parametrize("shape", [(8, 40), (40, 8), (16, 16)])
@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_muon_steps_as_pytorchs_does(shape, precision):
    torch.manual_seed(0)
    ours, theirs = (torch.zeros(shape, requires_grad=True) for _ in range(2))
    optimizers = [
        Muon([{"params": [ours], "lr": 0.1}], precision),
        torch.optim.Muon([theirs], lr=0.1 * shape[1] ** 0.5, weight_decay=0, momentum=MOMENTUM, ns_steps=ITERATIONS),
    ]
    for gradient in torch.randn(4, *shape):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.05 * theirs.norm()


def test_a_gradient_of_zeros_moves_nothing():
    matrix = torch.ones(4, 6, requires_grad=True)
    matrix.grad = torch.zeros(4, 6)
    Muon([{"params": [matrix], "lr": 0.1}], torch.float32).step()
    assert (matrix == 1).all()
