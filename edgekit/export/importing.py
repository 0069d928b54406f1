"""Reads a user's TFLite file in a process of its own, since LiteRT crashes on many a damaged one."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from edgekit.bundle.manifest import Manifest
from edgekit.core.errors import EdgekitError, explained
from edgekit.core.quiet import VERBOSE, quiet
from edgekit.core.scratch import scratch_folder
from edgekit.export.foreign import Conversion, write_tflite_files

_REFUSED = 3
# Far more than a model for a phone takes, so that only an endless loop meets it.
_SECONDS, _BYTES_PER_SECOND = 300, 1_000_000


def import_tflite(folder: Path, source: Path, conversion: Conversion) -> Manifest:
    """`write_tflite_files`, safely."""
    if not source.is_file():
        raise EdgekitError(f"the model file {source} {'is not a file' if source.exists() else 'does not exist'}")
    with scratch_folder() as scratch:
        reply = scratch / "reply"
        request = json.dumps([str(folder), str(source), conversion, str(reply), VERBOSE.is_set()])
        output = sys.__stderr__ if VERBOSE.is_set() else subprocess.DEVNULL
        command = [sys.executable, "-P", "-m", __name__, request]
        limit = _SECONDS + source.stat().st_size // _BYTES_PER_SECOND
        try:
            status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, timeout=limit)
        except subprocess.TimeoutExpired:
            raise EdgekitError(
                f"{conversion.title} had not finished after {limit} s: it may be damaged, or loop on random input"
            ) from None
        if status == 0:
            return Manifest.model_validate_json(reply.read_bytes())
        if status == _REFUSED:
            raise EdgekitError(json.loads(reply.read_bytes()))
    if os.name == "posix" and status == -signal.SIGKILL:
        raise EdgekitError(f"reading {conversion.title} was killed: it may need more memory than there is")
    if status < 0:
        raise EdgekitError(f"LiteRT crashes on {conversion.title} ({signal.strsignal(-status)}): it may be damaged")
    raise EdgekitError(f"cannot read {conversion.title}; -v shows why")


def _serve(request: str) -> int:
    folder, source, fields, reply, is_verbose = json.loads(request)
    conversion = Conversion(*fields)
    if is_verbose:
        VERBOSE.set()
    try:
        with explained(f"cannot convert {conversion.title}"), quiet():
            manifest = write_tflite_files(Path(folder), Path(source), conversion)
            Path(reply).write_text(manifest.model_dump_json(), encoding="utf-8")
    except EdgekitError as error:
        message = str(error) if conversion.title in str(error) else f"cannot convert {conversion.title}: {error}"
        Path(reply).write_text(json.dumps(message), encoding="utf-8")
        return _REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(_serve(sys.argv[1]))
