"""Reads a running process's code from its memory, so that generated code is covered too."""

import os
import re
import struct
import tempfile
from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from convbench.annotate import host
from convbench.loop_nest import Graph

_PT_LOAD, _PT_GNU_EH_FRAME = 1, 0x6474E550
_PF_X = 1
_EH_FRAME_HEADER = b"\x01\x1b\x03\x3b"  # version 1, and a table of 32-bit offsets from the header
_CHUNK_BYTES = 8192
_MAX_INSTRUCTION_BYTES = 15


class Function(NamedTuple):
    name: str
    start: int
    end: int
    has_entry: bool  # if not, this is a range of code whose functions are unknown


class _Mapping(NamedTuple):
    start: int
    end: int
    file_offset: int
    path: str


class _Module(NamedTuple):
    bias: int  # added by the loader to link-time addresses
    symbols: list[Function]  # ascending
    unwind_starts: list[int]  # ascending; a stripped file still has them


def _read_symbols(path: str, bias: int) -> list[Function]:
    """Symbols without a size are left out, and the code after them is named by its offset."""
    output = "".join(
        host.run_binutil("nm", "-pSC", "--defined-only", *options, path, may_fail=True)
        for options in ((), ("-D",))
    )
    return sorted(
        {
            Function(name, bias + int(start, 16), bias + int(start, 16) + int(size, 16), True)
            for start, size, name in re.findall(r"^(\w+) (\w{2,}) [tTwWi] ([^@\n]+)", output, re.M)
        },
        key=lambda function: (function.start, function.name),
    )


class ProcessCode:
    def __init__(self, pid: int) -> None:
        self._memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
        maps = os.fsdecode(Path(f"/proc/{pid}/maps").read_bytes())
        self._mappings = [
            _Mapping(int(start, 16), int(end, 16), int(offset, 16), path)
            for start, end, offset, path in re.findall(
                r"^(\w+)-(\w+) \S+ (\w+) \S+ \d+ *(.*)", maps, re.M
            )
        ]
        self._modules: dict[str, _Module] = {}
        self.texts: dict[int, str] = {}  # of the instructions that have been disassembled
        self._next_addresses: dict[int, int] = {}

    def close(self) -> None:
        os.close(self._memory)

    def read_bytes(self, address: int, size_bytes: int) -> bytes:
        """Returns no bytes if `address` is not mapped."""
        try:
            return os.pread(self._memory, size_bytes, address)
        except (OSError, OverflowError):
            return b""

    def _load_module(self, mapping: _Mapping) -> _Module:
        """`mapping` holds code. The process may also have mapped its file as data."""
        first = min(
            (each for each in self._mappings if each.path == mapping.path),
            key=lambda each: each.file_offset,
        )
        header = self.read_bytes(first.start, 64)
        if not header.startswith(b"\x7fELF"):
            return _Module(0, [], [])
        table_offset, segment_count = struct.unpack_from("<Q16xH", header, 32)
        table = self.read_bytes(first.start + table_offset, 56 * segment_count)
        bias, frames, starts = 0, 0, []
        for kind, flags, offset, address, size_bytes in struct.iter_unpack("<IIQQ8xQ16x", table):
            start = mapping.start - mapping.file_offset + offset
            if (
                kind == _PT_LOAD
                and flags & _PF_X
                and -size_bytes < start - mapping.start < (mapping.end - mapping.start)
            ):
                bias = start - address
            elif kind == _PT_GNU_EH_FRAME:
                frames = address
        frames += bias
        if (frame_header := self.read_bytes(frames, 12)).startswith(_EH_FRAME_HEADER):
            table = self.read_bytes(frames + 12, 8 * int.from_bytes(frame_header[8:], "little"))
            starts = [frames + offset for (offset,) in struct.iter_unpack("<i4x", table)]
        return _Module(bias, _read_symbols(mapping.path, bias), starts)

    def find_function(self, address: int) -> Function | None:
        """Returns None if `address` is no longer mapped."""
        index = bisect_right(self._mappings, address, key=lambda mapping: mapping.start) - 1
        if index < 0 or address >= (mapping := self._mappings[index]).end:
            return None
        if not mapping.path.startswith("/"):
            return Function(mapping.path or "generated code", mapping.start, mapping.end, False)
        if mapping.path not in self._modules:
            self._modules[mapping.path] = self._load_module(mapping)
        bias, symbols, starts = self._modules[mapping.path]
        index = bisect_right(symbols, address, key=lambda function: function.start) - 1
        if index >= 0 and address < symbols[index].end:
            return symbols[index]
        file_name = Path(mapping.path).name
        if not (index := bisect_right(starts, address)):
            return Function(file_name, mapping.start, mapping.end, False)
        start, end = starts[index - 1], starts[index] if index < len(starts) else mapping.end
        return Function(f"{file_name}+{start - bias:#x}", start, end, True)

    def _disassemble(self, start: int, limit: int) -> None:
        """`start` is the address of an instruction. Data further on may be decoded too, and then
        the instructions after it are decoded again when control flow reaches them."""
        end = min(start + _CHUNK_BYTES, limit)
        with tempfile.NamedTemporaryFile(prefix="convbench-") as file:
            file.write(self.read_bytes(start, end - start).ljust(end - start, b"\0"))
            file.write(bytes(2 * _MAX_INSTRUCTION_BYTES))
            file.flush()
            options = ("-Dz", "-b", "binary", "--no-show-raw-insn", f"--adjust-vma={start:#x}")
            output = host.run_binutil("objdump", *options, *host.OBJDUMP_OPTIONS, file.name)
        lines = [
            (int(address, 16), " ".join(re.split(r" # |//|;", text)[0].split()))
            for address, text in re.findall(r"^ *([0-9a-f]+):\t(.*)", output, re.M)
        ]
        for (address, text), (next_address, _) in pairwise(lines):
            if next_address <= end or address == start:
                self.texts[address], self._next_addresses[address] = text, next_address

    def build_graph(self, function: Function, roots: Iterable[int]) -> Graph:
        """Follows control flow within `function` from its entry and from the instructions at
        `roots`. Every loop around a root is reachable from it."""
        graph: dict[int, list[int]] = {}
        pending = sorted({*roots, *[function.start] * function.has_entry}, reverse=True)
        while pending:
            if (address := pending.pop()) in graph:
                continue
            if address not in self.texts:
                self._disassemble(address, function.end)
            operation = host.decode(self.texts[address])
            targets = [] if operation.target is None else [operation.target]
            if operation.flow not in ("jump", "end"):
                targets.append(self._next_addresses[address])
            graph[address] = [each for each in targets if function.start <= each < function.end]
            pending += graph[address]
        return graph
