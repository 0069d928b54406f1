import ctypes
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.environment import Environment
from ai_edge_litert.options import Options

from edgekit.core.errors import EdgekitError, explained
from edgekit.runtime import APP_WIDE_ON, built

_ErrorCallback = ctypes.CFUNCTYPE(None, ctypes.c_char_p)
# LiteRT's Python environment takes no handle, so the options pass through the library's one default.
_TURN = threading.Lock()


def compiled_model(
    model: str | Path, *, threads: int = 1, precision: str = "fp32", tuning: str | Path | None = None, **options: str
) -> Any:
    """LiteRT 2's `CompiledModel` of a TFLite file, running on edgekit's kernels and on XNNPACK for the rest.

    It has an environment of its own, so other models keep Google's GPU accelerator. `options` are the delegate's.
    """
    given = {"threads": threads, "precision": precision, **({} if tuning is None else {"tuning": tuning}), **options}
    with _TURN, _default_accelerator(given) as accelerator, explained(f"LiteRT cannot compile {model}"):
        on_cpu = Options()
        on_cpu.cpu_options.num_threads = threads
        environment = Environment.create(runtime_path=str(built("host")))
        try:
            compiled = CompiledModel.from_file(os.fspath(model), environment=environment, options=on_cpu)
        except RuntimeError as error:
            # LiteRT passes on only a status.
            if b"has ABI" in (problem := _library().edgekit_accelerator_problem(accelerator) or b""):
                raise EdgekitError(problem.decode()) from error
            raise
        if problem := _library().edgekit_accelerator_problem(accelerator):
            raise EdgekitError(problem.decode())
        return compiled


@contextmanager
def _default_accelerator(options: Mapping[str, object]) -> Iterator[ctypes.c_void_p]:
    library, errors = _library(), list[bytes]()
    keys, values = (
        (ctypes.c_char_p * len(options))(*(os.fsencode(str(word)) for word in words))
        for words in (options, options.values())
    )
    address = library.edgekit_accelerator_create(
        keys, values, ctypes.c_size_t(len(options)), _ErrorCallback(errors.append)
    )
    if not address:
        raise EdgekitError(errors[0].decode(errors="replace"))
    accelerator = ctypes.c_void_p(address)
    try:
        library.edgekit_accelerator_make_default(accelerator)
        yield accelerator
    finally:
        library.edgekit_accelerator_destroy(accelerator)


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(built("host") / APP_WIDE_ON[sys.platform]))
    library.edgekit_accelerator_create.restype = ctypes.c_void_p
    library.edgekit_accelerator_problem.restype = ctypes.c_char_p
    return library
