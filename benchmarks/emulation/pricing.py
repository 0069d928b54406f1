"""Disassembles the hot loops, and has llvm-mca price one pass of each in its steady state."""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from edgekit.core.errors import EdgekitError
from emulation import binaries
from emulation.cores import Core
from emulation.counting import Block, Loop

# Older ones lack some of the cores.
LLVM = 22
PRICED_SHARE = 0.995
# Enough instructions to fill a core's reorder buffer.
_WARM_UP = 512
# A trap, which no block that ran can hold, marks the end of each.
_TRAPS = {"aarch64": (bytes(4), "udf\t#0"), "x86_64": (b"\x0f\x0b", "ud2")}
# By default a call costs 100 cycles, but here the function's own blocks follow it.
_MCA_OPTIONS = ("-all-views=0", "-summary-view", "-call-latency=1")
# llvm-mca holds an arm64 load's update of its pointer behind earlier loads, which made one of XNNPACK's loops for the
# Cortex-A55 four times as slow. So such loads and stores are priced without the update.
_POINTER_UPDATE = re.compile(r"(\[(?:x\d+|sp)[^]]*\])(?:!|, \S+)$", re.MULTILINE)


@dataclass(frozen=True)
class PricedLoop:
    loop: Loop
    assembly: str
    cycles_per_pass: float

    @property
    def cycles(self) -> float:
        return self.loop.count * self.cycles_per_pass


@dataclass(frozen=True)
class Estimate:
    loops: list[PricedLoop]
    instructions: int

    @property
    def priced_share(self) -> float:
        return sum(priced.loop.count * priced.loop.length for priced in self.loops) / self.instructions

    @property
    def cycles(self) -> float:
        """The other instructions are taken to cost the mean of the priced ones."""
        return sum(priced.cycles for priced in self.loops) / self.priced_share


def estimate(loops: Sequence[Loop], core: Core) -> Estimate:
    """`loops` has those that ran the most instructions first."""
    total, covered, hot = sum(loop.count * loop.length for loop in loops), 0, []
    for loop in loops:
        if covered < PRICED_SHARE * total:
            hot.append(loop)
            covered += loop.count * loop.length
    listings = _disassemble(list({block for loop in hot for block in loop.blocks}), core)
    texts = ["".join(listings[block] for block in loop.blocks) for loop in hot]
    cycles = _prices([_POINTER_UPDATE.sub(r"\1", text) for text in texts], core)
    return Estimate([PricedLoop(*each) for each in zip(hot, texts, cycles, strict=True)], total)


def _prices(texts: Sequence[str], core: Core) -> list[float]:
    """The cycles that each loop's later passes add, which leaves out filling and draining the pipeline."""
    path = binaries.CACHE / f"prices-{core.name}-{binaries.digest(LLVM, _WARM_UP, _MCA_OPTIONS)}.json"
    known: dict[str, float] = json.loads(path.read_text()) if path.exists() else {}
    by_passes = defaultdict(list)
    for text in dict.fromkeys(texts):
        if binaries.digest(text) not in known:
            # A call has one number of iterations, so powers of two make few calls.
            by_passes[2 ** (_WARM_UP // text.count("\n")).bit_length()].append(text)
    for passes, batch in by_passes.items():
        once, twice = (_total_cycles(batch, core, iterations) for iterations in (passes, 2 * passes))
        for text, first, both in zip(batch, once, twice, strict=True):
            known[binaries.digest(text)] = (both - first) / passes
    if by_passes:
        with binaries.staged(path) as output:
            output.write_text(json.dumps(known))
    return [known[binaries.digest(text)] for text in texts]


def _total_cycles(texts: Iterable[str], core: Core, iterations: int) -> list[int]:
    comment = "//" if core.machine == "aarch64" else "#"
    source = "".join(f"{comment} LLVM-MCA-BEGIN\n{text}{comment} LLVM-MCA-END\n" for text in texts)
    options = [f"-mtriple={core.machine}", f"-mcpu={core.name}", f"-iterations={iterations}", *_MCA_OPTIONS]
    return [int(cycles) for cycles in re.findall(r"Total Cycles:\s+(\d+)", llvm("mca", options, source))]


def _disassemble(blocks: Sequence[Block], core: Core) -> dict[Block, str]:
    trap, trap_text = _TRAPS[core.machine]
    source = "\n".join(" ".join(map(hex, _code(block) + trap)) for block in blocks)
    listing = llvm("mc", ["--disassemble", f"-triple={core.machine}", f"-mcpu={core.name}"], source)
    texts = re.sub(r"(?m)\s+(//|# ).*|^\t\.text\n", "", listing).split(f"\t{trap_text}\n")[:-1]
    return dict(zip(blocks, texts, strict=True))


def _code(block: Block) -> bytes:
    with block.file.open("rb") as file:
        file.seek(block.offset)
        return file.read(block.size)


def llvm(tool: str, options: Sequence[str], source: str = "") -> str:
    command = [binaries.program(f"llvm-{tool}-{LLVM}", f"llvm-{LLVM}"), *options]
    result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    # Both tools go on past an instruction that they cannot read, which would then be free.
    if result.returncode or re.search("error:|invalid instruction", result.stderr):
        raise EdgekitError(f"llvm-{tool} failed: {result.stderr[:500]}")
    return result.stdout
