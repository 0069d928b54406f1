"""The scores that a manifest can hold, and how a loss in each is counted."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from edgekit.bundle import folder as files

# The keys of a manifest's metrics.
SCORED_FILES = {
    "dense": files.DENSE_TFLITE,
    "compressed": files.MODEL_TFLITE,
    "dense_int8": files.DENSE_INT8,
    "compressed_int8": files.MODEL_INT8,
}


class Metric(NamedTuple):
    """`unit` is that of a loss, and `usual_loss` what most users accept. `exact` is the dense model's own score."""

    name: str
    title: str
    unit: str
    form: str = "{:.1%}"
    usual_loss: float = 2
    exact: float | None = None
    # A user's own may be an error too, so any change from the dense model's counts as a loss.
    has_direction: bool = True

    @property
    def is_share(self) -> bool:
        return "%" in self.form

    def text(self, value: float | None) -> str:
        return "" if value is None else "exact" if math.isinf(value) else self.form.format(value)

    def loss(self, before: float, after: float) -> float:
        if before == after:
            return 0
        if self.name == "snr_db":
            before, after = (-(10 ** (-value / 20)) for value in (before, after))
        # Rounded, as one image in a hundred must count as exactly a point.
        loss = round((before - after) * (1 if self.name == "psnr" else 100), 4)
        return loss if self.has_direction else abs(loss)

    def loss_text(self, loss: float) -> str:
        return f"{loss:.{1 if loss >= 1 else 2}f} {self.unit}"


# The most telling comes first.
METRICS = {
    metric.name: metric
    for metric in (
        Metric("score", "score", "hundredths of the score", "{:.4g}"),
        Metric("metric", "metric", "hundredths of the metric", "{:.4g}", has_direction=False),
        Metric("top1", "top-1", "points"),
        Metric("map", "mAP", "points of mAP"),
        Metric("miou", "mean IoU", "points of mean IoU"),
        Metric("psnr", "PSNR", "dB", "{:.2f} dB", usual_loss=0.3),
        Metric("cider", "CIDEr", "hundredths of CIDEr", "{:.3f}"),
        Metric("agreement", "agreement", "points of agreement", usual_loss=5, exact=1),
        Metric("snr_db", "SNR", "percent of the output", "{:.1f} dB", usual_loss=5, exact=math.inf),
    )
}


def main_metric(metrics: Mapping[str, Mapping[str, float]]) -> Metric | None:
    return next((metric for name, metric in METRICS.items() if name in metrics.get("compressed", {})), None)
