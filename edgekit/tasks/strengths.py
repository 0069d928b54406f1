"""Chooses the method and the strengths that the user left open."""

from typing import NamedTuple

from torch import nn

from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.settings import DEFAULT_CHANNELS, DEFAULT_RATE, INT8_BLOCK, STRENGTHS, CompressSettings
from edgekit.methods.channel.method import ChannelPruning
from edgekit.methods.pattern.budgets import kept_shares
from edgekit.methods.pattern.choice import find_layers
from edgekit.methods.pattern.projection import kernel_budgets
from edgekit.methods.times import LayerTimes
from edgekit.models.tensors import Inputs
from edgekit.training.job import Job

# With less of the multiply-adds than this, 1x1 and linear layers are left dense.
LEAST_POINTWISE_SHARE = 0.4
# Where the layers that can take zeros have less of the time, channels go in their place.
LEAST_PRUNABLE_SHARE = 1 / 3
# A smaller gain is too little to share the zeros out by.
LEAST_SPEED_UP = 1.15


class Usual(NamedTuple):
    """A task's strengths. Its speed-up is what it would give if each 1x1 and linear layer had the share `kept`."""

    rate: float = DEFAULT_RATE
    kept: float = 0.35


def with_strengths(job: Job, dense: nn.Module, example: Inputs, usual: Usual) -> Job:
    job = job.with_defaults({"for_int8": job.int8})
    given, is_named = job.settings, bool({"method", "patterns"} & job.settings.model_fields_set)
    is_open = not any(getattr(given, name) for name in STRENGTHS)
    if job.goal.is_set:
        pass
    elif given.method == "channel":
        job = job.with_chosen({} if given.channels or given.sparsity else {"channels": DEFAULT_CHANNELS})
    elif given.method == "pattern" and not (given.rate or given.speed_up):
        if given.sparsity:
            job = job.with_chosen({"rate": usual.rate})
        elif is_open or is_named:
            job = job.with_chosen(_usual(dense, example, given, usual, may_narrow=not is_named))
        elif given.channels:
            job = job.with_chosen({"method": "channel"})
    settings = job.settings
    has_zeros = settings.method != "channel" and (settings.sparsity or settings.speed_up or job.goal.is_set)
    return job.with_chosen({"block": INT8_BLOCK}) if job.int8 and has_zeros and settings.block is None else job


def _usual(
    dense: nn.Module, example: Inputs, given: CompressSettings, usual: Usual, may_narrow: bool
) -> dict[str, object]:
    choice = find_layers(dense, example, with_pointwise=True)
    has_pointwise = choice.pointwise_share >= LEAST_POINTWISE_SHARE
    kept = kept_shares(choice.patterned, {}, kernel_budgets(choice.patterned, usual.rate))
    kept |= dict.fromkeys(choice.pointwise if has_pointwise else (), usual.kept)
    times = LayerTimes(dense, example, given.for_int8, given.block or (INT8_BLOCK if given.for_int8 else 1))
    speed_up = round(times.speed_up(kept), 2)
    chosen: dict[str, object] = {"method": "pattern", "rate": usual.rate, "sparsity": None, "speed_up": None}
    is_mostly_dense = sum(map(times.stock, kept)) <= LEAST_PRUNABLE_SHARE * times.dense
    if is_mostly_dense and may_narrow and _can_narrow(dense, example, given):
        say("zeros would gain little in this model, so it loses whole channels")
        return chosen | {"method": "channel", "rate": None, "channels": DEFAULT_CHANNELS}
    if speed_up >= LEAST_SPEED_UP:
        return chosen | {"speed_up": speed_up if has_pointwise else None}
    return chosen | {"sparsity": 1 - usual.kept if has_pointwise else None}


def _can_narrow(dense: nn.Module, example: Inputs, settings: CompressSettings) -> bool:
    try:
        ChannelPruning(dense, example, settings.model_copy(update={"channels": DEFAULT_CHANNELS}))
    except EdgekitError:
        return False
    return True
