"""Functions that a user names as FILE.py:FUNCTION."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from edgekit.core.errors import EdgekitError, explained

UserFunction = str | Callable[..., Any]


def user_function(given: UserFunction, title: str) -> Callable[..., Any]:
    if not isinstance(given, str):
        return given
    file, _, name = given.rpartition(":")
    if not file.endswith(".py"):
        raise EdgekitError(f"the {title} function is {given!r}; expected FILE.py:FUNCTION")
    return import_function(Path(file).expanduser(), name)


def import_function(path: Path, name: str) -> Callable[..., Any]:
    if not path.is_file():
        raise EdgekitError(f"the file {path} does not exist")
    # As when Python runs a script, it may import the files beside it.
    sys.path.insert(0, str(path.resolve().parent))
    spec = importlib.util.spec_from_file_location("edgekit_user_model", path)
    assert spec and spec.loader
    sys.modules[spec.name] = script = importlib.util.module_from_spec(spec)
    with explained(f"cannot import {path}"):
        spec.loader.exec_module(script)
    factory: Callable[..., Any] | None = getattr(script, name, None)
    if not callable(factory):
        raise EdgekitError(f"{path} has no function or class {name!r}")
    return factory
