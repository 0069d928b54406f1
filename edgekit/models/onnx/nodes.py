"""A graph as edgekit runs it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Node:
    """An input that is left out has an empty name.

    A node that computes only with shapes and constants keeps its `source`, which ONNX's own reference runs in
    NumPy. Exporters see no such arithmetic, and it follows the batch size.
    `layer` names the module that does the node's work.
    """

    op: str
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any] = field(default_factory=dict)
    source: bytes = b""
    layer: str = ""
    branches: tuple["Graph", ...] = ()
    # Where the file fixes the batch size in this node's target shape: which input, which entry, and its value there.
    batch_entry: tuple[int, int, int] | None = None

    def __str__(self) -> str:
        return f"op {self.op}, in {self.name or self.outputs[0]},"

    def reads(self) -> list[str]:
        inner = (name for graph in self.branches for name in graph.reads())
        return [name for name in (*self.inputs, *inner) if name]


@dataclass
class Graph:
    nodes: list[Node]
    outputs: list[str]

    def reads(self) -> list[str]:
        return [*(name for node in self.nodes for name in node.reads()), *self.outputs]

    def all_nodes(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for branch in node.branches:
                yield from branch.all_nodes()
