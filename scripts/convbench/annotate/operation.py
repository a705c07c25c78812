"""The effects of an instruction, in the terms that x86.py and aarch64.py share."""

from collections.abc import Mapping
from typing import Literal, NamedTuple


class MemoryAccess(NamedTuple):
    """The address is base + index_register * scale + offset."""

    base: str | None
    index_register: str | None
    scale: int
    offset: int
    size_bytes: int
    is_store: bool

    def get_address(self, registers: Mapping[str, int]) -> int | None:
        """Returns None if the address depends on a register that `registers` lacks."""
        if any(name and name not in registers for name in (self.base, self.index_register)):
            return None
        base, index = (registers[name] if name else 0 for name in (self.base, self.index_register))
        return (base + index * self.scale + self.offset) % (1 << 64)


class Operation(NamedTuple):
    """Registers have one name for all their widths. Vector registers are v0, v1 and so on."""

    category: str
    reads: frozenset[str] = frozenset()  # without those that only form an address
    writes: frozenset[str] = frozenset()
    accesses: tuple[MemoryAccess, ...] = ()
    latency: int = 1  # in cycles, typical of recent out-of-order cores
    flow: Literal["next", "branch", "jump", "call", "end"] = "next"
    target: int | None = None  # of a branch or a jump, if it is printed as an address
    updated_base: str | None = None  # by pre- or post-indexing
    stack_offset: int | None = None  # set if the result is the stack pointer plus this

    @property
    def has_vector_data(self) -> bool:
        return any(is_vector_register(name) for name in self.reads | self.writes)


def is_vector_register(name: str) -> bool:
    return name.startswith("v")
