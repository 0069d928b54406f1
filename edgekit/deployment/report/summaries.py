"""A bundle and its scores as text."""

from collections.abc import Mapping

from edgekit.bundle.folder import DENSE_TFLITE, MODEL_TFLITE, Bundle
from edgekit.bundle.manifest import Compression, Difference, EarlyExit, Manifest, Outcome, Point, SplitRecord
from edgekit.core.errors import printable
from edgekit.deployment.report.levels import TOO_NARROW
from edgekit.deployment.report.points import score_of, title_of
from edgekit.deployment.report.table import percent, table


def format_scores(
    split: SplitRecord, metrics: Mapping[str, Mapping[str, float]], difference: Mapping[str, Difference]
) -> str:
    if "cider" in difference:
        return _caption_scores(split, metrics, difference["cider"])
    dense, compressed = metrics["dense"], metrics["compressed"]
    text = (
        f"{title_of(dense)} on {split.images} images ({split.source}):"
        f" dense {score_of(dense):.1%}, compressed {score_of(compressed):.1%}\n"
        f"paired difference: {_points(difference[next(iter(dense))])}"
    )
    if "top1_int8" in difference:
        text += (
            f"\nin int8: dense {metrics['dense_int8']['top1']:.1%},"
            f" compressed {metrics['compressed_int8']['top1']:.1%}, {_points(difference['top1_int8'])} against fp32"
        )
    return text


def _caption_scores(split: SplitRecord, metrics: Mapping[str, Mapping[str, float]], change: Difference) -> str:
    rows = [
        [name, f"{of['bleu4']:.3f}", f"{of['cider']:.3f}", f"{of['caption_words']:.1f}", percent(of["novel_captions"])]
        for name, of in metrics.items()
    ]
    headers = [f"{split.images} images ({split.source})", "BLEU-4", "CIDEr", "words", "not seen in training"]
    return (
        f"{table(headers, rows, numbers=range(1, 5))}\n"
        f"paired difference in CIDEr: {change.value:+.3f} (95% interval {change.ci95[0]:+.3f} to {change.ci95[1]:+.3f})"
    )


def _points(change: Difference) -> str:
    low, high = (100 * end for end in change.ci95)
    return f"{100 * change.value:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"


def format_bundle(bundle: Bundle) -> str:
    manifest, compression = bundle.manifest, bundle.manifest.compression
    dense, compressed = ((bundle.folder / name).stat().st_size / 1e6 for name in (DENSE_TFLITE, MODEL_TFLITE))
    if manifest.points:
        return f"bundle: {printable(str(bundle.folder))}\n{_mixture(manifest, compressed, dense)}"
    if manifest.method == "puppet":
        return f"bundle: {printable(str(bundle.folder))}\n{_puppet(manifest, compressed, dense)}"
    skipped = compression.details.get("skipped", {})
    pruned = {"pattern": _patterns, "imported": _found}.get(manifest.method, _weights)(compression)
    split = manifest.splits.get("report")
    return (
        f"bundle: {printable(str(bundle.folder))}\n"
        + "".join(f"left {printable(name)} dense: {reason}\n" for name, reason in skipped.items())
        + f"{pruned} {compression.whole_model_rate:.2f}x over the whole model\n"
        + _sizes(bundle)
        + (f"\n{format_scores(split, manifest.metrics, manifest.difference)}" if split else "")
        + (f"\n{format_outcome(manifest.outcome)}" if manifest.outcome else "")
    )


def _sizes(bundle: Bundle) -> str:
    manifest, original = bundle.manifest, bundle.manifest.original
    ours, theirs = ((bundle.folder / name).stat().st_size / 1e6 for name in (MODEL_TFLITE, manifest.baseline_file))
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
        f"{-outcome.drop:+z.1f} points on validation data; {outcome.median_ms:.3g} ms on {printable(outcome.device)},"
        f" against {outcome.dense_ms:.3g} ms for dense LiteRT"
    )


def _found(compression: Compression) -> str:
    return f"{len(compression.layers)} layers have zeros: {compression.rate:.2f}x in those,"


def _mixture(manifest: Manifest, megabytes: float, dense_megabytes: float) -> str:
    def figures(of: Point | EarlyExit) -> list[str]:
        return [f"{of.flops / 1e6:.1f}", percent(score_of(of.validation)), percent(score_of(of.metrics))]

    rows = [
        [printable(point.id), str(point.exit), str(len(point.blocks)), *figures(point)] for point in manifest.points
    ]
    held, compressed = "one point", manifest.points[0].id
    if mixture := manifest.mixture:
        rows.append([f"early exit at {mixture.early_exit.threshold:g}", "", "", *figures(mixture.early_exit)])
        held, compressed = "every point and stage", mixture.default_point
    headers = ["point", "exit", "blocks", "MFLOPs", "validation", title_of(manifest.points[0].metrics)]
    return (
        f"{table(headers, rows, numbers=range(1, 6))}\n"
        f"{MODEL_TFLITE}: {megabytes:.2f} MB with {held}; the whole mixture alone has {dense_megabytes:.2f} MB\n"
        f"dense is the whole mixture, and compressed is {printable(compressed)}\n"
        f"{format_scores(manifest.splits['report'], manifest.metrics, manifest.difference)}"
    )


def _puppet(manifest: Manifest, megabytes: float, dense_megabytes: float) -> str:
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
        f"{format_scores(manifest.splits['report'], manifest.metrics, manifest.difference)}"
    )


def _blocks(compression: Compression) -> str:
    return f" in blocks of {compression.block}" * (compression.block > 1)


def _patterns(compression: Compression) -> str:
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
