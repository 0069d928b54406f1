from pathlib import Path

from edgekit.core.errors import enough_memory, explained
from edgekit.core.settings import given_path
from edgekit.deployment.android.sdk import write_sdk


@enough_memory()
def sdk(output: str | Path) -> list[Path]:
    """Write an AAR, and a C header with the libraries, for adding the delegate to an app. Returns the files."""
    with explained(f"cannot write the SDK in {output}"):
        return write_sdk(given_path(output, "output"))
