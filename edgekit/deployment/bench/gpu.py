"""How much of a model an engine ran on its GPU."""

from edgekit.bundle.graph import Graph
from edgekit.deployment.devices.process import Placement
from edgekit.deployment.report.schema import GpuRecord, Op


def nodes_on_gpu(placement: Placement) -> set[int]:
    stock = {node for part in placement["plan"] if part["source"] == "gpu" for node in part["nodes"]}
    return stock | {
        verdict["node"] for verdict in placement["verdicts"] if verdict.get("kernel", "").endswith("/opencl")
    }


def gpu_record(graph: Graph, placement: Placement) -> GpuRecord | None:
    if "gpu" not in placement:
        return None
    on_gpu = nodes_on_gpu(placement)
    work = {index: node.weights * node.uses_per_weight for index, node in graph.nodes.items()}
    left = [node for node in graph.nodes.values() if node.index not in on_gpu and not node.unpacks]
    return GpuRecord(
        **placement["gpu"],
        share=1 - sum(work[node.index] for node in left) / max(1, sum(work.values())),
        cpu_ops=[Op(layer=node.layer, op=node.operation) for node in left],
    )
