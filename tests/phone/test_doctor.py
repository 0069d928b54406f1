import json

from edgekit.runtime.toolchains import zig


def statuses(device):
    return {check["name"]: check["status"] for check in device["checks"]}


def test_every_variant_of_an_arm_phone_runs_against_the_reference(lab, targets, tmp_path):
    neon, file = targets("neon"), tmp_path / "doctor.json"
    phone = lab.phone("arm64-v8a", arm_sysroot=neon.binaries / "sysroot")
    result = lab.edgekit(
        "doctor", "--device", phone.serial, "-o", file, "--runtime", neon.binaries, "--litert-lib", neon.litert
    )
    assert result.returncode == 0, result.stdout
    (device,) = json.loads(file.read_text())["devices"]
    details = " ".join(check["detail"] + "," for check in device["checks"] if check["status"] == "ok")
    for variant in ("reference", "reference-int8", "neon", "neon-fp16", "neon-sdot", "neon-int8"):
        assert all(f"{kernel}/{variant}," in details for kernel in ("pattern3x3", "conv1x1", "depthwise"))
    assert (statuses(device)["GPU, fp32"], device["record"]["model"]) == ("absent", "Test Phone")


def test_what_fails_on_one_device_is_written_down_beside_the_others(lab, tmp_path):
    (tmp_path / "crash.c").write_text("__attribute__((constructor)) void crash(void) { __builtin_trap(); }")
    zig("cc", "-shared", "-O1", tmp_path / "crash.c", "-o", tmp_path / "litert.so")
    devices = ["--device", lab.phone().serial, "--device", "127.0.0.1:1", "--device", "host"]
    result = lab.edgekit("doctor", *devices, "-o", tmp_path / "d.json", *lab.host_build[:3], tmp_path / "litert.so")
    assert (result.returncode, "attach" in result.stderr) == (1, True)
    crashing, absent, host = json.loads((tmp_path / "d.json").read_text())["devices"]
    assert statuses(crashing)["reference, int8"] == statuses(absent)["running on it"] == "failed"
    assert statuses(host)["reference, int8"] == "ok" and "failed" not in statuses(host).values()


def test_it_replaces_no_file_of_the_users(edgekit_command, tmp_path):
    (mine := tmp_path / "mine.json").write_text("{}")
    assert "will not replace" in edgekit_command("doctor", "--device", "host", "-o", mine).stderr
    assert mine.read_text() == "{}"
