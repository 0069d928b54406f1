"""One naming of layers for every format, so that a report can put engines side by side."""

from collections.abc import Sequence

from torch import fx, nn

_FUSED_AWAY = (nn.ReLU, nn.ReLU6, nn.Hardtanh, nn.BatchNorm1d, nn.BatchNorm2d, nn.Identity, nn.Dropout)


def layer_name(model: nn.Module, origins: Sequence[str], operation: str, scope: str = "") -> str:
    """Names an op after the module that it came from, out of the `origins` that were fused into it.

    An op in a container's own `forward` has no module, so it is named like one: `layer1.0.add`.
    One in no module at all goes under `scope`.
    """
    modules = {name: model.get_submodule(name) for name in origins}
    ranked = sorted(
        modules,
        key=lambda name: (
            not isinstance(modules[name], nn.Conv2d | nn.Linear | nn.Embedding),
            isinstance(modules[name], _FUSED_AWAY),
        ),
    )
    name = ranked[0] if ranked else ""
    if name and (isinstance(modules[name], nn.Conv2d | nn.Linear) or not any(True for _ in modules[name].children())):
        return name
    return f"{name or scope}.{operation.lower()}".removeprefix(".")


def scope_after(model: nn.Module, origins: Sequence[str], layer: str, scope: str) -> str:
    """A model that came from a file has no blocks, so an op in no module goes under the latest layer in one."""
    return layer if is_from_file(model) and layer in origins else scope


def is_from_file(model: nn.Module) -> bool:
    return isinstance(model, fx.GraphModule) or hasattr(model, "input_names")
