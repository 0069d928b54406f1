"""From an engine's events to time per layer."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from edgekit.bundle.graph import Graph, Layer, Node
from edgekit.deployment.bench.alignment import align
from edgekit.deployment.bench.gpu import nodes_on_gpu
from edgekit.deployment.devices.process import Event, Placement
from edgekit.deployment.report.schema import LayerTime

LAYOUT_CHANGES = "(layout changes)"
WAITING = "(transfers and waiting)"
OTHER = "(other)"
SEARCH = "(beam search)"
_NOT_A_NODE = {-1: LAYOUT_CHANGES, -2: WAITING}
_OUTSIDE_THE_GRAPH = {"search": SEARCH, "complexity": "(complexity)"}

# Words in the names of XNNPACK's events, and the TFLite ops that give them. Other ops keep their own names.
_FAMILIES = [
    (("Convolution", "Fully Connected"), {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}),
    (("Deconvolution",), {"TRANSPOSE_CONV", "Convolution2DTransposeBias"}),
    (("Batch Matrix",), {"BATCH_MATMUL"}),
    (("Max Pooling",), {"MAX_POOL_2D"}),
    (("Average Pooling",), {"AVERAGE_POOL_2D"}),
    (("Mean", "Sum", "Reduce"), {"MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"}),
    (("Subtract",), {"SUB"}),
    (("Multiply",), {"MUL"}),
    (("Divide",), {"DIV"}),
    (("Clamp",), {"RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1"}),
    (("Sigmoid",), {"LOGISTIC"}),
    (("Pad",), {"PAD", "PADV2"}),
    (("Copy", "Slice"), {"CONCATENATION", "RESHAPE", "SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V"}),
    (("Reshape",), {"RESHAPE", "SQUEEZE", "EXPAND_DIMS"}),
    (("Convert",), {"QUANTIZE", "DEQUANTIZE"}),
    (("Resize",), {"RESIZE_BILINEAR"}),
]


@dataclass(frozen=True)
class Assignment:
    kernel: str
    fused_into: str | None
    reason: str | None  # why edgekit's delegate left the layer
    tiling: str | None = None


def assign_kernels(graph: Graph, placement: Placement) -> dict[str, Assignment]:
    sources = {node: partition["source"] for partition in placement["plan"] for node in partition["nodes"]}
    verdicts = {verdict["node"]: verdict for verdict in placement["verdicts"]}
    on_gpu = nodes_on_gpu(placement)

    def assign(layer: Layer) -> Assignment:
        source, verdict = sources.get(layer.main.index, "litert"), verdicts.get(layer.main.index)
        if verdict is None:
            return Assignment(source, None, None)
        host = graph.nodes[verdict["host"]].layer
        fused_into = None if host == layer.name else host
        is_left_out = "gpu" in placement and layer.main.index not in on_gpu
        reason = "it is outside the one run of layers that the GPU takes" if is_left_out else verdict.get("reason")
        return Assignment(verdict.get("kernel", source), fused_into, reason, verdict.get("tiling"))

    return {layer.name: assign(layer) for layer in graph.layers()}


def layer_times(graph: Graph, placement: Placement, runs: Sequence[Sequence[Event]]) -> list[LayerTime]:
    layers = layers_of_events(graph, placement, runs[-1])
    medians = _medians(layers, runs)
    if not placement["plan"]:
        return [LayerTime(name=name, kernel="mnn", median_ms=time) for name, time in medians.items()]
    sparse = {layer for layer, event in zip(layers, runs[-1], strict=True) if "SPMM" in event["name"]}
    assigned = [
        LayerTime(
            name=name,
            median_ms=medians.pop(name, 0),
            **asdict(replace(use, kernel="xnnpack/spmm") if name in sparse else use),
        )
        for name, use in assign_kernels(graph, placement).items()
    ]
    return assigned + [LayerTime(name=name, kernel="", median_ms=time) for name, time in medians.items()]


def layers_of_events(graph: Graph, placement: Placement, events: Sequence[Event]) -> list[str]:
    def share_of(source: str) -> tuple[list[str], list[Node]]:
        numbers = [number for part in placement["plan"] if part["source"] == source for number in part["nodes"]]
        names = [event["name"] for event in events if event["source"] == source]
        nodes = [graph.nodes[number] for number in numbers if number in graph.nodes]
        return names, [node for node in nodes if not node.unpacks]

    matched = {
        "xnnpack": iter(match_xnnpack_events(*share_of("xnnpack"))),
        "gpu": iter(match_gpu_events(*share_of("gpu"))),
    }
    ordered = [layer.name for layer in graph.layers()]
    known = set(ordered)

    def layer_of(event: Event) -> str:
        if event["source"] in matched:
            return next(matched[event["source"]])
        if event["source"] in _OUTSIDE_THE_GRAPH:
            return _OUTSIDE_THE_GRAPH[event["source"]]
        if event["source"] == "mnn":
            # MNN's ops carry the ONNX names, `layer#number`, but for the last, which is named after the output.
            name = ordered[-1] if event["name"].startswith("output") else event["name"].rpartition("#")[0]
            # A captioner's `keys` come straight from the layer of that name.
            return name if name in known else "decoder.keys" if event["name"].startswith("keys") else OTHER
        return _NOT_A_NODE.get(event["index"]) or graph.nodes[event["index"]].layer

    return [layer_of(event) for event in events]


def match_xnnpack_events(events: Sequence[str], nodes: Sequence[Node]) -> list[str]:
    """The layer of each event.

    XNNPACK reports its own ops, in order but not one for one: it folds a PAD away, and may split an
    ADD in two. So the two sequences are aligned, and an event left over goes with the one before it.
    """
    kinds = {(node.operation, bool(node.weights)): node for node in nodes}
    by_kind = {event: {kind: _fits(event, node) for kind, node in kinds.items()} for event in set(events)}
    fits = {
        event: np.array([scores[node.operation, bool(node.weights)] for node in nodes], np.int32)
        for event, scores in by_kind.items()
    }
    is_weighted = {event: any(score > 1 for score in scores.values()) for event, scores in by_kind.items()}
    anchors = np.flatnonzero([is_weighted[event] for event in events]), np.flatnonzero([n.weights for n in nodes])
    layers: list[str] = []
    for match in align([fits[event] for event in events], *anchors):
        layers.append(nodes[match].layer if match is not None else layers[-1] if layers else OTHER)
    return layers


def match_gpu_events(events: Sequence[str], nodes: Sequence[Node]) -> list[str]:
    """LiteRT names a GPU kernel by its kind, and not by its node. One in doubt keeps that name."""
    weighted = [node.layer for node in nodes if node.weights]
    places = [place for place, event in enumerate(events) if re.search(r"conv(?!ert)|fully_?connected", event.lower())]
    layers = dict(zip(places, weighted, strict=True)) if len(places) == len(weighted) else {}
    return [layers.get(place, f"({event})") for place, event in enumerate(events)]


def _fits(event: str, node: Node) -> int:
    """Layers with weights count most, since they take the time and are never folded away."""
    same_name = event.partition(" (")[0].replace(" ", "").upper() == node.operation.replace("_", "")
    fits = same_name or any(
        node.operation in operations and any(word in event for word in words) for words, operations in _FAMILIES
    )
    return fits * (10 if node.weights else 1)


def _medians(layers: Sequence[str], runs: Sequence[Sequence[Event]]) -> dict[str, float]:
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(runs)))
    for position, layer in enumerate(layers):
        totals[layer] += [run[position]["ms"] for run in runs]
    return {layer: float(np.median(times)) for layer, times in totals.items()}
