"""Prunes a model that hears which note is played and how loudly, with a loader, a loss and a metric of its own.

python examples/prune_audio.py BUNDLE
"""

import sys

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss
from torch.utils.data import DataLoader, StackDataset

import edgekit

NOTES, SAMPLES_PER_SECOND, SAMPLES = 6, 8000, 1504


class Listener(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(1, 16, 3, 2, 1), nn.ReLU()),
            *(nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU()),
            *(nn.Conv2d(32, 32, 3, 1, 1), nn.ReLU()),
        )
        self.note, self.loudness = nn.Linear(32 * 8, NOTES), nn.Linear(32 * 8, 1)

    def forward(self, spectrogram: Tensor, gain: Tensor) -> dict[str, Tensor]:
        by_pitch = self.features(spectrogram).mean(3).flatten(1)
        return {"note": self.note(by_pitch), "loudness": self.loudness(by_pitch) - gain}


def recordings(count: int) -> DataLoader:
    """Tones in noise, each through a microphone with its own gain."""
    notes, loudness, gain = torch.randint(NOTES, (count,)), torch.rand(count, 1), torch.rand(count, 1)
    phases = 2 * torch.pi * 440 * (notes[:, None] + 1) * torch.arange(SAMPLES) / SAMPLES_PER_SECOND
    sound = (loudness + gain).exp() * phases.sin() + torch.randn(count, SAMPLES)
    spectrograms = torch.stft(sound, 62, 32, window=torch.hann_window(62), return_complex=True).abs().log1p()
    return DataLoader(StackDataset(StackDataset(spectrograms[:, None], gain), StackDataset(notes, loudness)), 16)


def loss(heard: dict[str, Tensor], truth: list[Tensor]) -> Tensor:
    return cross_entropy(heard["note"], truth[0]) + mse_loss(heard["loudness"], truth[1])


def main(output: str) -> None:
    torch.manual_seed(0)
    model, training, held_out = Listener(), recordings(512), recordings(128)
    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    for inputs, truth in training:
        loss(model(*inputs), truth).backward()
        optimizer.step()
        optimizer.zero_grad()

    def notes_right(model: nn.Module) -> float:
        hits = [model(*inputs)["note"].argmax(1) == truth[0] for inputs, truth in held_out]
        return torch.cat(hits).float().mean().item()

    bundle = edgekit.prune(model, training, loss, metric=notes_right, rate=6, epochs=2, output=output)
    print(bundle.manifest.metrics)


if __name__ == "__main__":
    main(sys.argv[1])
