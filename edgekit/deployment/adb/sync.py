"""Makes a folder on a phone hold given files, sending only those that differ."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from edgekit.bundle.folder import sha256
from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.deployment.adb.shell import Shell

HOME = "/data/local/tmp/edgekit"
_INCOMING = f"{HOME}/incoming"
# For logs and records.
_SPARE_BYTES = 2 << 20


def sync_files(shell: Shell, folder: str, files: Mapping[str, Path]) -> None:
    """A file appears under its name only once its checksum is right."""
    plain, serial = Shell(shell.connection), shell.connection.serial
    plain.script(f"rm -f {_INCOMING} && mkdir -p {HOME}")
    shell.run("mkdir", "-p", folder)
    wanted = {name: sha256(path) for name, path in files.items()}
    present = checksums(shell, [f"{folder}/{name}" for name in files])
    changed = {name: path for name, path in files.items() if present.get(f"{folder}/{name}") != wanted[name]}
    sizes = [path.stat().st_size for path in changed.values()]
    if changed:
        # An app's files pass through the shell's folder, one at a time.
        _check_room(plain, sum(sizes) + (max(sizes) if shell.package else 0))

    for (name, path), size in zip(changed.items(), sizes, strict=True):
        say(f"{serial}: sending {name} ({size / 1e6:.1f} MB)")
        shell.connection.push(path, _INCOMING)
        arrived = _INCOMING
        if shell.package:
            arrived = f"{folder}/incoming"
            plain.script(f"cat {_INCOMING} | {shell.wrapped(f'cat > {shlex.quote(arrived)}')} && rm {_INCOMING}")
        if checksums(shell, [arrived]).get(arrived) != wanted[name]:
            raise EdgekitError(f"{name} arrived damaged on {serial}: check the cable, and run the command again")
        # Newer Androids refuse to load code that is writable.
        shell.script(f"chmod 555 {shlex.quote(arrived)} && {shlex.join(['mv', '-f', arrived, f'{folder}/{name}'])}")


def checksums(shell: Shell, paths: list[str]) -> dict[str, str]:
    """SHA-256 by path, for the files that exist."""
    listing = shell.script(f"{shlex.join(['sha256sum', *paths])} 2>/dev/null; true")
    return {path.strip(): digest for digest, _, path in (line.partition(" ") for line in listing.splitlines())}


def _check_room(shell: Shell, needed: int) -> None:
    blocks, block_size = shell.run("stat", "-f", "-c", "%a %S", HOME).split()[-2:]
    free = int(blocks) * int(block_size)
    if free < needed + _SPARE_BYTES:
        raise EdgekitError(
            f"{shell.connection.serial}'s storage is too full: {(needed + _SPARE_BYTES) / 1e6:.0f} MB are needed and"
            f" {free / 1e6:.0f} MB are free. Free some, or run 'edgekit deploy --clean' to remove edgekit's own files"
        )
