"""The methods that prune single weights, as a user's own training loop meets them."""

import copy
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

from edgekit import EdgekitError
from edgekit.methods import Gates, Gradual, Hard, fold_masks

CRITERIA = ["class-blind", "class-uniform", "class-distribution"]
METHODS = {"gates": Gates, "gradual": Gradual} | {name: partial(Hard, criterion=name) for name in CRITERIA}


class EveryLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.conv = nn.Embedding(20, 16), nn.Conv1d(16, 16, 3, padding=1)
        self.lstm, self.gru = nn.LSTM(16, 8, 2, bidirectional=True), nn.GRU(16, 16)
        self.lstm_cell, self.gru_cell = nn.LSTMCell(16, 16), nn.GRUCell(16, 16)
        self.norm, self.output = nn.LayerNorm(16), nn.Linear(16, 20)
        self.output.weight = self.embedding.weight

    def forward(self, words):
        steps = self.gru(self.lstm(self.conv(self.embedding(words).mT).permute(2, 0, 1))[0])[0]
        state = hidden = None
        for step in steps:
            state = self.lstm_cell(step, state)
            hidden = self.gru_cell(state[0], hidden)
        return self.output(self.norm(hidden))


def train(model, pruner, optimizer, steps, scale=1.0):
    for _ in range(steps):
        # Two backward passes for each step, as in gradient accumulation.
        for words in torch.randint(20, (2, 8, 3)):
            (scale * cross_entropy(model(words), words[:, -1])).backward()
        optimizer.step()
        optimizer.zero_grad()
        pruner.step()


def zeros(model):
    weights = [tensor for tensor in model.parameters() if tensor.dim() > 1]
    return sum(int((tensor == 0).sum()) for tensor in weights) / sum(tensor.numel() for tensor in weights)


@pytest.fixture
def model():
    torch.manual_seed(0)
    return EveryLayer()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("sparsity", "planned", "steps"), [(0.5, 0, 0), (0.9, 3, 3), (0.975, 40, 40), (0.8, 500, 5)])
def test_every_kind_of_layer_ends_at_the_target(model, method, sparsity, planned, steps):
    keys, optimizer = list(model.state_dict()), torch.optim.Adam(model.parameters(), 0.01)
    pruner = METHODS[method](model, sparsity, planned)
    train(model, pruner, optimizer, steps)
    words = torch.randint(20, (4, 3))
    before, layers = model.eval()(words), pruner.finish()

    assert zeros(model) == pytest.approx(sparsity, abs=0.0005)
    assert {"embedding", "conv", "lstm.weight_hh_l1_reverse", "gru.weight_ih_l0", "gru_cell.weight_hh"} < set(layers)
    assert layers["conv"] == pytest.approx((model.conv.weight == 0).float().mean().item())
    assert (list(model.state_dict()), type(model.lstm)) == (keys, nn.LSTM)
    assert model.output.weight is model.embedding.weight
    assert all(tensor.all() for name, tensor in model.named_parameters() if "bias" in name and "norm" not in name)
    if steps == planned:
        assert torch.allclose(copy.deepcopy(model)(words), before, atol=1e-6)


@pytest.mark.parametrize("scale", [1e-3, 65536])
def test_gates_keep_what_the_loss_needs_whatever_its_size(scale):
    torch.manual_seed(0)
    # The first ten inputs matter and are large, so their weights are the smallest.
    sizes, model = torch.cat([torch.full((10,), 10.0), torch.full((90,), 0.01)]), nn.Linear(100, 20)
    with torch.no_grad():
        model.weight.copy_(torch.randn(20, 100).sign() / sizes.sqrt())
    teacher, optimizer = copy.deepcopy(model), torch.optim.Adam(model.parameters(), 1e-3)
    gates = Gates(model, 0.9, 400)
    for inputs in torch.randn(400, 32, 100) * sizes:
        (scale * mse_loss(model(inputs), teacher(inputs).detach())).backward()
        optimizer.step()
        optimizer.zero_grad()
        gates.step()
    gates.finish()
    assert (model.weight[:, :10] != 0).float().mean() > 0.95


