"""Training on a user's own loader, and their loss if they have one."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import ParametrizationList
from torch.utils._pytree import tree_map_only
from torch.utils.data import DistributedSampler

from edgekit.core.errors import EdgekitError
from edgekit.core.settings import CompressSettings
from edgekit.models.tensors import tensors_in
from edgekit.training.checkpoints import Checkpoints
from edgekit.training.distillation import Distillation
from edgekit.training.hardware import Hardware
from edgekit.training.loop import Batch, PatternLoop, Stage
from edgekit.training.output_errors import OutputErrors, errors_by_channel


class Batches(Protocol):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Any]: ...


def split_batch(batch: object) -> tuple[tuple[Tensor, ...], Any]:
    match batch:
        case Tensor():
            return (batch,), None
        case [alone]:
            return split_batch([alone, None])
        case [Tensor() as single, targets]:
            return (single,), targets
        case [[*inputs], targets] if inputs and all(isinstance(one, Tensor) for one in inputs):
            return tensors_in(inputs), targets
    raise EdgekitError("the loader must yield (inputs, targets), with one tensor or a tuple of them as the inputs")


@dataclass(frozen=True)
class OwnTrainer(PatternLoop):
    loader: Batches
    loss: Callable[[Any, Any], Tensor] | None
    hardware: Hardware
    checkpoints: Checkpoints
    settings: CompressSettings
    errors: OutputErrors = errors_by_channel
    most_batches: int | None = None

    @property
    def batch_count(self) -> int:
        return self.most_batches or len(self.loader)

    @property
    def steps_per_epoch(self) -> int:
        """Sharing out the data among ranks is the loader's job."""
        return self.batch_count

    def batches(self, model: nn.Module, stage: Stage, epoch: int) -> Iterator[Batch]:
        if isinstance(sampler := getattr(self.loader, "sampler", None), DistributedSampler):
            sampler.set_epoch(epoch)
        for module in model.train(self.loss is not None).modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm | ParametrizationList):
                module.train(isinstance(module, ParametrizationList))
        passes = itertools.repeat(self.loader, math.ceil(self.batch_count / max(1, len(self.loader))))
        for batch in itertools.islice(itertools.chain.from_iterable(passes), self.batch_count):
            yield tree_map_only(Tensor, lambda tensor: tensor.to(self.hardware.device), split_batch(batch))

    def loss_of(self, distillation: Distillation) -> Callable[..., Tensor]:
        if self.loss is None:
            return lambda inputs, _: distillation.alone(*inputs)
        return partial(distillation.with_loss, self.loss)

    def calibration(self, count: int) -> tuple[Tensor, ...]:
        taken: list[tuple[Tensor, ...]] = []
        for inputs, _ in map(split_batch, self.loader):
            if not taken or all(a.shape[1:] == b.shape[1:] for a, b in zip(inputs, taken[0], strict=True)):
                taken.append(inputs)
            if sum(len(batch[0]) for batch in taken) >= count:
                break
        return tuple(torch.cat(parts)[:count].to(self.hardware.device) for parts in zip(*taken, strict=True))
