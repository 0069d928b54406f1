"""How photos are fed to a model whose file does not tell."""

from edgekit.bundle.manifest import InputSpec
from edgekit.core.progress import say
from edgekit.models.head import run_layers
from edgekit.models.loading import LoadedModel
from edgekit.models.tensors import tensors_in
from edgekit.tasks.generic.decoder import Classifier, Decoder, Hints, Shapes
from edgekit.tasks.generic.scoring import decoder_for
from edgekit.training.job import Job


def decoder_of(job: Job, loaded: LoadedModel, hints: Hints) -> Decoder:
    """Its `spec` has the user's settings, and otherwise those that are usual for the kind of model. It says both."""
    shapes = _output_shapes(job, loaded)
    return decoder_for(_usual_spec(job, loaded.spec, shapes, hints, loaded.is_spec_guessed), shapes, hints)


def exported_spec(job: Job, loaded: LoadedModel, hints: Hints | None) -> InputSpec:
    return spec_of_file(job, loaded.spec, _output_shapes(job, loaded), hints, loaded.is_spec_guessed)


def spec_of_file(job: Job, own: InputSpec, shapes: Shapes, hints: Hints | None, is_guessed: bool) -> InputSpec:
    """`hints` come with data. Without them, `own` keeps its normalisation, which programs read from manifests."""
    if hints is None and type(decoder_for(job.input_spec(own), shapes, Hints())) in (Classifier, Decoder):
        return job.input_spec(own)
    return _usual_spec(job, own, shapes, hints or Hints(), is_guessed and hints is not None)


def _output_shapes(job: Job, loaded: LoadedModel) -> Shapes:
    example = loaded.example_for(job.input_spec(loaded.image_spec))
    return [output.shape for output in tensors_in(run_layers(loaded.module, example)[1])]


def _usual_spec(job: Job, own: InputSpec, shapes: Shapes, hints: Hints, is_guessed: bool) -> InputSpec:
    found = decoder_for(job.input_spec(own), shapes, hints)
    # A classifier keeps ImageNet's normalisation, as with labels.
    is_plain = is_guessed and not isinstance(found, Classifier)
    plain = {"mean": (0.0,) * own.channels, "std": (1.0,) * own.channels} if is_plain else {}
    resize = {} if own.stretch or own.letterbox else found.usual_resize
    spec = job.input_spec(own.model_copy(update=plain | resize))
    say(f"it counts as {found.title}, and takes {_describe(spec)}")
    return spec


def _describe(spec: InputSpec) -> str:
    low, high = ((end - spec.mean[0]) / spec.std[0] for end in (0, 1))
    colours = "grey" if spec.channels == 1 else "BGR" if spec.bgr else "RGB"
    resize = "letterboxed" if spec.letterbox else "stretched" if spec.stretch else "cropped"
    return f"{colours} from {low:.3g} to {high:.3g}, {resize} to {spec.size[0]}x{spec.size[1]}"
