"""TFLite files in the stock runtime."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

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
    """A file with one input and one output, as a function."""

    def __init__(self, file: Path | bytes) -> None:
        self._interpreter = open_interpreter(file)
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._output = self._interpreter.get_output_details()[0]["index"]

    def __call__(self, batch: Array) -> Array:
        self._interpreter.set_tensor(self._input, batch)
        self._interpreter.invoke()
        return np.asarray(self._interpreter.get_tensor(self._output), np.float32)
