"""The captioner of Tan, Chan and Chuah: an image encoder, and one recurrent layer with additive attention."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

# Of the recurrent layer and of attention. Sparse weights overfit less, so they get less.
DENSE_DROPOUT, SPARSE_DROPOUT = (0.35, 0.1), (0.11, 0.03)
# The slope of tanh at zero over that of sigmoid.
ATTENTION_GAIN = 4

Apply = Callable[[nn.Linear, Tensor], Tensor]


class Lstm(nn.Module):
    """Its state is the hidden vector and then the memory."""

    gates, parts = 4, 2

    def forward(self, from_input: Tensor, from_hidden: Tensor, state: Tensor) -> Tensor:
        keep, forget, candidate, show = (from_input + from_hidden).chunk(self.gates, 1)
        # Adding one makes an untrained cell remember.
        memory = (forget + 1).sigmoid() * state.chunk(self.parts, 1)[1] + keep.sigmoid() * candidate.tanh()
        return torch.cat([show.sigmoid() * memory.tanh(), memory], 1)


class Gru(nn.Module):
    gates, parts = 3, 1

    def forward(self, from_input: Tensor, from_hidden: Tensor, state: Tensor) -> Tensor:
        new, old = from_input.chunk(self.gates, 1), from_hidden.chunk(self.gates, 1)
        reset, update = (new[0] + old[0]).sigmoid(), (new[1] + old[1]).sigmoid()
        candidate = (new[2] + reset * old[2]).tanh()
        return candidate + update * (state - candidate)


CELLS: dict[str, type[Lstm | Gru]] = {"captioner-lstm": Lstm, "captioner-gru": Gru}


class Decoder(nn.Module):
    """Word vectors are half as long as the hidden one, and attention is as wide as it."""

    def __init__(self, cell: Lstm | Gru, words: int, channels: int, hidden: int) -> None:
        super().__init__()
        self.dropout = DENSE_DROPOUT
        self.embedding = nn.Embedding(words, hidden // 2)
        self.initial = nn.Linear(channels, hidden)
        self.keys = nn.Linear(channels, hidden)
        self.query = nn.Linear(hidden, hidden, bias=False)
        self.score = nn.Linear(hidden, 1, bias=False)
        self.from_input = nn.Linear(hidden // 2 + channels, cell.gates * hidden)
        self.from_hidden = nn.Linear(hidden, cell.gates * hidden, bias=False)
        self.cell = cell
        self.output = nn.Linear(hidden, words)
        # Pruning compares weights across layers, and PyTorch's would be twenty times the others.
        nn.init.normal_(self.embedding.weight, std=0.1)

    def begin(self, encoded: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From images by positions by channels, to the features and keys that each step reads, and the first state."""
        features = functional.layer_norm(encoded, encoded.shape[-1:])
        hidden = self.initial(features.mean(1)).tanh()
        state = hidden if self.cell.parts == 1 else torch.cat([hidden, torch.zeros_like(hidden)], 1)
        return features, self.keys(features), state

    def step(self, words: Tensor, state: Tensor, features: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        """The next word's probabilities, and the next state. `features` and `keys` are each row's, or one for all."""
        state = self._advance(self.embedding(words), state, features, keys, lambda layer, values: layer(values))
        return self.output(self._hidden(state)).float().softmax(1), state

    def loss(self, encoded: Tensor, captions: Tensor, lengths: Tensor) -> Tensor:
        """Mean cross-entropy per word. Captions come longest first, and `lengths` counts each one's closing word."""
        features, keys, state = self.begin(encoded)
        features, state = features.to(keys.dtype), state.float()
        # Autocast would convert a pruned layer's weights again at every step.
        weight_of = cache(lambda layer: layer.weight.to(keys.dtype))

        # A caption keeps its dropout masks through all of its steps.
        kept = {
            layer: functional.dropout(keys.new_ones(len(keys), layer.in_features), self.dropout[0], self.training)
            for layer in (self.from_input, self.output)
        }

        def dropped(layer: nn.Linear, values: Tensor) -> Tensor:
            return values * kept[layer][: len(values)] if layer in kept else values

        def apply(layer: nn.Linear, values: Tensor) -> Tensor:
            return functional.linear(dropped(layer, values), weight_of(layer), layer.bias)

        is_word = torch.arange(int(lengths[0]), device=lengths.device)[:, None] < lengths
        wanted = captions.T[: len(is_word)]
        # The word that ends a caption is number zero, and starts one too.
        given = torch.cat([torch.zeros_like(wanted[:1]), wanted[:-1]])
        states = []
        for vectors in self.embedding(given[is_word]).split(is_word.sum(1).tolist()):
            if len(vectors) < len(state):
                state, features, keys = (tensor[: len(vectors)] for tensor in (state, features, keys))
            state = self._advance(vectors, state, features, keys, apply)
            states.append(dropped(self.output, self._hidden(state)))
        scores = self.output(torch.cat(states))
        # These are the largest tensors of a step, and autocast would widen them.
        with torch.autocast(scores.device.type, enabled=False):
            logarithms: Tensor = (scores if self.training else scores.float()).log_softmax(1)
        return -logarithms.gather(1, wanted[is_word][:, None]).float().mean()

    def _hidden(self, state: Tensor) -> Tensor:
        return state[:, : self.query.in_features]

    def _advance(self, vectors: Tensor, state: Tensor, features: Tensor, keys: Tensor, apply: Apply) -> Tensor:
        hidden = self._hidden(state)
        # tanh(x) is 2 sigmoid(2x) - 1. The weights take up the twos and softmax the one, and sigmoid trains faster.
        energies = apply(self.score, (keys + apply(self.query, hidden)[:, None]).sigmoid_())
        attention = (ATTENTION_GAIN * energies[..., 0]).softmax(1)
        attention = functional.dropout(attention, self.dropout[1], self.training)
        context = attention @ features[0] if len(features) == 1 else (attention[:, None] @ features)[:, 0]
        inputs = torch.cat([vectors.to(context.dtype), context], 1)
        next_state: Tensor = self.cell(apply(self.from_input, inputs), apply(self.from_hidden, hidden), state)
        return next_state


class Captioner(nn.Module):
    def __init__(self, encoder: nn.Module, decoder: Decoder) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder
