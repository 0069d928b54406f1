"""Shares out an estimate's cycles among functions."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from emulation.counting import Block
from emulation.pricing import Estimate, PricedLoop

# In a stripped library, hot blocks this close are taken to be of one function.
_GAP_BYTES = 512


def function_names(estimate: Estimate) -> dict[Block, str]:
    by_file = defaultdict(set)
    for priced in estimate.loops:
        for block in priced.loop.blocks:
            by_file[block.file].add(block)
    return {block: name for file, blocks in by_file.items() for block, name in _named(file, sorted(blocks))}


def function_rows(estimate: Estimate) -> Iterator[dict[str, str]]:
    """The costliest first. A loop that crosses functions is shared out by their instructions."""
    names = function_names(estimate)
    cycles: dict[str, float] = defaultdict(float)
    mnemonics: dict[str, Counter[str]] = defaultdict(Counter)
    for priced in estimate.loops:
        lines = iter(priced.assembly.splitlines())
        for block in priced.loop.blocks:
            cycles[names[block]] += priced.cycles * block.instructions / priced.loop.length
            for _, line in zip(range(block.instructions), lines, strict=False):
                mnemonics[names[block]][line.split()[0]] += priced.loop.count
    for name in sorted(cycles, key=lambda name: -cycles[name]):
        total = mnemonics[name].total()
        yield {
            "function": name,
            "Mcycles": f"{cycles[name] / 1e6:.3f}",
            "share": f"{cycles[name] / estimate.cycles:.1%}",
            "M instructions": f"{total / 1e6:.3f}",
            "IPC": f"{total / cycles[name]:.2f}",
            "commonest": ", ".join(f"{word} {count / total:.0%}" for word, count in mnemonics[name].most_common(4)),
        }


def loop_listings(estimate: Estimate) -> Iterator[str]:
    """The costliest first."""
    names = function_names(estimate)

    def listing(priced: PricedLoop) -> str:
        loop, functions = priced.loop, ", ".join(dict.fromkeys(names[block] for block in priced.loop.blocks))
        return (
            f"{functions}: {priced.cycles / estimate.cycles:.1%}, {loop.count:,} passes of {loop.length} instructions"
            f" in {priced.cycles_per_pass:.1f} cycles\n{priced.assembly}"
        )

    return map(listing, sorted(estimate.loops, key=lambda priced: -priced.cycles))


def _named(file: Path, blocks: Iterable[Block]) -> Iterator[tuple[Block, str]]:
    symbols = _symbols(file)
    name, end = "", -_GAP_BYTES
    for block in blocks:
        if index := bisect(symbols, block.offset, key=lambda symbol: symbol[0]):
            name = symbols[index - 1][1]
        elif block.offset >= end + _GAP_BYTES:
            name = f"{file.name}+{block.offset:#x}"
        end = max(end, block.offset + block.size)
        yield block, name


def _symbols(file: Path) -> list[tuple[int, str]]:
    """Each function's offset in the file, in order."""
    with file.open("rb") as stream:
        elf = ELFFile(stream)
        table, text = elf.get_section_by_name(".symtab"), elf.get_section_by_name(".text")
        if not isinstance(table, SymbolTableSection) or text is None:
            return []
        return sorted(
            (symbol["st_value"] - text["sh_addr"] + text["sh_offset"], symbol.name)
            for symbol in table.iter_symbols()
            if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_size"]
        )
