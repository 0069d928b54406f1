import pytest
import torch
from torch import nn

from edgekit.training.distillation import Distillation
from edgekit.training.hardware import Hardware


@pytest.mark.parametrize(
    ("size", "stride", "padding"), [(3, 2, 1), (3, 2, 0), (5, 1, 2), (5, 2, 2), ((2, 7), (3, 1), (1, 0)), (3, 2, 3)]
)
@pytest.mark.parametrize("sides", [(8, 9), (9, 10)])
def test_depthwise_layers_keep_their_gradients_in_bf16(size, stride, padding, sides):
    torch.manual_seed(0)
    layer, images = nn.Conv2d(6, 6, size, stride, padding, groups=6), torch.randn(2, 6, *sides, requires_grad=True)

    def results(bfloat16):
        with Hardware(torch.device("cpu"), bfloat16).autocast():
            output = layer(images).float()
        return output, *torch.autograd.grad(output.square().sum(), [images, layer.weight, layer.bias])

    for found, exact in zip(results(True), results(False), strict=True):
        assert (found - exact).norm() < 0.02 * exact.norm()


def test_the_error_of_features_has_the_gradient_of_its_formula():
    torch.manual_seed(0)
    student, teacher = (nn.Sequential(nn.Linear(4, 5), nn.Linear(5, 3)) for _ in range(2))
    rows = torch.randn(6, 4)
    errors = [
        (ours(rows) - theirs(rows)).square().mean() / theirs(rows).square().mean().detach()
        for ours, theirs in ((student, teacher), (student[0], teacher[0]))
    ]
    found = Distillation(student, teacher, ["1"]).with_loss(lambda outputs, targets: 0, [rows], None)
    gradients = [torch.autograd.grad(loss, student[0].weight) for loss in (found, errors[0] + 2 * errors[1])]
    torch.testing.assert_close(*gradients)
