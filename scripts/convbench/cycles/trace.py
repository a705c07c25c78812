"""Reads the file that the TCG plug-in writes: see native/trace_format.h."""

import mmap
from pathlib import Path
from typing import NamedTuple

INSTRUCTION_BYTES = 4


class Block(NamedTuple):
    """Straight-line code as qemu translates it. Blocks may overlap."""

    address: int
    opcodes: tuple[int, ...]


class Trace(NamedTuple):
    blocks: list[Block]
    events: memoryview  # of 64-bit words; writable, as ctypes requires


def read_trace(path: Path) -> Trace:
    with path.open("rb") as file:
        words = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)).cast("Q")
    event_count = words[-1]
    blocks = []
    index = event_count
    while index < len(words) - 1:
        end = index + 2 + words[index + 1]
        blocks.append(Block(words[index], tuple(words[index + 2 : end])))
        index = end
    return Trace(blocks, words[:event_count])
