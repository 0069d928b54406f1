"""Chooses how to prune a captioner's decoder and encoder, where the user left that open."""

from dataclasses import replace

from torch import Tensor, nn

from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.settings import DEFAULT_RATE
from edgekit.methods.pattern.choice import find_layers
from edgekit.tasks.captioning.settings import CAPTIONER_EPOCHS, DECODER_SPARSITY, ENCODER_RATE
from edgekit.training.job import Job

_FOR_DECODER: dict[str, object] = {"epochs": CAPTIONER_EPOCHS, "sparsity": DECODER_SPARSITY}
_DEFAULTS: dict[str, dict[str, object]] = {
    "pattern": {"rate": DEFAULT_RATE},
    "gates": _FOR_DECODER,
    "gradual": _FOR_DECODER,
    "hard": _FOR_DECODER | {"criterion": "class-distribution"},
}


def with_strengths(job: Job, encoder: nn.Module | None, image: Tensor) -> Job:
    """`encoder` is None if it is to stay dense."""
    if not {"method", "rate", "sparsity"} & job.settings.model_fields_set:
        job = job.with_chosen({"method": "gates"})
    if job.settings.method == "pattern":
        if encoder is None:
            raise EdgekitError("the run to resume prunes only the encoder, so leave out --dense-encoder")
        say("the decoder stays dense; --method gates would prune it too")
    elif encoder is not None and not job.settings.rate and _takes_patterns(encoder, image):
        job = job.with_chosen({"rate": ENCODER_RATE})
        if not job.settings.rate:
            # A resumed run began so, and its recipe must make the same model.
            job = replace(job, recipe={**job.recipe, "dense_encoder": True})
    return job.with_defaults(_DEFAULTS[job.settings.method])


def _takes_patterns(encoder: nn.Module, image: Tensor) -> bool:
    try:
        has_layers = bool(find_layers(encoder, image, with_pointwise=False).kernels)
    except EdgekitError as error:
        say(f"the encoder stays dense, as edgekit {error}")
        return False
    if not has_layers:
        say("the encoder stays dense, as it has no 3x3 convolutions that would gain from patterns")
    return has_layers
