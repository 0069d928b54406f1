"""A Puppet-CNN's measured levels, in the forms that the terminal and the page share."""

from edgekit.deployment.report.schema import Report

HEADERS = ["level", "depth", "run", "complexity", "generation", "backbone", "total ms", "peak MB", "file MB"]
TOO_NARROW = "It takes a larger --width to save storage, and none saves time or memory."
NOTE = (
    "A level's first image waits for its kernels to be generated and loaded; later ones find them cached. Those"
    " are medians in a running process. The conventional CNN has the same shape and stores its kernels; its first run"
    " is one cold start, with loading them."
)


def levels_table(report: Report) -> list[list[str]]:
    rows = []
    for level in report.levels:
        stored = level.conventional
        ours = [f"{size / 1e6:.2f}" for size in (level.peak_memory_bytes, report.bundle.model_bytes)]
        theirs = [f"{size / 1e6:.2f}" for size in (stored.peak_memory_bytes, stored.file_bytes)]
        first, cached = (
            [f"{ms:.3f}" for ms in (times.complexity_ms, times.generation_ms, times.backbone_ms, times.total_ms)]
            for times in (level.first, level.cached)
        )
        rows += [
            [str(level.id), str(level.depth), "first", *first, *ours],
            ["", "", "cached", *cached, "", ""],
            ["", "", "conventional, first", "", "", "", f"{stored.load_ms + stored.first_inference_ms:.3f}", *theirs],
            ["", "", "conventional", "", "", *[f"{stored.median_ms:.3f}"] * 2, "", ""],
        ]
    return rows


def storage_text(report: Report) -> str:
    ours, dense = report.bundle.model_bytes / 1e6, report.bundle.dense_bytes / 1e6
    sizes = f"its file has {ours:.2f} MB, and the conventional CNN's {dense:.2f} MB."
    if ours < dense:
        return f"Puppet-CNN saves storage, and not time or memory: {sizes}"
    return f"This Puppet-CNN saves nothing: {sizes} {TOO_NARROW}"
