"""The TOML files that users write."""

import difflib
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from edgekit.core.errors import EdgekitError, explained

LARGEST_TOML_MB = 1
# For characters that often are why a file is no TOML.
_HINTS = {
    "\\": "a path with backslashes needs 'single quotes'",
    "\N{NO-BREAK SPACE}": "the file has no-break spaces, as text copied from a web page may; type plain ones",
    "\N{RIGHT DOUBLE QUOTATION MARK}": "the file has curly quotes; type straight ones",
    "```": "remove the lines of backticks",
}


def read_toml(path: Path, keys: Collection[str]) -> dict[str, Any]:
    """A hyphen in a key stands for an underscore."""
    with explained(f"cannot read {path} as TOML in UTF-8"):
        if path.stat().st_size > LARGEST_TOML_MB << 20:
            raise ValueError(f"it is larger than {LARGEST_TOML_MB} MB")
        text = path.read_text(encoding="utf-8-sig")
        try:
            written = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            hints = (hint for character, hint in _HINTS.items() if character in text)
            raise ValueError("; ".join([str(error), *hints])) from error
    values: dict[str, Any] = {}
    for key, value in written.items():
        if (name := key.replace("-", "_")) not in keys:
            close = difflib.get_close_matches(name.lower(), keys, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(keys)}"
            raise EdgekitError(f"{path} has an unknown key {key!r}; {hint}")
        if name in values:
            raise EdgekitError(f"{path} has {name} twice")
        if isinstance(value, str) and set(value) & set("\b\t\n\f\r"):
            raise EdgekitError(f"in {path}, {key} is {value!r}; a path with backslashes needs 'single quotes'")
        values[name] = value
    return values
