"""Prunes a PyTorch model, runs it on kernels that use the sparsity, and measures it layer by layer."""

# Nothing is imported yet, not even `typing`, since the command cannot handle Ctrl-C until this file has run.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from edgekit.api.choose import choose
    from edgekit.api.clean import clean
    from edgekit.api.compiled_model import compiled_model
    from edgekit.api.compress import compress
    from edgekit.api.demo import demo
    from edgekit.api.deploy import deploy
    from edgekit.api.doctor import doctor
    from edgekit.api.eval import eval
    from edgekit.api.inspect import inspect
    from edgekit.api.load_model import load_model
    from edgekit.api.prune import prune
    from edgekit.api.run import run
    from edgekit.api.sdk import sdk
    from edgekit.api.tune import tune
    from edgekit.core.errors import EdgekitError, TargetMissedError
    from edgekit.runtime import delegate_path

__all__ = [
    "EdgekitError",
    "TargetMissedError",
    "choose",
    "clean",
    "compiled_model",
    "compress",
    "delegate_path",
    "demo",
    "deploy",
    "doctor",
    "eval",
    "inspect",
    "load_model",
    "prune",
    "run",
    "sdk",
    "tune",
]
_HOMES = {"EdgekitError": "errors", "TargetMissedError": "errors", "delegate_path": "runtime"}


def __getattr__(name: str) -> "Any":
    """Commands load on first use, so that deploying never imports torch."""
    if name in _HOMES.values():
        return __import__(f"edgekit.{name}", fromlist=["__name__"])
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from edgekit.core.errors import all_installed  # noqa: PLC0415

    with all_installed():
        return getattr(__import__("edgekit." + _HOMES.get(name, f"api.{name}"), fromlist=[name]), name)
