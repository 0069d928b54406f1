"""Layer names out of the tensor names in a TFLite file.

edgekit gives every op of a layer that layer's name. TensorFlow's converter gives each op a list of paths with
semicolons between them: those of the ops that it fused, and of any other whose constants it shares.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

# TensorFlow's names for the ops that have weights. The converter adds a digit where two tensors would share a name.
_TENSORFLOW_OPS = {
    "CONV_2D": r"Conv2D|convolution",
    "DEPTHWISE_CONV_2D": r"depthwise",
    "TRANSPOSE_CONV": r"conv2d_transpose|conv_transpose",
    "FULLY_CONNECTED": r"MatMul",
}


def layer_names(ops: Sequence[tuple[str, str]], subgraph: int = 0) -> list[str]:
    """`ops` has each one's operation and the name of its output. Ops whose outputs have one name make one layer."""
    paths = [_own_path(operation, name) for operation, name in ops]
    levels = zip(*(path[:-1] for path in paths if len(path) > 1), strict=False)
    shared = len(list(takewhile(lambda steps: len(set(steps)) == 1, levels)))
    names: dict[str | int, str] = {}
    uses = Counter[str]()
    for place, ((operation, name), path) in enumerate(zip(ops, paths, strict=True)):
        if (name or place) not in names:
            short = "/".join(path[shared:] if len(path) > 1 else path) or operation.lower() + f".{subgraph}" * bool(
                subgraph
            )
            uses[short] += 1
            names[name or place] = short if name and uses[short] == 1 else f"{short}#{uses[short]}"
    return [names[name or place] for place, (_, name) in enumerate(ops)]


def _own_path(operation: str, name: str) -> list[str]:
    """Without its last step where that only repeats the op."""
    paths = [path.split("/") for path in name.split(";")]
    kind = _TENSORFLOW_OPS.get(operation)
    own = [path for path in paths if kind and re.fullmatch(rf"({kind})\d*", path[-1])]
    path = own[-1] if own else paths[0]
    return path[:-1] if len(path) > 2 or (own and len(path) > 1) else path
