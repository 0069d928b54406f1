"""How photos are fed to a model whose file does not tell."""

from edgekit.bundle.manifest import InputSpec
from edgekit.core.progress import say
from edgekit.models.head import run_layers
from edgekit.models.loading import LoadedModel
from edgekit.models.tensors import tensors_in
from edgekit.tasks.generic.decoder import Classifier, Decoder, Hints
from edgekit.tasks.generic.scoring import decoder_for
from edgekit.training.job import Job


def decoder_of(job: Job, loaded: LoadedModel, hints: Hints) -> Decoder:
    """Its `spec` has the user's settings, and otherwise those that are usual for the kind of model. It says both."""
    usual = job.input_spec(loaded.image_spec)
    shapes = [output.shape for output in tensors_in(run_layers(loaded.module, loaded.example_for(usual))[1])]
    found = decoder_for(usual, shapes, hints)
    # A classifier keeps ImageNet's normalisation, as with labels.
    is_plain = loaded.is_spec_guessed and not isinstance(found, Classifier)
    plain = {"mean": (0.0,) * usual.channels, "std": (1.0,) * usual.channels} if is_plain else {}
    spec = job.input_spec(loaded.spec.model_copy(update=plain | found.usual_resize))
    say(f"it counts as {found.title}, and takes {_describe(spec)}")
    return decoder_for(spec, shapes, hints)


def _describe(spec: InputSpec) -> str:
    low, high = ((end - spec.mean[0]) / spec.std[0] for end in (0, 1))
    colours = "grey" if spec.channels == 1 else "BGR" if spec.bgr else "RGB"
    resize = "letterboxed" if spec.letterbox else "stretched" if spec.stretch else "cropped"
    return f"{colours} from {low:.3g} to {high:.3g}, {resize} to {spec.size[0]}x{spec.size[1]}"
