"""Whatever goes wrong with the GPU, the answers are right, the reason is given, and no time is."""

import os
import re

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, load_delegate

import edgekit
from edgekit.bundle.tolerance import relative_error
from edgekit.core.errors import EdgekitError
from edgekit.deployment.devices.host import Host
from edgekit.runtime.toolchains import zig
from tests.support.graphs import Net

VENDOR_LOADER = """#include <dlfcn.h>
#include <string.h>
void *android_load_sphal_library(const char *name, int flags) {
  return strcmp(name, "libVendorCL.so") ? 0 : dlopen("libOpenCL.so.1", flags);
}"""


def small_net(batch=1):
    net = Net()
    return net.output(net.conv(net.input(16, 16, 32, batch), 32))


@pytest.mark.parametrize(
    ("variables", "options", "reason"),
    [
        ({}, {"opencl": "/missing/libOpenCL.so"}, "no OpenCL library can be loaded"),
        ({}, {"opencl": "libm.so.6"}, "not an OpenCL 1.2 library"),
        ({"OCL_ICD_VENDORS": "missing.icd"}, {}, "no OpenCL driver offers a device"),
        ({"POCL_EXTRA_BUILD_FLAGS": "-Dnumbers=1"}, {}, "a kernel failed to build .*error"),
        ({"SHIM_MEMORY": "100000"}, {}, "too little memory: the model needs"),
        ({"SHIM_FAULTY": "1"}, {}, "cannot run the model"),
        ({"SHIM_EXHAUSTED": "1"}, {}, "too little memory to run the model"),
    ],
)
def test_a_failure_moves_the_model_to_the_cpu(check, shim, tmp_path, monkeypatch, variables, options, reason):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    placement = check(small_net(), precision="fp16-storage", claim="all", **shim | options)
    assert "gpu" not in placement
    assert {verdict["kernel"].split("/")[0] for verdict in placement["verdicts"]} == {"pattern3x3"}
    assert "opencl" not in str(placement["verdicts"])
    for timing in ("time", "profile"):
        engine = Host().start_litert(tmp_path / "net.tflite", 1, {"backend": "gpu"} | shim | options)
        with pytest.raises(EdgekitError, match=f"fell back to the CPU, as .*{reason}"), engine:
            getattr(engine, timing)(1)


def test_a_library_that_only_the_vendors_namespace_has_is_loaded_through_it(check, tmp_path, monkeypatch):
    (tmp_path / "vndk.c").write_text(VENDOR_LOADER)
    zig("cc", "-shared", "-O1", tmp_path / "vndk.c", "-o", tmp_path / "libvndksupport.so")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert "gpu" in check(small_net(), opencl="libVendorCL.so")


def test_a_buffer_above_the_devices_largest_is_not_tried(pocl, tmp_path, monkeypatch):
    monkeypatch.setenv("POCL_MEMORY_LIMIT", "1")
    net = Net()
    path = net.output(net.mean(net.pointwise(net.input(512, 512, 1), 300))).save(tmp_path / "net.tflite")
    with Host().start_litert(path, 1, {"backend": "gpu"}) as engine:
        assert "in one piece" in engine.placement()["gpu_fallback"]


def test_a_batch_runs_on_the_cpu(check):
    assert "a batch of one" in check(small_net(batch=2))["gpu_fallback"]


def test_a_model_in_small_parts_runs_on_the_cpu(check):
    net = Net()
    x = net.input(8, 8, 8)
    for _ in range(3):
        x = net.unary("ABS", net.conv(x, 8))
    assert "none with half of its work" in check(net.output(x))["gpu_fallback"]


def test_an_adreno_reads_images_or_failing_that_buffers(check, shim, tmp_path, monkeypatch):
    monkeypatch.setenv("SHIM_NAME", "QUALCOMM Adreno(TM)")
    assert "gpu" in check(small_net(), **shim)
    monkeypatch.setenv("SHIM_NO_IMAGES", "1")
    assert "gpu" in check(small_net(), **shim)
    assert re.findall(r"-DIMAGES=(.)", (tmp_path / "shim.log").read_text()) == ["1", "1", "0"]


def test_programs_are_cached_by_driver_and_a_damaged_one_is_replaced(check, shim, tmp_path, monkeypatch):
    options, log = {"cache": str(tmp_path / "cache")} | shim, tmp_path / "shim.log"
    for _ in range(2):
        assert "gpu" in check(small_net(), **options)
    assert log.read_text().count("#define TO_FLAT") == 1
    (program,) = (tmp_path / "cache").iterdir()
    whole = program.read_bytes()
    for damaged in (b"", whole[:-1], whole[:99] + bytes([whole[99] ^ 1]) + whole[100:]):
        program.write_bytes(damaged)
        assert "is damaged; it has been deleted" in check(small_net(), **options)["gpu_fallback"]
    assert "gpu" in check(small_net(), **options)
    monkeypatch.setenv("SHIM_DRIVER", "next")
    assert "gpu" in check(small_net(), **options)
    assert len(list((tmp_path / "cache").iterdir())) == 2
    assert "gpu" in check(small_net(), cache="/dev/null/cache")


def test_the_cache_drops_its_own_least_recently_used_files_beyond_64_mb(check, shim, tmp_path, monkeypatch):
    def add(name, megabytes, second):
        with (cache / name).open("wb") as file:
            file.truncate(megabytes << 20)
        os.utime(cache / name, (second, second))
        return name

    cache = tmp_path / "cache"
    check(small_net(), cache=str(cache), **shim)
    (first,) = os.listdir(cache)
    os.utime(cache / first, (0, 0))
    foreign = {add(name, 100, 1) for name in ("model.program", "edgekit-mine.program", f"{first}.backup")}
    add(f"{first}.draft-a1B2c3", 30, 2)
    old, recent = (add(f"edgekit-{second:016x}.program", 25, second) for second in (3, 4))
    assert "gpu" in check(small_net(), cache=str(cache), **shim)
    assert set(os.listdir(cache)) == {first, old, recent, *foreign}

    newest = add(f"edgekit-{5:016x}.program", 25, 5)
    monkeypatch.setenv("SHIM_DRIVER", "next")
    assert "gpu" in check(small_net(), cache=str(cache), **shim)
    left = set(os.listdir(cache))
    assert old not in left and len(left - {first, recent, newest, *foreign}) == 1 and len(left) == 7


def test_inputs_can_be_resized_in_the_stock_python_runtime(pocl, tmp_path, capfd):
    path = str(small_net().save(tmp_path / "net.tflite"))
    ours = Interpreter(path, experimental_delegates=[load_delegate(edgekit.delegate_path(), {"backend": "gpu"})])
    for shape in [(1, 16, 16, 32), (2, 9, 9, 32), (1, 13, 18, 32)]:
        batch, outputs = np.random.default_rng(0).normal(size=shape).astype(np.float32), []
        for loaded in (ours, Interpreter(path)):
            loaded.resize_tensor_input(0, shape)
            loaded.allocate_tensors()
            loaded.set_tensor(0, batch)
            loaded.invoke()
            outputs.append(loaded.get_tensor(loaded.get_output_details()[0]["index"]))
        assert relative_error(*outputs) < 1e-5
        assert ("running on the CPU" in capfd.readouterr().err) == (shape[0] == 2)
