"""Where to train, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from edgekit.models.layout import store_weights_as
from edgekit.training.depthwise import FastDepthwise


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool
    layout: torch.memory_format = torch.channels_last

    def __str__(self) -> str:
        return f"{self.device.type}, {'bf16' if self.bfloat16 else 'fp32'}"

    @property
    def precision(self) -> torch.dtype:
        return torch.bfloat16 if self.bfloat16 else torch.float32

    @contextmanager
    def autocast(self) -> Iterator[None]:
        with (
            torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16),
            FastDepthwise() if self.bfloat16 and self.device.type == "cpu" else nullcontext(),
        ):
            yield

    def place_model(self, model: nn.Module) -> None:
        model.to(self.device)
        store_weights_as(model, self.layout)

    def place_images(self, images: Tensor) -> Tensor:
        return images.to(self.device).clone(memory_format=self.layout)


def best_hardware() -> Hardware:
    """bf16 only where it is faster than fp32."""
    if torch.cuda.is_available():
        return Hardware(torch.device("cuda"), torch.cuda.is_bf16_supported(including_emulation=False))
    if torch.backends.mps.is_available():
        return Hardware(torch.device("mps"), bfloat16=False)
    # Only AMD has SSE4a. Without AMX, Intel's bf16 instructions train more slowly than its fp32 ones.
    return Hardware(torch.device("cpu"), _cpu_has("amx_bf16") or (_cpu_has("avx512_bf16") and _cpu_has("sse4a")))


def _cpu_has(feature: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(feature))
