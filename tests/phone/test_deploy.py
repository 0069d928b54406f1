import importlib.util
import json
import shutil
import time

import numpy as np
import pytest

from edgekit.bundle.folder import sha256
from edgekit.runtime.toolchains import zig
from tests.support.bundles import write_bundle
from tests.support.foreign import uint8_segmenter
from tests.support.gpus import require_pocl
from tests.support.graphs import Net, mobilenet_v1, residual_net
from tests.support.phone.lab import finish
from tests.support.stubs import imported_symbols

LITERT_ENGINES = ["edgekit", "litert-dense", "litert-sparse"]
MNN_ENGINES = ["mnn-dense", "mnn-sparse"]


def engines(report):
    return {engine["name"]: engine for engine in report["engines"]}


def test_a_whole_deploy_and_then_only_what_changed(lab, transport, small_bundle, tmp_path):
    phone = lab.phone()
    report, _ = lab.deploy(small_bundle, tmp_path, "--device", phone.serial, *transport)
    assert list(engines(report)) == LITERT_ENGINES
    assert all(e["relative_error"] < 1e-5 < e["load_ms"] and e["peak_memory_bytes"] > 1e5 for e in report["engines"])
    assert [skipped["name"] for skipped in report["skipped"] if "--mnn-lib" in skipped["reason"]] == MNN_ENGINES
    assert (report["device"]["model"], report["device"]["core_tiers"]) == ("Test Phone", [[1], [0]])
    assert report["conditions"]["cores"] == [1]
    assert report["conditions"]["rounds"][0]["khz"] == 2_800_000
    assert report["conditions"]["after"] == {
        "cpu_celsius": 41.5,
        "core_mhz": {"0": 1800, "1": 2800},
        "battery_percent": 83,
        "battery_celsius": 29.1,
        "charging": True,
        "thermal_status": 0,
    }
    assert not report["conditions"]["screen_slept"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "report.json"]
    home = phone.data / "local/tmp/edgekit"
    assert all(path.is_relative_to(home) for path in phone.data.rglob("*") if path.is_file())

    (model,) = home.glob("bundles/*/model.tflite")
    model.chmod(0o644)
    model.write_bytes(bytes(model.stat().st_size))
    _, progress = lab.deploy(small_bundle, tmp_path, "--device", phone.serial, "--clean", *transport)
    assert [line.split()[2] for line in progress.splitlines() if "sending" in line] == ["model.tflite"]
    assert not any(home.parent.iterdir())


def test_the_phone_has_androids_shell_and_tools(lab):
    said = lab.shell(lab.phone(), "echo $KSH_VERSION; sha256sum --version; grep --version").stdout.splitlines()
    assert "MIRBSD KSH" in said[0] and all(line.startswith("toybox") for line in said[1:])


def test_closed_thermal_zones_leave_androids_own_readings(lab, small_bundle, tmp_path):
    phone = lab.phone()
    shutil.rmtree(phone.folder / "sys/class/thermal")
    assert lab.deploy(small_bundle, tmp_path, "--device", phone.serial)[0]["conditions"]["after"]["cpu_celsius"] == 47.5


def test_tuning_on_a_phone(lab, small_bundle, tmp_path):
    phone, file = lab.phone(), tmp_path / "tuning.txt"
    options = ["--device", phone.serial, "--profile", "quick", "--trials", 1, "-o", file, *lab.host_build]
    assert lab.edgekit("tune", small_bundle, *options).returncode == 0
    report, _ = lab.deploy(small_bundle, tmp_path, "--device", phone.serial, "--tuning", file)
    tilings = {layer["name"]: layer["tiling"] or "xnnpack" for layer in report["engines"][0]["layers"]}
    chosen = [line.split() for line in file.read_text().splitlines()[1:]]
    assert len(chosen) == 6
    assert all(tilings[name] == choice for _, choice, _, name in chosen)
    options[1] = lab.phone(properties={"ro.kernel.qemu": "1"}).serial
    assert "is emulated" in lab.edgekit("tune", small_bundle, *options).stderr


def test_the_only_phone_needs_no_name_and_is_listed(lab, small_bundle, tmp_path):
    phone = lab.phone()
    lab.run("adb", "connect", phone.serial)
    second_link, _ = lab.peer("cable", phone.port, "inf")
    lab.run("adb", "connect", second_link)
    assert lab.deploy(small_bundle, tmp_path)[0]["device"]["name"] == phone.serial
    assert lab.edgekit("devices").stdout.splitlines()[2].split()[:5] == [phone.serial, "device", "Test", "Phone", "T1"]
    found = json.loads(lab.edgekit("devices", phone.serial, "127.0.0.1:1", "--transport", "direct", "--json").stdout)
    assert [(device["state"], device["cores"]) for device in found[:2]] == [("device", 2), ("offline", None)]


