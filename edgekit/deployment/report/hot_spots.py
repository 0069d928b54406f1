"""The layers that cost most, and what would help each."""

import re
from typing import NamedTuple

from edgekit.deployment.report.schema import EngineRecord, LayerRecord, LayerTime, Report

MOST_SHOWN = 3
# A layer with fewer zeros than this counts as dense.
LEAST_SPARSITY = 0.3
_OPTIONS = re.compile(r" \(--[^)]*\)")


class HotSpot(NamedTuple):
    layer: str
    share: float
    advice: str


def hot_spots(report: Report, engine: EngineRecord) -> list[HotSpot]:
    layers = {layer.name: layer for layer in report.layers}
    slowest = sorted((time for time in engine.layers if time.median_ms), key=lambda time: -time.median_ms * time.calls)
    # These kinds of model take few of compress's options.
    has_options = not (report.points or report.levels or engine.caption)
    spots = [
        HotSpot(
            time.name, time.median_ms * time.calls / engine.layers_sum_ms, _advice(time, layers.get(time.name), engine)
        )
        for time in slowest[:MOST_SHOWN]
        if engine.layers_sum_ms
    ]
    return spots if has_options else [spot._replace(advice=_OPTIONS.sub("", spot.advice)) for spot in spots]


def _advice(time: LayerTime, layer: LayerRecord | None, engine: EngineRecord) -> str:
    if layer is None:
        return "This is work between the layers, most of which shrinks with a smaller input (--input-scale)."
    if time.reason:
        return f"edgekit's kernels leave it to LiteRT: {time.reason}."
    if layer.sparsity is None or layer.op == "DEPTHWISE_CONV_2D":
        return "Zeros cannot speed it up, but fewer channels (--channels) or a smaller input (--input-scale) would."
    if layer.sparsity < LEAST_SPARSITY:
        return "It is dense. More pruning (--speed-up, --channels) or a smaller input (--input-scale) would help."
    if time.calls > 1:
        return f"It has {layer.sparsity:.0%} zeros already. It runs for every word, so a narrower beam would help."
    if engine.precision != "int8":
        return f"It has {layer.sparsity:.0%} zeros already, so int8 (--int8) is the next step."
    return "It is sparse and in int8 already. 'edgekit tune' may find it a faster tile on this device."
