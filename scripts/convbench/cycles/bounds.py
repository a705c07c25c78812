"""Lower bounds on cycles, each from one resource of the pipeline alone."""

from collections import Counter
from collections.abc import Iterable, Sequence

from convbench.cycles.decoder import Instruction
from convbench.cycles.pipelines import Pipeline
from convbench.cycles.simulator import InstructionStats
from convbench.dependency_chain import Dependencies, find_longest_chain


def compute_port_cycles(pipeline: Pipeline, stats: Iterable[InstructionStats]) -> dict[str, float]:
    """Returns each port's busy cycles if the micro-ops are spread as evenly as their eligible
    ports allow."""
    loads: Counter[int] = Counter()
    for each in stats:
        for port_mask in pipeline.get_cost(each.instruction).port_masks:
            loads[port_mask] += each.execution_count
    port_cycles = {}
    while loads:
        unions = {0}
        for port_mask in loads:
            unions |= {union | port_mask for union in unions if union & port_mask or not union}
        cycles, busiest = max(
            (sum(n for mask, n in loads.items() if not mask & ~union) / union.bit_count(), union)
            for union in unions - {0}
        )
        for index, name in enumerate(pipeline.port_names):
            if busiest >> index & 1:
                port_cycles[name] = cycles
        remaining: Counter[int] = Counter()
        for port_mask, count in loads.items():
            if port_mask & ~busiest:
                remaining[port_mask & ~busiest] += count
        loads = remaining
    return port_cycles


def compute_dispatch_cycles(pipeline: Pipeline, stats: Iterable[InstructionStats]) -> float:
    slot_count = sum(
        each.execution_count * pipeline.get_cost(each.instruction).dispatch_slot_count
        for each in stats
    )
    return slot_count / pipeline.dispatch_width


def _get_dependencies(pipeline: Pipeline, instruction: Instruction) -> Dependencies:
    cost = pipeline.get_cost(instruction)
    sources = [(register, cost.latency) for register in instruction.sources]
    sources.append((instruction.accumulator, cost.accumulator_latency))
    base = instruction.updated_base
    return {
        **dict.fromkeys(instruction.destinations, sources),
        **({base: [(base, 1), (instruction.base_increment, 1)]} if base else {}),
    }


def find_dependency_chain(
    pipeline: Pipeline, body: Sequence[Instruction]
) -> tuple[float, set[int]]:
    """Returns the cycles that each iteration of `body` adds, and the indices of the instructions
    on the chain that determines them."""
    return find_longest_chain(dict(enumerate(_get_dependencies(pipeline, each) for each in body)))
