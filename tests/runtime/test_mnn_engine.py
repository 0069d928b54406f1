from pathlib import Path

import numpy as np
import onnx

from edgekit.deployment.devices.host import Host
from edgekit.deployment.devices.process import EngineProcess
from edgekit.deployment.engines.mnn_files import mnn_file
from edgekit.runtime import RUNNER, built
from edgekit.runtime.toolchains import zig
from tests.support.stubs import exported_symbols, imported_symbols

OUTLINE = Path(__file__).parents[1] / "support" / "mnn_outline.cpp"
NAMED_ENDS = """
<ir_version: 8, opset_import: ["" : 17]>
named (int64[2] words, float[1, 3, 1, 2] input, bool[2] keep)
=> (float[2] z, float[1, 3, 1, 2] a, int64[1, 1, 2] output)
<float[3] table = {10, 20, 30}> {
    output_1 = Gather(table, words)
    mask = Cast<to = 1>(keep)
    z = Mul(output_1, mask)
    a = Neg(input)
    output = ArgMax<axis = 1, keepdims = 0>(input)
}
"""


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

    with EngineProcess([built("host") / RUNNER, "mnn", library, "model", "3", "fp16", "cores=little"]) as engine:
        assert engine.run(np.arange(4, dtype=np.float32)).tolist() == [0, 2, 4, 6]
        assert [event["name"] for event in engine.profile(1)[0]] == [
            "short",
            "threads 3, precision 2, power 2, inputs 0",
        ]


def test_an_onnx_files_inputs_and_outputs_go_by_order_whatever_their_names(tmp_path):
    onnx.save(onnx.parser.parse_model(NAMED_ENDS), tmp_path / "m.onnx")
    model = mnn_file(tmp_path / "m.onnx", sparse=False, is_numbered=True)
    ids, image, keep = np.array([2, 0]), np.arange(6, dtype=np.float32).reshape(1, 1, 2, 3), np.array([True, False])
    with EngineProcess([*Host().install().mnn, model, "1", "fp32", "int64:2,float32:6:image,bool:2", "3"]) as engine:
        negated, labels = [0, -3, -1, -4, -2, -5], [2, 2]
        assert engine.run(ids, image, keep).tolist() == [30, 0, *negated, *labels]
