"""What the model computes for one traced case. Cycles and counts cover one call of `run`."""

from typing import Literal, NamedTuple

Bottleneck = Literal["port", "dependency", "dispatch", "memory"]


class Figures(NamedTuple):
    """Cache levels are named "l1", "l2", "l3" and "dram"."""

    pipeline_cycles: float  # if every access hit L1
    memory_stall_cycles: float  # added by the bandwidth of the levels beyond L1
    floor_cycles: float  # that the multiply-adds take at the core's peak rate
    instructions: int
    multiply_adds: int  # instructions, not products
    sme_instructions: int  # if not 0, the cycles are not valid: SME has no timing model
    sme_outer_products: int  # those of sme_instructions that multiply
    cache_misses: dict[str, int]  # lines, by the level that missed
    # "l1": bytes loaded and stored. Other levels: lines read from and written back to that level.
    cache_traffic_bytes: dict[str, int]

    @property
    def cycles(self) -> float:
        return self.pipeline_cycles + self.memory_stall_cycles


class MissRun(NamedTuple):
    """Consecutive L1 misses of one instruction, at a constant stride. Runs compare by length."""

    line_count: int = 0
    stride_bytes: int = 0


class ExecutedInstruction(NamedTuple):
    offset: int  # from the start of its function
    text: str  # LLVM's syntax, with one space after the mnemonic; branch targets are relative
    category: str  # multiply-add, vector, load, store, scalar, branch or sme
    execution_count: int
    cycles: float  # by which it advanced retirement, memory stalls included
    l1_miss_count: int
    longest_miss_run: MissRun


class Bounds(NamedTuple):
    """Lower bounds on the cycles of one iteration."""

    port_pressure: dict[str, float]  # busy cycles by port, balanced over the eligible ports
    dependency_cycles: float  # of the longest loop-carried chain, through stack slots too
    dependency_chain: tuple[int, ...]  # that chain, as indices into Loop.instructions
    dispatch_cycles: float
    memory_cycles: float  # the traffic of the busiest level, at that level's bandwidth
    memory_level: str  # that level

    @property
    def port_cycles(self) -> float:
        return max(self.port_pressure.values(), default=0)

    @property
    def bottleneck(self) -> Bottleneck:
        """The greatest bound. A tie goes to the first of these."""
        cycles: dict[Bottleneck, float] = {
            "port": self.port_cycles,
            "dispatch": self.dispatch_cycles,
            "dependency": self.dependency_cycles,
            "memory": self.memory_cycles,
        }
        return max(cycles, key=lambda name: round(cycles[name], 6))


class Loop(NamedTuple):
    """A loop without the loops nested in it, or the code of a function outside all its loops.
    Every executed instruction belongs to exactly one, so their figures add up to the case's."""

    function: str
    depth: int  # 0 for the code outside the function's loops, 1 for an outermost loop
    is_innermost: bool  # False at depth 0
    iteration_count: int  # over all entries; at depth 0, the calls of the function
    instructions: tuple[ExecutedInstruction, ...]  # in address order
    figures: Figures  # of all iterations
    bounds: Bounds
