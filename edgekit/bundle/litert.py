"""TFLite files in the stock runtime."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from edgekit.bundle.samples import joined
from edgekit.core.errors import explained
from edgekit.core.quiet import quiet

MOST_THREADS = 4

Array = NDArray[np.float32]


def open_interpreter(file: Path | bytes, threads: int = MOST_THREADS, with_xnnpack: bool = True) -> Any:
    kernels = OpResolverType.AUTO if with_xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    with explained(f"LiteRT cannot load {_title(file)}"), quiet():
        interpreter = Interpreter(
            model_content=file.read_bytes() if isinstance(file, Path) else file,
            num_threads=min(threads, os.cpu_count() or 1),
            experimental_op_resolver_type=kernels,
        )
        interpreter.allocate_tensors()
    return interpreter


class LiteModel:
    """A file's main graph as a function. It gives outputs of any type as float32 values, as the runner does."""

    def __init__(self, file: Path | bytes, with_xnnpack: bool = True) -> None:
        self._title, self._interpreter = _title(file), open_interpreter(file, with_xnnpack=with_xnnpack)
        with explained(f"LiteRT cannot load {self._title}"):
            self.inputs: list[dict[str, Any]] = self._interpreter.get_input_details()
            self.outputs: list[dict[str, Any]] = self._interpreter.get_output_details()

    def __call__(self, *inputs: NDArray[Any]) -> Array:
        return joined(self.each_output(*inputs))

    def each_output(self, *inputs: NDArray[Any]) -> list[Array]:
        return list(map(as_floats, self.typed_outputs(*inputs)))

    def typed_outputs(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        with explained(f"LiteRT cannot run {self._title}"):
            for details, array in zip(self.inputs, inputs, strict=True):
                self._interpreter.set_tensor(details["index"], array)
            self._interpreter.invoke()
            return list(map(self._output, range(len(self.outputs))))

    def _output(self, place: int) -> NDArray[Any]:
        try:
            return np.asarray(self._interpreter.get_tensor(self.outputs[place]["index"]))
        except ValueError:
            # LiteRT does not hand over an empty one, such as the boxes of a detector that found nothing.
            if (details := self._interpreter.get_output_details()[place])["shape"].all():
                raise
            return np.zeros(details["shape"], details["dtype"])


def as_floats(values: NDArray[Any]) -> Array:
    """A quantised value stays the whole number that is stored, and a complex one becomes two."""
    return np.asarray(np.stack([values.real, values.imag], -1) if np.iscomplexobj(values) else values, np.float32)


def _title(file: Path | bytes) -> str:
    return str(file) if isinstance(file, Path) else "a generated model"