def test_several_devices_go_into_one_report(lab, small_bundle, tmp_path):
    phones = [lab.phone(properties={"ro.product.model": model}) for model in ("One", "Two")]
    for phone in phones:
        lab.run("adb", "connect", phone.serial)
    report, _ = lab.deploy(small_bundle, tmp_path, "--device", "all", "--device", "host")
    assert [entry["device"]["model"] for entry in [report, *report["others"]]] == ["One", "Two", None]
    assert all(phone.serial in (tmp_path / "report.html").read_text() for phone in phones)


def test_arm64_under_qemu_gives_the_hosts_outputs_and_claims_no_speed(lab, transport, targets, small_bundle, tmp_path):
    neon = targets("neon")
    phone = lab.phone("arm64-v8a", arm_sysroot=neon.binaries / "sysroot")
    build = ["--runtime", neon.binaries, "--litert-lib", neon.litert]
    report, _ = lab.deploy(small_bundle, tmp_path, "--device", phone.serial, *transport, build=build)
    found = engines(report)
    assert all(found[name]["relative_error"] < 1e-5 for name in LITERT_ENGINES)
    assert 1e-5 < found["litert-fp16"]["relative_error"] < 5e-2
    assert "pattern3x3/neon" in {layer["kernel"] for layer in found["edgekit"]["layers"]}
    assert 1e-5 < found["edgekit-fp16"]["relative_error"] < 5e-2
    assert "pattern3x3/neon-fp16" in {layer["kernel"] for layer in found["edgekit-fp16"]["layers"]}
    assert (report["device"]["emulated"], report["speedups"]) == (True, [])
    without_download = {skipped["name"] for skipped in report["skipped"] if "releases/download" in skipped["reason"]}
    assert without_download == {skipped["name"] for skipped in report["skipped"]} == {*MNN_ENGINES, "mnn-fp16"}
    assert "times the speed" not in (tmp_path / "report.html").read_text()


def test_a_captioner_decodes_on_arm64(lab, targets, captioner, tmp_path):
    neon = targets("neon")
    phone = lab.phone("arm64-v8a", arm_sysroot=neon.binaries / "sysroot")
    build = ["--runtime", neon.binaries, "--litert-lib", neon.litert]
    report, _ = lab.deploy(captioner.folder, tmp_path, "--device", phone.serial, build=build)
    texts = {name: engine["caption"]["text"] for name, engine in engines(report).items()}
    others = [f"{engine}-{precision}" for engine in ("litert", "edgekit") for precision in ("fp16", "int8")]
    assert texts == dict.fromkeys([*LITERT_ENGINES, *others], "look one red ripe tomato")
    assert report["token_speedups"] == []


def test_on_arm64_xnnpack_has_its_own_sparse_kernel_for_mobilenet(lab, targets, tmp_path):
    neon = targets("neon")
    phone = lab.phone("arm64-v8a", arm_sysroot=neon.binaries / "sysroot")
    build = ["--runtime", neon.binaries, "--litert-lib", neon.litert]
    bundle = write_bundle(tmp_path / "mobilenet", mobilenet_v1())
    found = engines(lab.deploy(bundle, tmp_path, "--device", phone.serial, build=build)[0])
    sparse = {name: [x["name"] for x in found[name]["layers"] if x["kernel"] == "xnnpack/spmm"] for name in found}
    assert sparse["litert-sparse"] == ["pointwise0", "pointwise1", "pointwise2"]
    assert sparse["litert-dense"] == []


def test_an_80_mb_model_arrives_intact(lab, transport, tmp_path):
    dense = Net()
    wide = dense.shortcut(dense.pool(dense.input(20, 20, 3), 20), 4500)
    dense.output(dense.conv(wide, 4500, shared=dense.constant(dense.random.random((4500, 1, 1, 4500), np.float32))))
    bundle, phone = write_bundle(tmp_path / "large", residual_net(), dense), lab.phone()
    lab.deploy(bundle, tmp_path, "--device", phone.serial, *transport)
    arrived = phone.data / "local/tmp/edgekit/bundles/large/dense.tflite"
    assert arrived.stat().st_size > 80e6
    assert sha256(arrived) == sha256(bundle / "dense.tflite")


