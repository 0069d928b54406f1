"""Keeps a command from replacing the bundle that it reads."""

from collections.abc import Mapping
from pathlib import Path

from edgekit.errors import EdgekitError


def check_sources_outside(destination: Path, sources: Mapping[str, str | Path | None]) -> None:
    """`sources` has each path under the words for it, such as "--weights". A model may be FILE.py:FACTORY."""
    if not destination.is_dir():
        return
    for title, source in sources.items():
        if source is None:
            continue
        file, is_factory, _ = str(source).rpartition(".py:")
        path = Path(f"{file}.py" if is_factory and not Path(source).exists() else source).expanduser()
        if path.exists() and any(folder.samefile(destination) for folder in _folders_around(path)):
            raise EdgekitError(
                f"{title} {source} is in {destination}, which the new bundle would replace; name another folder"
            )


def _folders_around(path: Path) -> list[Path]:
    """Both where it leads and, if it is a link, where that lies."""
    places = [path.resolve(), *[path.parent.resolve()] * path.is_symlink()]
    return [folder for place in places for folder in (place, *place.parents)]
