"""The versions that a bundle or a report records."""

import contextlib
from importlib import metadata


def package_versions(*packages: str) -> dict[str, str]:
    versions = {}
    for name in ("edgekit", *packages):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
