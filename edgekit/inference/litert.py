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


def open_interpreter(path: Path, threads: int = MOST_THREADS) -> Any:
    with explained(f"LiteRT cannot load {path}"), quiet():
        interpreter = Interpreter(model_content=path.read_bytes(), num_threads=min(threads, os.cpu_count() or 1))
        interpreter.allocate_tensors()
    return interpreter


class LiteModel:
    """A file with one input and one output, as a function."""

    def __init__(self, path: Path) -> None:
        self._interpreter = open_interpreter(path)
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._output = self._interpreter.get_output_details()[0]["index"]

    def __call__(self, batch: NDArray[np.float32]) -> NDArray[np.float32]:
        self._interpreter.set_tensor(self._input, batch)
        self._interpreter.invoke()
        return np.asarray(self._interpreter.get_tensor(self._output), np.float32)
