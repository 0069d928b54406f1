"""A bundle and its scores as text."""

from edgekit.bundle.folder import DENSE_TFLITE, MODEL_TFLITE, Bundle
from edgekit.bundle.manifest import Compression, Difference, Manifest, Outcome
from edgekit.core.errors import printable
from edgekit.deployment.report.points import score_of, title_of
from edgekit.deployment.report.table import table
from edgekit.tasks.scores import Drop, Evaluation


def format_scores(evaluation: Evaluation) -> str:
    split, metrics, difference = evaluation.split, evaluation.metrics, evaluation.difference
    dense, compressed = metrics["dense"], metrics["compressed"]
    text = (
        f"{title_of(dense)} on {split.images} images ({split.source}):"
        f" dense {score_of(dense):.1%}, compressed {score_of(compressed):.1%}\n"
        f"paired difference: {_points(difference[next(iter(dense))])}"
    )
    if in_int8 := difference.get(f"{next(iter(dense))}_int8"):
        text += (
            f"\nin int8: dense {score_of(metrics['dense_int8']):.1%},"
            f" compressed {score_of(metrics['compressed_int8']):.1%}, {_points(in_int8)} against fp32"
        )
    return text


def _points(change: Difference) -> str:
    low, high = (100 * end for end in change.ci95)
    return f"{100 * change.value:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"


def format_pruned(bundle: Bundle, scores: str) -> str:
    manifest, compression = bundle.manifest, bundle.manifest.compression
    skipped = compression.details.get("skipped", {})
    pruned = {"pattern": _patterns, "channel": _kept, "imported": _found}.get(manifest.method, _weights)(compression)
    return (
        "".join(f"left {printable(name)} dense: {reason}\n" for name, reason in skipped.items())
        + _reshaped(compression)
        + f"{pruned} {compression.whole_model_rate:.2f}x over the whole model\n"
        + _sizes(bundle)
        + (f"\n{scores}" if scores else "")
        + (f"\n{format_outcome(manifest.outcome)}" if manifest.outcome else "")
    )


def format_stored_scores(manifest: Manifest) -> str:
    evaluation = Evaluation.stored_in(manifest)
    return format_scores(evaluation) if evaluation else ""


def file_megabytes(bundle: Bundle, name: str) -> float:
    return (bundle.folder / name).stat().st_size / 1e6


def _sizes(bundle: Bundle) -> str:
    manifest, original = bundle.manifest, bundle.manifest.original
    ours, theirs = (file_megabytes(bundle, name) for name in (MODEL_TFLITE, manifest.baseline_file))
    baseline = f"{'your file' if original else DENSE_TFLITE} ({theirs:.2f} MB)"
    if original and manifest.files[MODEL_TFLITE] == manifest.files[original.file]:
        change = "your file, unchanged"
    elif round(ratio := max(ours, theirs) / min(ours, theirs), 2) == 1:
        change = f"the size of {baseline}"
    else:
        change = f"{ratio:.2f}x {'smaller' if ours < theirs else 'larger'} than {baseline}"
    return "\n".join([f"{MODEL_TFLITE}: {ours:.2f} MB, {change}", *map(printable, original.notes if original else ())])


def format_outcome(outcome: Outcome) -> str:
    return (
        f"loses {Drop(outcome.metric, outcome.drop)} on validation data;"
        f" {outcome.median_ms:.3g} ms on {printable(outcome.device)},"
        f" against {outcome.dense_ms:.3g} ms for dense LiteRT"
    )


def _reshaped(compression: Compression) -> str:
    size, widths, text = compression.details.get("inner_size"), compression.details.get("widths"), ""
    if size:
        text += f"it shrinks its images to {size[0]}x{size[1]}\n"
    if widths is not None:
        share = compression.details["multiply_adds_removed"]
        text += f"narrowed {len(widths)} groups of channels, which removed {share:.0%} of the multiply-adds\n"
    return text


def _kept(compression: Compression) -> str:
    return "no layer has zeros:"


def _found(compression: Compression) -> str:
    return f"{len(compression.layers)} layers have zeros: {compression.rate:.2f}x in those,"


def _blocks(compression: Compression) -> str:
    return f" in blocks of {compression.block}" * (compression.block > 1)


def _patterns(compression: Compression) -> str:
    if not compression.layers:
        return _kept(compression)
    zeros = f" {compression.sparsity:.1%} zeros in the 1x1 ones{_blocks(compression)}," if compression.sparsity else ""
    rate = f" {compression.rate:.2f}x in the 3x3 ones," if compression.details.get("patterns", True) else ""
    return f"pruned {len(compression.layers)} layers:{rate}{zeros}"


def _weights(compression: Compression) -> str:
    rows = [[printable(name), f"{zeros:.2%}"] for name, zeros in compression.layers.items()]
    parts = [
        f"{compression.sparsity:.2%} zeros" + " in the decoder's weights" * bool(compression.decoder_rate),
        compression.block > 1 and f"1x1 and linear layers{_blocks(compression)}",
        compression.decoder_rate and f"{compression.decoder_rate:.2f}x over the whole decoder",
        "encoder_rate" in compression.details
        and f"{compression.details['encoder_rate']:.2f}x in the encoder's 3x3 layers",
    ]
    return f"{table(['layer', 'zeros'], rows, numbers={1})}\n" + " ".join(f"{part}," for part in parts if part)
