"""Lays the native libraries out as Gradle takes them. android_app/native-libraries.gradle runs this.

`python -m edgekit.deployment.android.jni_libs app|sdk FOLDER`
"""

import shutil
import sys
from pathlib import Path

from edgekit.core.errors import EdgekitError
from edgekit.core.progress import say
from edgekit.deployment.android.libraries import LibraryChoice
from edgekit.runtime import JNI, TARGET_OF_ABI, built


def write_jni_libs(module: str, folder: Path) -> None:
    for abi, target in TARGET_OF_ABI.items():
        files, why_no_mnn = (
            LibraryChoice().files_with_mnn(abi) if module == "app" else ({JNI: built(target) / JNI}, None)
        )
        if why_no_mnn:
            say(f"the app will have no MNN for {abi}: {why_no_mnn}")
        (folder / abi).mkdir(parents=True, exist_ok=True)
        for name, path in files.items():
            shutil.copyfile(path, folder / abi / name)


if __name__ == "__main__":
    try:
        write_jni_libs(sys.argv[1], Path(sys.argv[2]))
    except EdgekitError as error:
        sys.exit(f"Error: {error}")
