from pathlib import Path

import numpy as np

from edgekit.devices.engine import Engine
from edgekit.runtime import RUNNER, built
from edgekit.runtime.toolchains import zig
from tests.support.stubs import exported_symbols, imported_symbols

OUTLINE = Path(__file__).parents[1] / "support" / "mnn_outline.cpp"


def test_callbacks_and_strings_fit_androids_cxx_library(tmp_path):
    library, namespace = tmp_path / "libMNN.so", ["-U_LIBCPP_ABI_NAMESPACE", "-D_LIBCPP_ABI_NAMESPACE=__ndk1"]
    zig(
        "c++", "-w", "-O1", "-fPIC", "-fno-exceptions", "-fno-rtti", *namespace, "-c", OUTLINE, "-o", tmp_path / "mnn.o"
    )
    zig("ld.lld", "-shared", tmp_path / "mnn.o", "-o", library)
    # What is left is how libc++ reports errors.
    unused = [f"--defsym={name}=0" for name in imported_symbols(library) if name.startswith("_Z")]
    zig("ld.lld", "-shared", *unused, tmp_path / "mnn.o", "-o", library)
    assert any("CallBackInfo" in name and "__ndk1" in name for name in exported_symbols(library))

    with Engine([built("host") / RUNNER, "mnn", library, "model", "3", "fp16"]) as engine:
        assert engine.run(np.arange(4, dtype=np.float32)).tolist() == [0, 2, 4, 6]
        assert [event["name"] for event in engine.profile(1)[0]] == ["short", "threads 3, precision 2, inputs 0"]
