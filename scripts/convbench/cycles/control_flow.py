"""The control-flow graph of the instructions that one function executed."""

from collections.abc import Iterator, Mapping

from convbench.cycles.decoder import Instruction
from convbench.cycles.trace import INSTRUCTION_BYTES
from convbench.loop_nest import Graph


def build_graph(instructions: Mapping[int, Instruction]) -> Graph:
    return {
        address: [
            target for target in _get_successors(address, instruction) if target in instructions
        ]
        for address, instruction in instructions.items()
    }


def _get_successors(address: int, instruction: Instruction) -> Iterator[int]:
    """A call continues with the next instruction."""
    mnemonic = instruction.mnemonic
    if instruction.category == "branch" and mnemonic != "bl" and "#" in instruction.text:
        yield address + int(instruction.text.rpartition("#")[2], 0)
    if mnemonic != "b" and not mnemonic.startswith(("br", "ret")):
        yield address + INSTRUCTION_BYTES