def test_gates_are_drawn_in_training_and_rounded_in_evaluation(model):
    gates = Gates(model, 0.5, 40)
    train(model, gates, torch.optim.Adam(model.parameters()), 10)
    gate = model.conv.parametrizations.weight[0].gate
    drawn, rounded = model.train().conv.weight != 0, model.eval().conv.weight != 0
    assert torch.equal(rounded, gate > 0)
    assert not torch.equal(drawn, rounded)
    assert drawn.float().mean().item() == pytest.approx(gate.sigmoid().mean().item(), abs=0.06)


def test_gates_pass_over_a_step_that_overflowed(model):
    gates, still = Gates(model, 0.5, 20), torch.optim.SGD([nn.Parameter(torch.zeros(1))])
    for scale in (1, float("inf"), 1):
        train(model, gates, still, 3, scale)
    assert all(tensor.isfinite().all() for tensor in model.buffers())


@pytest.mark.parametrize("method", ["gates", "gradual"])
def test_the_models_state_dict_is_a_whole_checkpoint(method):
    def start():
        torch.manual_seed(0)
        model = EveryLayer()
        return model, METHODS[method](model, 0.8, 20), torch.optim.SGD(model.parameters(), 0.1)

    unbroken, resumed = start(), start()
    train(*unbroken, 6)
    resumed[0].load_state_dict(unbroken[0].state_dict())
    for run in (unbroken, resumed):
        torch.manual_seed(1)
        train(*run, 14)
        run[1].finish()
    assert all(map(torch.equal, unbroken[0].parameters(), resumed[0].parameters()))


def test_a_copy_made_on_the_way_outlives_the_pruner(model):
    gates, words = Gates(model, 0.5, 10), torch.randint(20, (4, 3))
    train(model, gates, torch.optim.SGD(model.parameters(), 0.1), 8)
    best = copy.deepcopy(model)
    gates.finish()
    assert torch.allclose(best.eval()(words), model.eval()(words), atol=1e-6)
    fold_masks(best)
    assert torch.allclose(best(words), model(words), atol=1e-6)
    assert (zeros(best), set(best.state_dict())) == (zeros(model), set(model.state_dict()))


def test_the_criteria_share_the_zeros_differently():
    def pruned(criterion):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(100, 100), nn.Linear(100, 100))
        model[1].weight.data.normal_()
        return list(Hard(model, 0.5, criterion=criterion).finish().values())

    assert pruned("class-blind")[0] > 0.9
    assert pruned("class-uniform") == [0.5, 0.5]
    assert pruned("class-distribution") == pytest.approx([0.44, 0.56], abs=0.02)


def test_gradual_pruning_is_cubic_and_ends_half_way(model):
    pruner, optimizer, shares = Gradual(model, 0.8, 100), torch.optim.SGD(model.parameters(), 0.01), []
    for _ in range(3):
        train(model, pruner, optimizer, 25)
        shares.append((model.conv.weight == 0).float().mean().item())
    assert shares == pytest.approx([0.8 * (1 - (25 / 47) ** 3), 0.8, 0.8], abs=0.005)


def test_frozen_and_skipped_layers_stay_dense(model):
    model.gru.requires_grad_(False)
    layers = Gates(model, 0.9, 0, skip=["lstm", "output"]).finish()
    assert {name.partition(".")[0] for name in layers} == {"conv", "lstm_cell", "gru_cell"}


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (lambda model: Gates(model, 90, 10), "between 0 and 1"),
        (lambda model: Gates(model, 0.9, 10, skip=["nothing"]), "no such module"),
        (lambda model: Gates(nn.ReLU(), 0.9, 10), "no trainable"),
        (lambda model: [Gates(model, 0.9, 10), Hard(model, 0.9)], "being pruned already"),
        (lambda model: Gates(nn.Embedding(4, 4, sparse=True), 0.9, 10), "sparse=True"),
        (lambda model: Hard(model, 0.9, criterion="blind"), "class-blind"),
    ],
)
def test_misuse_is_explained(model, start, message):
    with pytest.raises(EdgekitError, match=message):
        start(model)


def test_an_emptied_layer_is_named(capsys):
    model = nn.Sequential(nn.Linear(16, 16), nn.Linear(16, 4))
    model[1].weight.data /= 100
    assert Hard(model, 0.9).finish()["1"] == 1
    assert "no weight is left in 1," in capsys.readouterr().err
