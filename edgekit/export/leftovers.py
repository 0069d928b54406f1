"""Removes what an edit of a TFLite model has left with no reader."""

from typing import Any


def drop_unused_buffers(model: Any) -> None:
    used = {tensor.buffer for graph in model.subgraphs for tensor in graph.tensors}
    used |= {entry.buffer for entry in model.metadata or ()}
    for number, buffer in enumerate(model.buffers):
        if number not in used:
            buffer.data = None


def drop_unused_tensors(model: Any) -> None:
    """The quantiser reads every tensor, and fails on one that no op writes."""
    for graph_number, graph in enumerate(model.subgraphs):
        lists = [(owner, side) for owner in (graph, *(graph.operators or ())) for side in ("inputs", "outputs")]
        lists += [(op, "intermediates") for op in graph.operators or ()]
        lists = [(owner, side) for owner, side in lists if getattr(owner, side) is not None]
        used = sorted({int(tensor) for owner, side in lists for tensor in getattr(owner, side)} - {-1})
        numbers = {old: new for new, old in enumerate(used)} | {-1: -1}
        graph.tensors = [graph.tensors[old] for old in used]
        for owner, side in lists:
            setattr(owner, side, [numbers[old] for old in getattr(owner, side)])
        for signature in model.signatureDefs or ():
            if signature.subgraphIndex == graph_number:
                for entry in (*signature.inputs, *signature.outputs):
                    entry.tensorIndex = numbers[entry.tensorIndex]
