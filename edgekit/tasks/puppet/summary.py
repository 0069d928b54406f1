"""A Puppet-CNN's bundle as text."""

from edgekit.bundle.folder import DENSE_TFLITE, MODEL_TFLITE, Bundle
from edgekit.deployment.report.levels import TOO_NARROW
from edgekit.deployment.report.table import percent, table
from edgekit.tasks.summaries import file_megabytes, format_stored_scores


def format_puppet(bundle: Bundle) -> str:
    manifest = bundle.manifest
    megabytes, dense_megabytes = file_megabytes(bundle, MODEL_TFLITE), file_megabytes(bundle, DENSE_TFLITE)
    if puppet := manifest.puppet:
        rows = [
            [
                *map(str, (level.id, level.depth, f"{level.flops / 1e6:.1f}", level.images)),
                *(percent(level.metrics[name].get("top1")) for name in ("compressed", "dense", "baked")),
            ]
            for level in puppet.levels
        ]
        headers = ["level", "depth", "MFLOPs", "images", "top-1", "dense on them", "level on all images"]
        held = (
            f"{table(headers, rows, numbers=range(7))}\n"
            f"{puppet.stored_parameters:,} stored parameters, {puppet.generator_parameters:,} of them the generator's:"
            f" dense, a conventional CNN like level {puppet.dense_level}, has {manifest.compression.rate:.1f}x as many"
        )
        if megabytes >= dense_megabytes:
            held += f"\nThis Puppet-CNN saves nothing. {TOO_NARROW}"
    else:
        assert manifest.level
        held = f"level {manifest.level.id}, baked into an ordinary CNN of {manifest.level.depth} layers"
    return (
        f"{held}\n{MODEL_TFLITE}: {megabytes:.2f} MB, and {DENSE_TFLITE}: {dense_megabytes:.2f} MB\n"
        f"{format_stored_scores(manifest)}"
    )
