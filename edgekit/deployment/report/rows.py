"""One row per layer, with the engines side by side."""

from dataclasses import dataclass

from edgekit.deployment.report.schema import LayerTime, Report


@dataclass(frozen=True)
class LayerRow:
    name: str
    sparsity: float | None
    kernel: str  # edgekit's
    reason: str | None
    calls: int
    times: list[float]  # in the order of the report's engines, and zero where one has no such layer

    @property
    def title(self) -> str:
        return self.name if self.calls == 1 else f"{self.name} (x{self.calls})"


def layer_rows(report: Report) -> list[LayerRow]:
    engines = [{layer.name: layer for layer in engine.layers} for engine in report.engines]
    sparsity = {layer.name: layer.sparsity for layer in report.layers}
    rows = []
    for name in dict.fromkeys([*sparsity, *(name for layers in engines for name in layers)]):
        found = [layers.get(name, LayerTime(name=name, kernel="", median_ms=0)) for layers in engines]
        kernel = "(fused)" if found[0].fused_into else found[0].kernel
        calls, times = max(layer.calls for layer in found), [layer.median_ms for layer in found]
        rows.append(LayerRow(name, sparsity.get(name), kernel, found[0].reason, calls, times))
    return rows
