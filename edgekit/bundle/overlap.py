"""Keeps a command from replacing the bundle that it reads."""

from collections.abc import Mapping
from pathlib import Path

from edgekit.bundle.folder import MANIFEST, Bundle, check_destination, open_bundle
from edgekit.core.errors import EdgekitError


def check_sources_outside(destination: Path, sources: Mapping[str, str | Path | None]) -> None:
    """`sources` has each path under the words for it, such as "--weights". The user's own files there are safe."""
    if not (destination / MANIFEST).exists():
        return
    own = [path for name in open_bundle(destination).manifest.files if (path := destination / name).exists()]
    for title, source in sources.items():
        path = Path(source or "").expanduser()
        if path.is_file() and any(map(path.samefile, own)):
            raise EdgekitError(
                f"{title} {source} is in {destination}, which the new bundle would replace; name another folder"
            )


def check_not_the_source(destination: Path, source: Bundle, title: str) -> None:
    """For a bundle that is cut out of another."""
    if destination.exists() and destination.samefile(source.folder):
        raise EdgekitError(f"that would replace the whole {title} in {source.folder}; name another folder")
    check_destination(destination)
