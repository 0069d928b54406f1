"""How Zig's compiler and linker are called for Linux, macOS and Windows, and for Android without the NDK."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Protocol

GLIBC = "2.27"
ANDROID_API = 26
PAGE_BYTES = 16384
MACOS = "12.0"
BIONIC, PLATFORM = Path(__file__).parent / "android", Path(__file__).parent / "platform"
_STANDARD_HEADERS = "dirent dlfcn errno fcntl math poll pthread sched signal stdio stdlib string time unistd"
_SYSTEM_HEADERS = "sys/auxv sys/mman sys/prctl sys/socket sys/stat sys/wait"
_HARDENING = ["-z", "now", "-z", "relro", "-z", "noexecstack", "-z", f"max-page-size={PAGE_BYTES}"]

Arguments = Sequence[str | Path]


class Toolchain(Protocol):
    def compile(self, source: Path, output: Path, flags: Arguments) -> None: ...

    def link(self, objects: Sequence[Path], output: Path) -> None:
        """A shared library if `output` has a suffix, and otherwise a program."""


def zig(*arguments: str | Path) -> None:
    subprocess.run([str(resources.files("ziglang") / "zig"), *arguments], check=True)


def _in_zig_spelling(flag: str | Path) -> str:
    arm = str(flag).replace("-march=armv8.2-a", "-mcpu=generic+v8_2a").replace("+fp16", "+fullfp16")
    return arm.replace("-march=x86-64-", "-mcpu=x86_64_")


class Linux:
    def __init__(self, machine: str) -> None:
        self._cc = ["cc", "-target", f"{machine}-linux-gnu.{GLIBC}"]

    def compile(self, source: Path, output: Path, flags: Arguments) -> None:
        zig(*self._cc, *map(_in_zig_spelling, flags), "-c", source, "-o", output)

    def link(self, objects: Sequence[Path], output: Path) -> None:
        shared = ["-shared", f"-Wl,-soname,{output.name}"] if output.suffix == ".so" else []
        zig(*self._cc, "-O2", "-s", *shared, *objects, "-lm", "-o", output)


class MacOs:
    def __init__(self, machine: str, scratch: Path) -> None:
        self._cc = ["cc", "-target", f"{machine}-macos.{MACOS}"]
        self._gaps: Arguments = ["-isystem", _headers(scratch, "sys/auxv sys/prctl"), "-include", PLATFORM / "macos.h"]

    def compile(self, source: Path, output: Path, flags: Arguments) -> None:
        zig(*self._cc, *self._gaps, *map(_in_zig_spelling, flags), "-c", source, "-o", output)

    def link(self, objects: Sequence[Path], output: Path) -> None:
        shared = ["-shared", f"-Wl,-install_name,@rpath/{output.name}"] if output.suffix else []
        zig(*self._cc, "-O2", "-s", *shared, *objects, "-o", output)


class Windows:
    def __init__(self, machine: str, scratch: Path) -> None:
        self._cc, self._scratch = ["cc", "-target", f"{machine}-windows-gnu"], scratch
        self._gaps: Arguments = ["-isystem", _headers(scratch, "dlfcn sys/mman"), "-include", PLATFORM / "windows.h"]

    def compile(self, source: Path, output: Path, flags: Arguments) -> None:
        zig(*self._cc, *self._gaps, *map(_in_zig_spelling, flags), "-c", source, "-o", output)

    def link(self, objects: Sequence[Path], output: Path) -> None:
        # In the scratch folder, since the linker writes more files beside its output.
        made = self._scratch / f"{output.stem}.{'dll' if output.suffix else 'exe'}"
        zig(*self._cc, "-O2", "-s", "-shared" if output.suffix else PLATFORM / "utf8.manifest", *objects, "-o", made)
        shutil.copy(made, output if output.suffix else output.with_suffix(".exe"))


def _headers(scratch: Path, names: str, text: str = "") -> Path:
    """A folder with headers of these names, for a system that lacks them."""
    for name in names.split():
        header = scratch / "include" / f"{name}.h"
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(text, encoding="utf-8")
    return scratch / "include"


class Android:
    """Compiles against android/bionic.h, and links against stubs of the names in it."""

    def __init__(self, machine: str, scratch: Path) -> None:
        self._scratch = scratch
        compiler_headers = str(resources.files("ziglang") / "lib" / "include")
        self._clang: Arguments = [
            *("clang", f"--target={machine}-linux-android{ANDROID_API}", "-nostdinc", "-fno-stack-protector"),
            *("-isystem", scratch / "include", "-isystem", compiler_headers),
            # These would call helpers from a compiler library that is not linked.
            *(["-mno-outline-atomics"] if machine == "aarch64" else []),
        ]
        _headers(scratch, f"{_STANDARD_HEADERS} {_SYSTEM_HEADERS}", f'#include "{BIONIC.as_posix()}/bionic.h"\n')
        self._stubs = [self.stub(scratch / library, names) for library, names in bionic_names().items()]

    def compile(self, source: Path, output: Path, flags: Arguments) -> None:
        zig(*self._clang, *flags, "-c", source, "-o", output)

    def link(self, objects: Sequence[Path], output: Path) -> None:
        kind: Arguments = ["-shared", "-soname", output.name]
        if output.suffix != ".so":
            self.compile(BIONIC / "start.c", self._scratch / "start.o", ["-O2", "-fPIC"])
            kind = ["-pie", "--dynamic-linker", "/system/bin/linker64", self._scratch / "start.o"]
        options = ["--no-undefined", "--as-needed", "--hash-style=gnu", "--eh-frame-hdr", "--build-id", "-s"]
        zig("ld.lld", *_HARDENING, *options, *kind, *objects, *self._stubs, "-o", output)

    def alias(self, library: Path, output: Path) -> None:
        """An empty library that needs `library`, whose names dlsym then finds through it."""
        zig("ld.lld", *_HARDENING, "--hash-style=gnu", "-s", "-shared", "-soname", output.name, library, "-o", output)

    def stub(self, library: Path, names: Sequence[str]) -> Path:
        """A library that has these names and no code."""
        source, compiled = self._scratch / f"{library.stem}.c", self._scratch / f"{library.stem}.o"
        lines = (f"void *{name};" if name.startswith("std") else f"void {name}(void) {{}}" for name in names)
        source.write_text("\n".join(lines), encoding="utf-8")
        self.compile(source, compiled, ["-w", "-fno-builtin", "-fPIC"])
        zig("ld.lld", "-shared", "-soname", library.name, compiled, "-o", library)
        return library


def bionic_names() -> dict[str, list[str]]:
    """The functions and variables in android/bionic.h, by library."""
    sections = re.split(r"^// (lib\w+\.so)$", (BIONIC / "bionic.h").read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {
        library: re.findall(r"^\w[\w *]*?(\w+)[(;]", declarations, re.MULTILINE)
        for library, declarations in zip(sections[1::2], sections[2::2], strict=True)
    }
