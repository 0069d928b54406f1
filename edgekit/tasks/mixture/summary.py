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
        [printable(point.id), str(point.exit), str(len(point.blocks)), *figures(point)] for point in manifest.points
    ]
    held, compressed = "one point", manifest.points[0].id
    if mixture := manifest.mixture:
        if (early_exit := mixture.early_exit).is_offered:
            rows.append([f"early exit at {early_exit.threshold:g}", "", "", *figures(early_exit)])
        held, compressed = "every point and stage", mixture.default_point
    headers = ["point", "exit", "blocks", "MFLOPs", "validation", title_of(manifest.points[0].metrics)]
    return (
        f"{table(headers, rows, numbers=range(1, 6))}\n"
        f"{MODEL_TFLITE}: {megabytes:.2f} MB with {held}; the whole mixture alone has {dense_megabytes:.2f} MB\n"
        f"dense is the whole mixture, and compressed is {printable(compressed)}\n"
        f"{format_stored_scores(manifest)}"
    )
