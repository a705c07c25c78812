"""Sums a simulation's per-instruction results into the figures of a case and of its loops."""

from collections.abc import Collection, Iterator

from convbench.cycles import bounds
from convbench.cycles.control_flow import build_graph
from convbench.cycles.cores import CACHE_LINE_BYTES, Core
from convbench.cycles.results import Bounds, ExecutedInstruction, Figures, Loop
from convbench.cycles.simulator import InstructionStats
from convbench.cycles.symbols import Function
from convbench.loop_nest import Region, find_regions


def compute_figures(core: Core, stats: Collection[InstructionStats]) -> Figures:
    def count_executions(timing_class_prefix: str) -> int:
        return sum(
            each.execution_count
            for each in stats
            if each.instruction.timing_class.startswith(timing_class_prefix)
        )

    multiply_adds = [each for each in stats if each.instruction.category == "multiply-add"]
    accesses = [each for each in stats if each.accessed_bytes]
    misses, traffic = {}, {"l1": sum(each.accessed_bytes for each in accesses)}
    for index, next_level in enumerate(core.level_names[1:]):
        miss_count = sum(each.miss_counts[index] for each in accesses)
        writeback_count = sum(each.writeback_counts[index] for each in accesses)
        misses[core.caches[index].name] = miss_count
        traffic[next_level] = (miss_count + writeback_count) * CACHE_LINE_BYTES
    return Figures(
        pipeline_cycles=sum(each.pipeline_cycles for each in stats),
        memory_stall_cycles=round(sum(each.memory_stall_cycles for each in accesses), 2),
        floor_cycles=max(
            bounds.compute_port_cycles(core.pipeline, multiply_adds).values(), default=0
        ),
        instructions=sum(each.execution_count for each in stats),
        multiply_adds=sum(each.execution_count for each in multiply_adds),
        sme_instructions=count_executions("sme"),
        sme_outer_products=count_executions("sme_outer_product"),
        cache_misses=misses,
        cache_traffic_bytes=traffic,
    )


def analyse_loops(
    core: Core, function: Function, stats: dict[int, InstructionStats]
) -> Iterator[Loop]:
    """`stats` has the instructions that `function` executed, by address."""
    graph = build_graph({address: each.instruction for address, each in stats.items()})
    for region in find_regions(graph, min(graph)):
        members = {address: stats[address] for address in sorted(region.addresses)}
        figures = compute_figures(core, members.values())
        iteration_count = stats[
            region.addresses[0] if region.depth else min(members)
        ].execution_count
        instructions = tuple(
            ExecutedInstruction(
                offset=address - function.address,
                text=each.instruction.text,
                category=each.instruction.category,
                execution_count=each.execution_count,
                cycles=each.pipeline_cycles + each.memory_stall_cycles,
                l1_miss_count=each.miss_counts[0],
                longest_miss_run=each.longest_miss_run,
            )
            for address, each in members.items()
        )
        yield Loop(
            function=function.name,
            depth=region.depth,
            is_innermost=region.is_innermost,
            iteration_count=iteration_count,
            instructions=instructions,
            figures=figures,
            bounds=_compute_bounds(core, region, members, figures, iteration_count),
        )


def _compute_bounds(
    core: Core,
    region: Region,
    members: dict[int, InstructionStats],
    figures: Figures,
    iteration_count: int,
) -> Bounds:
    pipeline = core.pipeline
    # The chain is that of the usual path: the instructions that most iterations execute.
    path = [
        address
        for address in region.addresses
        if region.depth and 2 * members[address].execution_count > iteration_count
    ]
    chain_cycles, chain = bounds.find_dependency_chain(
        pipeline, [members[address].instruction for address in path]
    )
    chain_addresses = {path[index] for index in chain}
    memory_cycles, memory_level = max(
        (figures.cache_traffic_bytes[level] / cache.refill_bytes_per_cycle, level)
        for cache, level in zip(core.caches, core.level_names[1:], strict=True)
    )
    port_cycles = bounds.compute_port_cycles(pipeline, members.values())
    return Bounds(
        port_pressure={port: cycles / iteration_count for port, cycles in port_cycles.items()},
        dependency_cycles=chain_cycles,
        dependency_chain=tuple(
            i for i, address in enumerate(members) if address in chain_addresses
        ),
        dispatch_cycles=bounds.compute_dispatch_cycles(pipeline, members.values())
        / iteration_count,
        memory_cycles=memory_cycles / iteration_count,
        memory_level=memory_level if memory_cycles else "l1",
    )
