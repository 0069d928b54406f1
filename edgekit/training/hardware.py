"""Where to train, and in what precision."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from edgekit.models.layout import store_weights_as


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool
    layout: torch.memory_format = torch.channels_last

    def __str__(self) -> str:
        return f"{self.device.type}, {'bf16' if self.bfloat16 else 'fp32'}"

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def place_model(self, model: nn.Module) -> None:
        model.to(self.device)
        store_weights_as(model, self.layout)

    def place_images(self, images: Tensor) -> Tensor:
        return images.to(self.device).clone(memory_format=self.layout)


def best_hardware() -> Hardware:
    """bf16 only where instructions exist for it: emulated, it is slower than fp32."""
    if torch.cuda.is_available():
        return Hardware(torch.device("cuda"), torch.cuda.is_bf16_supported(including_emulation=False))
    if torch.backends.mps.is_available():
        return Hardware(torch.device("mps"), bfloat16=False)
    features = torch.cpu.get_capabilities()
    return Hardware(torch.device("cpu"), any(features.get(name) for name in ("avx512_bf16", "amx_bf16")))
