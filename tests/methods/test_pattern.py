import copy
import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from timm.layers import Conv2dSame
from torch import nn

from edgekit.core.errors import EdgekitError
from edgekit.methods.pattern import library
from edgekit.methods.pattern.admm import Admm
from edgekit.methods.pattern.projection import kernel_budgets, projection_mask
from edgekit.methods.pattern.reconstruction import prune_layer_by_layer

PAPER = library.shape_masks(library.PAPER_SHAPES)


def test_the_papers_shapes():
    texts = [library.shape_text(shape) for shape in library.PAPER_SHAPES]
    assert texts == ["010/111/000", "010/110/010", "000/111/010", "010/011/010"]


def test_the_most_frequent_shapes_come_first_and_always_keep_the_centre():
    shapes = [(0, 1, 2, 4), (4, 6, 7, 8), (0, 4, 5, 8)]
    weight = library.shape_masks([shapes[1]] * 5 + [shapes[0]] * 9 + [shapes[2]]) + 0.1
    weight[:, library.CENTRE] = 0.01
    assert library.most_frequent_shapes([weight.reshape(3, 5, 3, 3)], 2) == shapes[:2]


def test_random_libraries_follow_the_seed():
    assert library.random_shapes(6, 1) == library.random_shapes(6, 1) != library.random_shapes(6, 2)
    assert len(set(library.random_shapes(56, 0))) == 56


@given(st.integers(0, 1000), st.integers(1, 4))
def test_no_allowed_mask_keeps_more_than_the_projection(seed, kept):
    weight = torch.randn(2, 2, 3, 3, generator=torch.Generator().manual_seed(seed))
    options = [torch.zeros(9), *PAPER]
    masks = (torch.stack(rows).reshape(weight.shape) for rows in itertools.product(options, repeat=4))
    best = max((weight * mask).norm() for mask in masks if mask.sum() == 4 * kept)
    mask = projection_mask(weight, PAPER, kept)
    assert mask.sum() == 4 * kept
    assert (weight * mask).norm() == pytest.approx(best.item())


@given(st.lists(st.integers(64, 300_000), min_size=1, max_size=20), st.floats(2.25, 30))
def test_budgets_meet_the_rate_and_waste_nothing(sizes, rate):
    kernels = dict(zip(map(str, itertools.count()), sizes, strict=False))
    budgets = kernel_budgets(kernels, rate)
    assert all(1 <= budgets[name] <= kernels[name] for name in kernels)
    assert 0 <= 9 * sum(sizes) / (4 * rate) - sum(budgets.values()) <= 2


def test_an_impossible_rate_is_refused():
    with pytest.raises(EdgekitError, match="no weights"):
        kernel_budgets({"a": 4, "b": 4}, 100)


def test_admm_ends_sparse_and_beats_projection_on_a_least_squares_problem():
    torch.manual_seed(0)
    inputs, dense = torch.randn(500, 12) @ torch.randn(12, 72) + 0.1 * torch.randn(500, 72), torch.randn(4, 8, 3, 3)

    def loss(weight):
        return (inputs @ (weight - dense).flatten(1).T).square().mean()

    def mask(name, weight):
        return projection_mask(weight, PAPER, 16)

    weight = dense.clone().requires_grad_()
    admm, optimizer = Admm({"w": weight}, mask), torch.optim.Adam([weight], 0.01)
    for step in range(600):
        optimizer.zero_grad()
        loss(weight).backward()
        optimizer.step()
        with torch.no_grad():
            admm.step((step + 1) / 600)
    pruned = weight.detach() * mask("w", weight.detach())
    assert (weight - pruned).norm() < 0.1 * weight.norm()
    assert loss(pruned) < 0.2 * loss(dense * mask("w", dense))


@pytest.mark.parametrize(
    "make_conv",
    [
        lambda: nn.Conv2d(16, 16, 3, padding=1),
        lambda: nn.Conv2d(16, 16, 3, padding="same", dilation=2, padding_mode="reflect", bias=False),
        lambda: Conv2dSame(16, 16, 3, stride=2),
    ],
)
def test_layer_wise_admm_keeps_outputs_far_closer_than_projection(make_conv):
    torch.manual_seed(0)
    dense = nn.Sequential(nn.Conv2d(1, 16, 3), make_conv(), nn.ReLU(inplace=True), make_conv(), nn.Flatten())
    images, unseen = torch.randn(2, 40, 1, 12, 12)

    def mask(name, weight):
        return projection_mask(weight, PAPER, 128)

    solved, projected = copy.deepcopy(dense), copy.deepcopy(dense)
    prune_layer_by_layer(solved, {"1": solved[1], "3": solved[3]}, images, mask)
    with torch.no_grad():
        for index in (1, 3):
            projected[index].weight *= mask("", projected[index].weight)
            taps = (solved[index].weight != 0).reshape(-1, 9).float()
            assert taps.sum() == 4 * 128
            assert all(not row.any() or (row == PAPER).all(1).any() for row in taps)
        assert (solved(unseen) - dense(unseen)).norm() < 0.7 * (projected(unseen) - dense(unseen)).norm()
