"""TFLite files in the stock runtime."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from edgekit.bundle.samples import joined
from edgekit.errors import explained
from edgekit.quiet import quiet

MOST_THREADS = 4

Array = NDArray[np.float32]


def open_interpreter(file: Path | bytes, threads: int = MOST_THREADS) -> Any:
    with explained(f"LiteRT cannot load {file if isinstance(file, Path) else 'a generated model'}"), quiet():
        content = file.read_bytes() if isinstance(file, Path) else file
        interpreter = Interpreter(model_content=content, num_threads=min(threads, os.cpu_count() or 1))
        interpreter.allocate_tensors()
    return interpreter


class LiteModel:
    """A file's main graph as a function."""

    def __init__(self, file: Path | bytes) -> None:
        self._interpreter = open_interpreter(file)
        self.inputs: list[dict[str, Any]] = self._interpreter.get_input_details()
        self.outputs: list[dict[str, Any]] = self._interpreter.get_output_details()

    def __call__(self, *inputs: NDArray[Any]) -> Array:
        return joined(self.each_output(*inputs))

    def each_output(self, *inputs: NDArray[Any]) -> list[Array]:
        for details, array in zip(self.inputs, inputs, strict=True):
            self._interpreter.set_tensor(details["index"], array)
        self._interpreter.invoke()
        return [np.asarray(self._interpreter.get_tensor(details["index"]), np.float32) for details in self.outputs]
