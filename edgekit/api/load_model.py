from pathlib import Path

from torch import nn

from edgekit.core.errors import SMALLER_INPUT, enough_memory
from edgekit.core.settings import CompressSettings, optional_path, validated
from edgekit.export.sources import load_source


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
    A float TFLite file's module is checked against LiteRT, and takes its images channel-first.
    """
    size = validated(CompressSettings, {"input_size": input_size}).size
    return load_source(str(model), optional_path(weights, "weights"), trust_pickle, size, keep_layout=True).module
