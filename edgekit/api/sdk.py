from pathlib import Path

from edgekit.bundle.consistency import open_checked_bundle
from edgekit.bundle.metrics import SCORED_FILES
from edgekit.core.errors import EdgekitError, enough_memory, explained
from edgekit.core.settings import given_path
from edgekit.deployment.android.model_class import model_files
from edgekit.deployment.android.sdk import write_sdk


@enough_memory()
def sdk(
    output: str | Path,
    *,
    bundle: str | Path | None = None,
    class_name: str | None = None,
    int8: bool = False,
    dense: bool = False,
) -> list[Path]:
    """Write the AARs, a Maven repository with them, and the C library, for use in an app. Returns the files.

    With `bundle`, it also writes a Java class named `class_name` that runs its model, as `int8` and `dense` choose.
    """
    if bundle is None and (int8 or dense or class_name is not None):
        raise EdgekitError("--class-name, --int8 and --dense need --bundle")
    file = SCORED_FILES[("dense" if dense else "compressed") + "_int8" * int8]
    model = {} if bundle is None else model_files(open_checked_bundle(given_path(bundle, "bundle")), class_name, file)
    with explained(f"cannot write the SDK in {output}"):
        return write_sdk(given_path(output, "output"), model)
