"""PyTorch to a channel-last TFLite model whose tensors carry the names of their modules."""

import copy
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ai_edge_litert.tools import flatbuffer_utils
from torch import Tensor, nn

from edgekit.bundle.litert import open_interpreter
from edgekit.core.errors import EdgekitError
from edgekit.export.editing import GraphEditor
from edgekit.export.endpoints import signature_place
from edgekit.export.failing_module import TRACED_NAME, blaming
from edgekit.export.flattening import fold_flattening_transposes
from edgekit.export.names import layer_name, scope_after
from edgekit.export.pooling import SlicedAveragePool
from edgekit.export.rewrites import Rewrites
from edgekit.export.sums import split_long_sums
from edgekit.models.layout import to_channel_first
from edgekit.models.tensors import tensors_in

_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL", "EMBEDDING_LOOKUP")
_TAG = "EdgekitLayer"
_TAG_NUMBER = re.compile(rf"{_TAG}(\d+)")


class Signature(NamedTuple):
    """`wrap` gives the module to export, which returns a dict. `scope` names the ops that belong to no module."""

    wrap: Callable[[nn.Module], nn.Module]
    inputs: dict[str, Tensor]
    scope: str


class _ChannelLastInput(nn.Module):
    """litert-torch's own wrapper passes on a strided view, which models that flatten with `view` cannot take."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tensors_in(self.model(*map(to_channel_first, inputs)))


def to_tflite(model: nn.Module, *channel_last_inputs: Tensor) -> Any:
    """The model as LiteRT's schema objects."""
    # Imported here because it takes seconds and prints warnings.
    import litert_torch  # noqa: PLC0415

    tagged, names = _tagged_copy(model)
    wrapped, rewrites = _ChannelLastInput(tagged).eval(), Rewrites("tflite")
    with blaming(model, [*map(to_channel_first, channel_last_inputs)]), rewrites.applied_to(wrapped):
        flatbuffer = _named(litert_torch.convert(wrapped, channel_last_inputs), model, names, {})
    _check_ops(flatbuffer)
    rewrites.resizer.set_pixel_centres(flatbuffer)
    _order_as_in_pytorch(flatbuffer)
    split_long_sums(GraphEditor(flatbuffer))
    fold_flattening_transposes(flatbuffer)
    return flatbuffer


def signatures_to_tflite(model: nn.Module, signatures: Mapping[str, Signature]) -> Any:
    import litert_torch  # noqa: PLC0415

    tagged, names = _tagged_copy(model)
    converter = litert_torch
    for key, signature in signatures.items():
        converter = converter.signature(key, signature.wrap(tagged), sample_kwargs=signature.inputs)
    return _named(converter.convert(), model, names, {key: signature.scope for key, signature in signatures.items()})


def _check_ops(flatbuffer: Any) -> None:
    """What the converter cannot express, it may leave in the file as it is, for the runtime to refuse."""
    graph = flatbuffer.subgraphs[0]
    layers = {
        flatbuffer_utils.opcode_to_name(flatbuffer, op.opcodeIndex): graph.tensors[op.outputs[0]].name.decode()
        for op in reversed(graph.operators or ())
    }
    if not (doubtful := [operation for operation in layers if operation.startswith(("STABLEHLO", "CUSTOM"))]):
        return
    try:
        open_interpreter(bytes(flatbuffer_utils.convert_object_to_bytearray(flatbuffer)))
    except EdgekitError as error:
        operation = next((operation for operation in doubtful if operation in str(error)), doubtful[-1])
        raise ValueError(f"the layer {layers[operation]} needs the op {operation}, which LiteRT cannot run") from error


def _order_as_in_pytorch(flatbuffer: Any) -> None:
    """Only the signature's names, args_0 and output_0 and so on, keep the order."""
    graph, signature = flatbuffer.subgraphs[0], flatbuffer.signatureDefs[0]
    graph.inputs, graph.outputs = (
        [entry.tensorIndex for entry in sorted(entries, key=signature_place)]
        for entries in (signature.inputs, signature.outputs)
    )


def _tagged_copy(model: nn.Module) -> tuple[nn.Module, list[str]]:
    """The converter records each module's class but not its whole path, so each gets a class of its own."""
    tagged = copy.deepcopy(model)
    names = []
    for number, (name, module) in enumerate(tagged.named_modules()):
        kind = SlicedAveragePool if type(module) is nn.AdaptiveAvgPool2d else type(module)
        module.__class__ = type(f"{_TAG}{number}", (kind,), {TRACED_NAME: name})
        names.append(name)
        # The converter knows a constant by the address of a passing contiguous copy, and so confuses strided ones.
        for tensor in tensors_in(vars(module)):
            tensor.data = tensor.data.contiguous()
    return tagged, names


def _named(converted: Any, model: nn.Module, names: list[str], scope_of: Mapping[str, str]) -> Any:
    def origins(tensor: Any) -> list[str]:
        # A model that came from a file leaves no tag of its own, so its ops show only the wrapper around it.
        text = (tensor.name or b"").decode().replace(_ChannelLastInput.__name__, f"{_TAG}0/")
        scopes = (_TAG_NUMBER.findall(scope) for scope in text.split(";"))
        return [names[int(numbers[-1])] for numbers in scopes if numbers]

    flatbuffer = flatbuffer_utils.read_model_from_bytearray(bytearray(converted.model_content()))
    for graph in flatbuffer.subgraphs:
        scope = scope_of.get((graph.name or b"").decode(), "")
        found = [origins(tensor) for tensor in graph.tensors]
        for number, tensor in enumerate(graph.tensors):
            if found[number]:
                tensor.name = f"tensor{number}".encode()
        for op in graph.operators or ():
            # The model's output is named after the signature, which leaves the op's constants to go by.
            sources = [*found[op.outputs[0]]] or [
                name for index in op.inputs[1:] if index >= 0 for name in found[index]
            ]
            operation = flatbuffer_utils.opcode_to_name(flatbuffer, op.opcodeIndex)
            if operation not in _WEIGHTED:
                # After its own module, an op lists the convolutions whose transposes were moved past it.
                sources[1:] = [name for name in sources[1:] if not isinstance(model.get_submodule(name), nn.Conv2d)]
            layer = layer_name(model, sources, operation, scope)
            graph.tensors[op.outputs[0]].name, scope = layer.encode(), scope_after(model, sources, layer, scope)
    return flatbuffer
