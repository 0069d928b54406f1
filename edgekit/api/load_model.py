from pathlib import Path

from torch import nn

from edgekit.core.errors import SMALLER_INPUT, enough_memory
from edgekit.core.settings import CompressSettings, optional_path, validated
from edgekit.models import loading


@enough_memory(SMALLER_INPUT)
def load_model(
    model: str | Path,
    *,
    weights: str | Path | None = None,
    trust_pickle: bool = False,
    input_size: int | tuple[int, int] | None = None,
) -> nn.Module:
    """Any model that `compress` takes, as a module in evaluation mode that you can train or give to `prune`.

    An ONNX file's module takes the file's inputs as they are, in order or by name, at any batch size.
    It is checked against ONNX Runtime, at `input_size` if the file leaves sides open.
    """
    size = validated(CompressSettings, {"input_size": input_size}).size
    return loading.load_model(
        str(model), optional_path(weights, "weights"), trust_pickle, size, keep_layout=True
    ).module
