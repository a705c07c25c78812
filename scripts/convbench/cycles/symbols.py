"""Names the functions that a trace ran in."""

import functools
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from convbench.cycles.simulator import InstructionStats, Simulation
from convbench.elf import open_elf

_SHF_EXECINSTR = 0x4


class Function(NamedTuple):
    name: str  # without a symbol, its file and its offset there
    address: int


@functools.cache
def _read_functions(path: str) -> list[tuple[int, int, str]]:
    """Returns (start, end, name), sorted. A stripped library has only its dynamic symbols."""
    with open_elf(Path(path)) as elf:
        tables: list[Any] = [*elf.iter_sections("SHT_SYMTAB"), *elf.iter_sections("SHT_DYNSYM")]
        code_sections = {
            index
            for index, section in enumerate(elf.iter_sections())
            if section["sh_flags"] & _SHF_EXECINSTR
        }
        # Selecting by section includes assembly functions that declare no symbol type.
        return sorted(
            (symbol["st_value"], symbol["st_value"] + size, symbol.name.partition("@")[0])
            for table in tables[:1]
            for symbol in table.iter_symbols()
            if symbol["st_shndx"] in code_sections and (size := symbol["st_size"])
        )


def _find_function(address: int, segments: Sequence[Any], call_targets: Sequence[int]) -> Function:
    """`call_targets` is sorted. Without a symbol, the function starts at the nearest of them."""
    index = bisect_right(call_targets, address)
    entry = call_targets[index - 1] if index else 0
    for segment in segments:
        if segment["start"] <= address < segment["end"]:
            bias, functions = segment["bias"], _read_functions(segment["path"])
            index = bisect_right(functions, address - bias, key=lambda function: function[0]) - 1
            if index >= 0 and address - bias < functions[index][1]:
                return Function(functions[index][2], functions[index][0] + bias)
            entry = max(entry, segment["start"])
            return Function(f"{Path(segment['path']).name}+{entry - bias:#x}", entry)
    return Function("generated code", entry)


def group_by_function(
    simulation: Simulation, segments: Sequence[Any]
) -> dict[Function, dict[int, InstructionStats]]:
    """`segments` is the reply to a `trace` request: see bench/worker/tracer.h."""
    segments = [segment for segment in segments if Path(segment["path"]).is_file()]
    call_targets = sorted(simulation.call_targets)
    functions: dict[Function, dict[int, InstructionStats]] = {}
    for address, stats in simulation.stats.items():
        functions.setdefault(_find_function(address, segments, call_targets), {})[address] = stats
    return functions