def test_a_benchmark_that_is_silent_for_a_minute_does_not_time_out(lab, small_bundle, tmp_path):
    phones, runs = {name: lab.phone() for name in ("server", "direct")}, []
    for name, phone in phones.items():
        options = ["--device", phone.serial, "--transport", name, "-o", tmp_path / name, "--profile", "quick"]
        runs.append(lab.start_edgekit("deploy", small_bundle, *options, "--rounds", 20, *lab.host_build))
        assert any("round 1/" in line for line in runs[-1].stderr)
        assert lab.shell(phone, "/usr/bin/pkill -STOP -f 'so [l]itert'").returncode == 0
    time.sleep(61)
    for phone, run in zip(phones.values(), runs, strict=True):
        assert run.poll() is None
        lab.shell(phone, "/usr/bin/pkill -CONT -f 'so [l]itert'")
        assert finish(run).returncode == 0


@pytest.fixture
def mnn_release(tmp_path):
    """The wheel's library under Android's name. It also wants Python's symbols, which nothing here calls."""
    wheel, folder = importlib.util.find_spec("_mnncengine").origin, tmp_path / "mnn"
    (folder / "abi").mkdir(parents=True)
    names = [name for name in imported_symbols(wheel) if name.lstrip("_").startswith("Py")]
    (folder / "python.c").write_text("".join(f"char {name}[512];\n" for name in names))
    zig("cc", "-fPIC", "-O1", "-c", folder / "python.c", "-o", folder / "python.o")
    zig("ld.lld", "-shared", folder / "python.o", wheel, "-o", folder / "abi/libMNN.so")
    return folder


def test_mnn_runs_in_the_runner(lab, bundle, mnn_release, tmp_path):
    report, _ = lab.deploy(bundle, tmp_path, "--device", lab.phone().serial, "--mnn-lib", mnn_release)
    assert report["skipped"] == []
    for name in ("mnn-dense", "mnn-sparse"):
        engine = engines(report)[name]
        assert engine["relative_error"] < 1e-4
        assert {"stem", "blocks.1.conv2", "classifier"} <= {layer["name"] for layer in engine["layers"]}


def test_a_crash_of_mnn_costs_only_its_columns(lab, bundle, tmp_path):
    (tmp_path / "crash.c").write_text("__attribute__((constructor)) void crash(void) { *(volatile int *)8 = 0; }")
    zig("cc", "-shared", "-O1", tmp_path / "crash.c", "-o", tmp_path / "libMNN.so")
    report, _ = lab.deploy(bundle, tmp_path, "--device", lab.phone().serial, "--mnn-lib", tmp_path)
    assert list(engines(report)) == LITERT_ENGINES
    assert [skipped["reason"] for skipped in report["skipped"]] == ["it crashed (Segmentation fault)"] * 2


def test_a_mixture_has_every_point_measured(lab, segmenter, tmp_path):
    report, _ = lab.deploy(segmenter.folder, tmp_path, "--device", lab.phone().serial, "--budget-ms", 1000)
    assert [point["id"] for point in report["points"]] == [point.id for point in segmenter.manifest.points]
    assert report["budget"]["point"] in {point["id"] for point in report["points"]}
    assert report["early_exit"]["sample_ms"] > 0


def test_a_puppet_generates_its_kernels_on_the_phone(lab, puppet, tmp_path):
    report, _ = lab.deploy(puppet.folder, tmp_path, "--device", lab.phone().serial)
    assert [level["depth"] for level in report["levels"]] == [4, 5, 6]
    assert all(level["first"]["generation_ms"] > 0 for level in report["levels"])


def test_the_gpu_backend_runs_and_keeps_its_programs_on_the_phone(lab, small_bundle, tmp_path, monkeypatch):
    require_pocl(monkeypatch)
    phone = lab.phone()
    report, _ = lab.deploy(small_bundle, tmp_path, "--device", phone.serial, "--backend", "gpu")
    assert (report["engines"][0]["name"], report["speedups"]) == ("edgekit-gpu", [])
    assert engines(report)["edgekit-gpu"]["relative_error"] < 1e-5
    assert len(list(phone.data.glob("local/tmp/edgekit/bundles/*/*.program"))) == 3


def test_a_uint8_segmenter_gives_the_hosts_labels_on_arm64(lab, targets, tmp_path):
    neon, source = targets("neon"), uint8_segmenter().save(tmp_path / "segmenter.tflite")
    phone = lab.phone("arm64-v8a", arm_sysroot=neon.binaries / "sysroot")
    build = ["--runtime", neon.binaries, "--litert-lib", neon.litert]
    report, _ = lab.deploy(source, tmp_path, "--device", phone.serial, build=build)
    assert list(engines(report)) == ["edgekit", "litert-sparse", "litert-dense"]
    assert all(engine["relative_error"] == 0 and engine["checked_share"] > 0.5 for engine in report["engines"])
