"""A bundle and its scores as text."""

from collections.abc import Mapping

from edgekit.bundle.folder import DENSE_TFLITE, MODEL_TFLITE, Bundle
from edgekit.bundle.manifest import Difference, SplitRecord
from edgekit.report.table import printable


def format_scores(
    split: SplitRecord, metrics: Mapping[str, Mapping[str, float]], difference: Mapping[str, Difference]
) -> str:
    change = difference["top1"]
    low, high = (100 * end for end in change.ci95)
    return (
        f"top-1 on {split.images} images ({split.source}):"
        f" dense {metrics['dense']['top1']:.1%}, compressed {metrics['compressed']['top1']:.1%}\n"
        f"paired difference: {100 * change.value:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
    )


def format_bundle(bundle: Bundle) -> str:
    manifest, compression = bundle.manifest, bundle.manifest.compression
    dense, compressed = ((bundle.folder / name).stat().st_size / 1e6 for name in (DENSE_TFLITE, MODEL_TFLITE))
    return (
        f"bundle: {printable(str(bundle.folder))}\n"
        f"pruned {compression.rate:.2f}x in {len(compression.layers)} layers,"
        f" {compression.whole_model_rate:.2f}x over the whole model\n"
        f"{MODEL_TFLITE}: {compressed:.2f} MB, {dense / compressed:.2f}x smaller than {DENSE_TFLITE} ({dense:.2f} MB)\n"
        f"{format_scores(manifest.splits['report'], manifest.metrics, manifest.difference)}"
    )
