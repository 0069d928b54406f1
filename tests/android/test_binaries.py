"""What Android's linker asks of the binaries that ship."""

import pytest
from elftools.elf.elffile import ELFFile

import edgekit
from edgekit.deployment.android import libraries
from edgekit.runtime import APP_WIDE, DELEGATE, JNI, RUNNER, built
from edgekit.runtime.toolchains import bionic_names
from tests.support.stubs import exported_symbols, imported_symbols

MACHINES = {"android-arm64": "EM_AARCH64", "android-x86_64": "EM_X86_64"}
ENTRY_POINTS = {
    "tflite_plugin_create_delegate",
    "tflite_plugin_destroy_delegate",
    "edgekit_observe",
    "edgekit_layer_costs",
    "edgekit_gpu",
    "edgekit_gpu_fallback",
    "LiteRtAcceleratorImpl",
    *(f"edgekit_accelerator_{name}" for name in ("create", "make_default", "problem", "destroy")),
}
EXECUTABLE, WRITABLE = 1, 2


@pytest.mark.parametrize("name", [DELEGATE, RUNNER, JNI, APP_WIDE])
@pytest.mark.parametrize("target", MACHINES)
def test_headers_and_imports(target, name):
    with (built(target) / name).open("rb") as file:
        elf = ELFFile(file)
        segments = list(elf.iter_segments())
        tags = list(elf.get_section_by_name(".dynamic").iter_tags())
        assert (elf["e_machine"], elf["e_type"]) == (MACHINES[target], "ET_DYN")
        assert {segment["p_align"] for segment in segments if segment["p_type"] == "PT_LOAD"} == {16384}
        assert not any(segment["p_flags"] & EXECUTABLE and segment["p_flags"] & WRITABLE for segment in segments)
        assert "PT_TLS" not in {segment["p_type"] for segment in segments}
        interpreters = [segment.get_interp_name() for segment in segments if segment["p_type"] == "PT_INTERP"]
    assert interpreters == ["/system/bin/linker64"] * (name == RUNNER)
    # API 26 knows neither packed relocations nor code that must be patched.
    assert not {tag.entry.d_tag for tag in tags} & {"DT_RELR", "DT_TEXTREL", "DT_RPATH", "DT_RUNPATH", "DT_VERNEED"}
    assert [tag.soname for tag in tags if tag.entry.d_tag == "DT_SONAME"] == [name] * (name != RUNNER)
    needed = [tag.needed for tag in tags if tag.entry.d_tag == "DT_NEEDED"]
    if name == APP_WIDE:
        assert needed == [JNI]
    else:
        assert imported_symbols(built(target) / name) <= {symbol for lib in needed for symbol in bionic_names()[lib]}


@pytest.mark.parametrize("target", MACHINES)
def test_the_delegate_exports_only_its_entry_points(target):
    assert exported_symbols(edgekit.delegate_path(target)) == ENTRY_POINTS


@pytest.mark.parametrize("abi", libraries.LITERT_SHA256)
def test_litert_is_fetched_once_and_has_the_c_interface(abi, monkeypatch):
    path = libraries.cached_litert(abi)
    assert {"TfLiteXNNPackDelegateCreate", "TfLiteInterpreterOptionsSetTelemetryProfiler"} <= exported_symbols(path)
    monkeypatch.setattr(libraries, "_download_litert", lambda *arguments: pytest.fail("downloaded again"))
    assert libraries.cached_litert(abi) == path


def test_a_download_that_is_not_the_pinned_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setitem(libraries.LITERT_SHA256, "x86_64", "0" * 64)
    with pytest.raises(edgekit.EdgekitError, match="not the pinned one"):
        libraries.cached_litert("x86_64")
    assert not list(tmp_path.rglob("*.so"))


def test_a_library_for_another_abi_is_refused():
    with pytest.raises(edgekit.EdgekitError, match="not a binary for arm64-v8a"):
        libraries.LibraryChoice(litert=built("android-x86_64") / DELEGATE).files("arm64-v8a")
