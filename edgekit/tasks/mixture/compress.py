"""Training a neural mixture, and choosing its operating points."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import (
    EarlyExit,
    InputSpec,
    Manifest,
)
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.core.settings import INT8_BLOCK, validated
from edgekit.data.folders import Splits, check_readable, fingerprint, read_splits
from edgekit.data.images import drawn_inputs, read_image
from edgekit.data.masks import Masks, has_masks, read_mask_splits
from edgekit.export.int8 import RANGE_SAMPLES, FloatLayers, Quantiser
from edgekit.methods.quantization.method import CarefulQuantiser
from edgekit.tasks.mixture import folding, frontier
from edgekit.tasks.mixture.bundles import Trained, export_and_score
from edgekit.tasks.mixture.grid import Grid, stem_halvings
from edgekit.tasks.mixture.network import Mixture
from edgekit.tasks.mixture.pruning import MixturePruning
from edgekit.tasks.mixture.rules import Pruner
from edgekit.tasks.mixture.settings import MIXTURE_DEFAULTS, MixtureSettings
from edgekit.tasks.mixture.training import MixtureTrainer
from edgekit.tasks.tallies import metric, metric_name
from edgekit.training.hardware import best_hardware
from edgekit.training.job import FROM_SCRATCH_NORMALISATION, LARGEST_DEFAULT_SIDE, Job, memory_explained
from edgekit.training.pixels import decode

LARGEST_DEFAULT_SIDE_FOR_MASKS = 192


def compress_mixture(job: Job) -> Bundle:
    options = validated(MixtureSettings, job.options)
    splits, masks = read_data(job.data, options)
    spec = input_spec(job, splits, options.scales, segments=bool(masks))
    defaults = MIXTURE_DEFAULTS["masks" if masks else "labels"]
    job = job.with_defaults(defaults)
    if job.int8 and job.settings.sparsity and job.settings.block is None:
        job = job.with_chosen({"block": INT8_BLOCK})
    width = options.width or defaults["width"]
    grid = Grid(options.depth, options.scales, width, spec.size, len(splits.labels), bool(masks))
    model, hardware = Mixture(grid, options.sampling), best_hardware()
    dense, pruning = model, MixturePruning(model, job.settings) if job.settings.rate or job.settings.sparsity else None
    # The rule only chooses points, so a run may be resumed with another.
    run = job.describe(model, fingerprint(splits, job.data)) | options.model_dump(exclude={"rule"}) | {"width": width}
    run |= {"masks_sha256": masks.fingerprint()} if masks else {}
    checkpoints = job.checkpoints(run)
    say(
        f"training {len(model.whole.blocks)} blocks on {len(splits.train.samples)} images of"
        f" {spec.size[1]}x{spec.size[0]}, with {'masks of ' * bool(masks)}{grid.classes} classes ({hardware})"
    )
    with job.staging() as staged:
        train, choose = (decode(split.samples, masks, spec, staged.parent) for split in (splits.train, splits.choose))
        trainer = MixtureTrainer(train, choose, grid.classes, hardware, checkpoints, job.settings, options.ignore_label)
        with memory_explained(hardware):
            hardware.place_model(model)
            trainer.train_mixture(dense)
            model = pruning.compress(dense, trainer) if pruning else dense
            pruner = Pruner(
                grid, model.probabilities(), options.rule, partial(trainer.quick_loss, model), job.settings.seed
            )
            chosen = frontier.choose_points(list(frontier.candidates(pruner, partial(trainer.score, model))))
            early_exit = _choose_early_exit(model, trainer)

        def export() -> Manifest:
            zeros = pruning.compression(model) if pruning else None
            trained = Trained(model.cpu(), dense.cpu(), chosen, early_exit, zeros)
            quantise = _quantiser(splits, spec, job.settings.seed, grid.segments) if job.int8 else None
            manifest = export_and_score(trained, splits, masks, spec, staged, quantise)
            settings = run | {"rule": options.rule, "hardware": str(hardware), "int8": job.int8}
            return manifest.model_copy(update={"settings": settings})

        return job.publish(staged, export, checkpoints)


def read_data(root: Path, options: MixtureSettings) -> tuple[Splits, Masks | None]:
    if has_masks(root):
        return read_mask_splits(root, options.ignore_label, options.classes)
    if misplaced := options.model_fields_set & {"ignore_label", "classes"}:
        raise EdgekitError(f"--{min(misplaced).replace('_', '-')} is for masks, and {root} has no images/ and masks/")
    splits = read_splits(root)
    if "images" in map(str.lower, splits.labels):
        raise EdgekitError(f"{root} has images/ and no masks/ beside it; to segment, name the masks' folder masks")
    check_readable([sample for split in splits.by_role().values() for sample in split.samples])
    return splits, None


def input_spec(job: Job, splits: Splits, scales: int, segments: bool) -> InputSpec:
    """Square for labels, and of the first image's shape for masks. Every scale must divide it."""
    width, height = read_image(splits.train.samples[0].path).size
    shorter, asked = min(height, width), job.settings.size or ()
    side = min(asked, default=0) or min(shorter, LARGEST_DEFAULT_SIDE_FOR_MASKS if segments else LARGEST_DEFAULT_SIDE)
    # The coarsest scale keeps two pixels, so that batch norm has a spread to measure.
    step = 1 << stem_halvings((side, side), segments) + scales - 1
    if any(length % step or length == step for length in asked):
        raise EdgekitError(f"with {scales} scales, --input-size must be a multiple of {step}, and at least {2 * step}")
    sides = (side * length / shorter if segments else side for length in (height, width))
    size = tuple(max(2, math.floor(length / step)) * step for length in sides)
    size = asked if isinstance(job.settings.input_size, tuple) else size
    spec = job.input_spec(InputSpec.model_validate({"size": size, **FROM_SCRATCH_NORMALISATION}))
    return spec.model_copy(update={"size": size, "stretch": segments})


def _quantiser(splits: Splits, spec: InputSpec, seed: int, segments: bool) -> Quantiser:
    paths = [sample.path for sample in splits.train.samples]
    # The output is float, and converting a mask's scores costs least before they are enlarged.
    heads = FloatLayers("heads.") if segments else None
    return CarefulQuantiser(drawn_inputs(paths, spec, RANGE_SAMPLES, seed), heads)


def _choose_early_exit(model: Mixture, trainer: MixtureTrainer) -> EarlyExit:
    confidences, tallies = trainer.judge(model, model.whole, model.grid.exits)
    threshold = frontier.choose_threshold(confidences, tallies)
    taken = frontier.exits_taken(confidences, threshold)
    shares = np.bincount(taken, minlength=model.grid.depth) / len(taken)
    flops = round(shares @ np.cumsum([stage.flops() for stage in folding.stages(model)]))
    return EarlyExit(
        threshold=threshold,
        shares=shares.tolist(),
        flops=flops,
        is_offered=flops <= frontier.MOST_FLOPS_LEAVING_EARLY * model.grid.flops(model.whole),
        metrics={},
        validation={metric_name(model.grid.segments): metric(tallies[taken, np.arange(len(taken))])},
    )
