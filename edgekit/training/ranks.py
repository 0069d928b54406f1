"""Training in several processes under torchrun. In one process, everything here does nothing.

Every rank takes the same steps with the same weights. The leader, rank 0, alone reads checkpoints and writes files.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from edgekit.core.errors import explained

# The others wait while the leader solves layers, measures or exports.
LONGEST_WAIT = timedelta(days=1)

Item = TypeVar("Item")


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def is_leader() -> bool:
    return count() == 1 or distributed.get_rank() == 0


@contextmanager
def joined() -> Iterator[None]:
    if distributed.is_initialized() or not distributed.is_torchelastic_launched():
        yield
        return
    with explained("cannot join torchrun's other processes"):
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo", timeout=LONGEST_WAIT)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def steps_for(batches: int) -> int:
    return max(1, batches // count())


def share(batches: Sequence[Item]) -> list[Item]:
    """This rank's, from a list that is the same on all. Each gets equally many, so a few may go unused."""
    rank = distributed.get_rank() if count() > 1 else 0
    return [batches[(step * count() + rank) % len(batches)] for step in range(steps_for(len(batches)))]


def from_leader(compute: Callable[[], Item]) -> Item:
    if count() == 1:
        return compute()
    box = [compute() if is_leader() else None]
    distributed.broadcast_object_list(box)
    return cast(Item, box[0])


def copy_leader(model: nn.Module) -> None:
    if count() > 1:
        model.load_state_dict(from_leader(lambda: {name: of.cpu() for name, of in model.state_dict().items()}))


class _Loss(nn.Module):
    """DDP wants one call for each step, and a loss may call any part of the model."""

    def __init__(self, model: nn.Module, loss: Callable[..., Tensor]) -> None:
        super().__init__()
        self.model, self._loss = model, partial(loss)
        # DDP prints a warning when it looks for unused parameters and finds none.
        self.unused = nn.Parameter(next(model.parameters()).new_zeros(1))

    def forward(self, *batch: Any) -> Tensor:
        return self._loss(*batch)


def with_shared_gradients(model: nn.Module, loss: Callable[..., Tensor]) -> Callable[..., Tensor]:
    if count() == 1:
        return loss
    # A mixture's step or a Puppet-CNN's uses only some of the parameters.
    return DistributedDataParallel(_Loss(model, loss), forward_sync_buffers=False, find_unused_parameters=True)
