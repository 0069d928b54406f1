"""The inner loops of the NEON variants, as the compiler writes them for Android."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from edgekit.runtime.build import FLAGS, KERNELS, VARIANTS
from edgekit.runtime.toolchains import Android

NEON_VARIANTS = VARIANTS["aarch64"]
_TILE_FUNCTION = re.compile(r"^((?:pattern|window|direct)_\w+):.*?^\.Lfunc_end", re.MULTILINE | re.DOTALL)
# A label, and then no other until a branch back to it.
_INNER_LOOP = re.compile(r"^(\.LBB\w+):.*\n((?:(?!\.LBB).*\n)*?\t(?:b\.\w+|cbn?z)\t.*\1\n)", re.MULTILINE)


@dataclass(frozen=True)
class InnerLoop:
    tile: str
    instructions: list[str]

    def count(self, *mnemonics: str) -> int:
        return sum(line.split()[0] in mnemonics for line in self.instructions)

    @property
    def multiply_adds(self) -> int:
        """Without a dot product, each ends in one sadalp."""
        return self.count("fmla", "sdot", "smmla", "sadalp")

    @property
    def spills(self) -> list[str]:
        return [line for line in self.instructions if re.search(r"\[(sp|x29)\b", line) or line.startswith("st")]


def inner_loops(variant: str) -> list[InnerLoop]:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "variant.s")
        flags = [*FLAGS, f"-D{variant}", *NEON_VARIANTS[variant], "-S", "-Wno-unused-command-line-argument"]
        Android("aarch64", Path(scratch)).compile(KERNELS, output, flags)
        assembly = output.read_text(encoding="utf-8")
    loops = [
        InnerLoop(function[1].replace("_", "-"), re.findall(r"^\t([a-z].*?)\s*(?://.*)?$", body, re.MULTILINE))
        for function in _TILE_FUNCTION.finditer(assembly)
        for _, body in _INNER_LOOP.findall(function[0])
    ]
    return [loop for loop in loops if loop.multiply_adds]
