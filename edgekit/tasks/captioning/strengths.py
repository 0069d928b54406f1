"""Chooses how to prune a captioner's decoder and encoder, where the user left that open."""

from torch import Tensor, nn

from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.settings import DEFAULT_RATE
from edgekit.methods.pattern.choice import choose_layers
from edgekit.tasks.captioning.settings import CAPTIONER_EPOCHS, DECODER_SPARSITY, ENCODER_RATE
from edgekit.training.job import Job

_DEFAULTS: dict[str, dict[str, object]] = {
    "pattern": {"rate": DEFAULT_RATE},
    "gates": {"epochs": CAPTIONER_EPOCHS},
    "gradual": {"epochs": CAPTIONER_EPOCHS},
    "hard": {"epochs": CAPTIONER_EPOCHS, "criterion": "class-distribution"},
}


def with_strengths(job: Job, encoder: nn.Module | None, image: Tensor) -> Job:
    """`encoder` is None if it is to stay dense."""
    if not {"method", "rate", "sparsity"} & job.settings.model_fields_set:
        job = job.with_chosen({"method": "gates", "sparsity": DECODER_SPARSITY})
    if job.settings.method != "pattern" and encoder is not None and not job.settings.rate:
        try:
            choose_layers(encoder, image, with_pointwise=False)
        except EdgekitError:
            say("the encoder stays dense, as it has no plain 3x3 convolutions that would gain from patterns")
        else:
            job = job.with_chosen({"rate": ENCODER_RATE})
    return job.with_defaults(_DEFAULTS[job.settings.method])
