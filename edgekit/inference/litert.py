"""A TFLite file with one input and one output, as a function."""

import os
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from edgekit.errors import explained
from edgekit.quiet import quiet

MOST_THREADS = 4


class LiteModel:
    def __init__(self, path: Path) -> None:
        threads = min(MOST_THREADS, os.cpu_count() or 1)
        with explained(f"LiteRT cannot load {path}"), quiet():
            self._interpreter = Interpreter(model_content=path.read_bytes(), num_threads=threads)
            self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._output = self._interpreter.get_output_details()[0]["index"]

    def __call__(self, batch: NDArray[np.float32]) -> NDArray[np.float32]:
        self._interpreter.set_tensor(self._input, batch)
        self._interpreter.invoke()
        return np.asarray(self._interpreter.get_tensor(self._output), np.float32)
