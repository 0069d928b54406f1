"""Warns where something plainer than the compressed model would be as good."""

from collections.abc import Callable

from torch import nn

from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.settings import LEAST_INPUT_SCALE, CompressSettings
from edgekit.methods.pattern.reconstruction import layers_named
from edgekit.methods.scaling import InputScaling
from edgekit.methods.times import LayerTimes
from edgekit.models.tensors import Inputs

LEAST_GAIN = 1.1


def warn_of_alternatives(
    baseline: nn.Module,
    compressed: nn.Module,
    example: Inputs,
    settings: CompressSettings,
    score: Callable[[nn.Module, str], float] | None,
) -> None:
    """By the runtime's estimates, and for a classifier by its `score` on validation data."""
    times = LayerTimes(compressed, example, settings.for_int8, settings.block or 1)
    weights = {name: layer.weight for name, layer in layers_named(compressed, times.shapes).items()}
    ours = times.total({name: int(weight.count_nonzero()) / weight.numel() for name, weight in weights.items()})
    gain = LayerTimes(baseline, example, settings.for_int8).dense / ours if ours else 1
    if gain < LEAST_GAIN:
        say("warning: the dense model should be about as fast, and is the better choice unless size matters most")
        return
    if not settings.for_int8 and LayerTimes(baseline, example, int8=True).dense < ours:
        say("warning: the dense model in int8 should be at least as fast as this float one; --int8 compares them")
    if score and not settings.input_scale and (scale := gain**-0.5) >= LEAST_INPUT_SCALE:
        try:
            scaling = InputScaling(baseline, example, settings.model_copy(update={"input_scale": scale}))
        except EdgekitError:
            return
        size = "x".join(map(str, scaling.size))
        if score(scaling.scaled(baseline), f"the dense model at {size}") >= score(compressed, "the compressed model"):
            say(f"warning: the dense model is as accurate on inputs of {size}, and should then be about as fast")
