"""A mixture's bundle as text."""

from edgekit.bundle.folder import DENSE_TFLITE, MODEL_TFLITE, Bundle
from edgekit.bundle.manifest import EarlyExit, Point
from edgekit.core.errors import printable
from edgekit.deployment.report.points import score_of, title_of
from edgekit.deployment.report.table import percent, table
from edgekit.tasks.summaries import file_megabytes, format_stored_scores


def format_mixture(bundle: Bundle) -> str:
    manifest = bundle.manifest
    megabytes, dense_megabytes = file_megabytes(bundle, MODEL_TFLITE), file_megabytes(bundle, DENSE_TFLITE)

    def figures(of: Point | EarlyExit) -> list[str]:
        return [f"{of.flops / 1e6:.1f}", percent(score_of(of.validation)), percent(score_of(of.metrics))]

    rows = [
        [printable(point.id), str(point.exit), str(len(point.blocks)), *figures(point)]
        + [percent(score) for score in point.int8_metrics.values()]
        for point in manifest.points
    ]
    held, compressed = "one point", manifest.points[0].id
    if mixture := manifest.mixture:
        if (early_exit := mixture.early_exit).is_offered:
            rows.append([f"early exit at {early_exit.threshold:g}", "", "", *figures(early_exit)])
        held, compressed = "every point and stage", mixture.default_point
    headers = ["point", "exit", "blocks", "MFLOPs", "validation", title_of(manifest.points[0].metrics)]
    headers += ["in int8"] * bool(manifest.points[0].int8_metrics)
    is_pruned = bool(manifest.compression.layers)
    return (
        f"{table(headers, [row + [''] * (len(headers) - len(row)) for row in rows], numbers=range(1, len(headers)))}\n"
        f"{MODEL_TFLITE}: {megabytes:.2f} MB with {held}; the whole mixture alone has {dense_megabytes:.2f} MB\n"
        f"dense is the whole mixture{' without zeros' * is_pruned}, and compressed is {printable(compressed)}"
        f"{f', with {manifest.compression.whole_model_rate:.1f}x fewer weights' * is_pruned}\n"
        f"{format_stored_scores(manifest)}"
    )
