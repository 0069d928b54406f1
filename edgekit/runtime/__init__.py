"""The native parts: the delegate and the runner, and where their builds are."""

from pathlib import Path

from edgekit.errors import EdgekitError

LIB = Path(__file__).parent / "lib"
DELEGATE = "libedgekit_delegate.so"
RUNNER = "edgekit-runner"


def delegate_path(target: str = "host") -> str:
    """The delegate library, for LiteRT's `load_delegate`."""
    return str(_built(target, DELEGATE))


def runner_path(target: str = "host") -> str:
    return str(_built(target, RUNNER))


def _built(target: str, name: str) -> Path:
    path = LIB / target / name
    if not path.is_file():
        built = (
            ", ".join(sorted(found.parent.name for found in LIB.glob(f"*/{name}")))
            or "none, as they are built only on Linux"
        )
        raise EdgekitError(f"this edgekit has no {name} for {target} (it has: {built})")
    return path
