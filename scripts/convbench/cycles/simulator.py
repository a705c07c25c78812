"""Calls the C simulator of native/, whose structures it repeats."""

import ctypes
import functools
from ctypes import c_double, c_uint8, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass, field
from operator import add
from typing import NamedTuple

from convbench.cycles.cores import CACHE_LINE_BYTES, Core
from convbench.cycles.decoder import Instruction, decode
from convbench.cycles.host_tools import build_simulator
from convbench.cycles.pipelines import Pipeline
from convbench.cycles.results import MissRun
from convbench.cycles.trace import INSTRUCTION_BYTES, Trace

_MAX_CACHE_COUNT = 3
_PIPELINE_FIELDS = (
    *("dispatch_width", "taken_branch_cycles", "window_size", "vector_rename_count"),
    *("vector_rename_width", "issue_queue_size", "issue_delay", "vector_port_mask"),
)


class _Instruction(ctypes.Structure):
    _fields_ = (
        ("port_masks", c_uint32 * 24),
        ("sources", c_uint8 * 8),
        ("destinations", c_uint8 * 4),
        ("micro_op_count", c_uint8),
        ("source_count", c_uint8),
        ("destination_count", c_uint8),
        ("dispatch_slot_count", c_uint8),
        ("latency", c_uint8),
        ("accumulator", c_uint8),
        ("accumulator_delay", c_uint8),
        ("updated_base", c_uint8),
        ("base_increment", c_uint8),
        ("vector_result_count", c_uint8),
    )


class _MissRun(ctypes.Structure):
    _fields_ = (("stride_lines", ctypes.c_int64), ("line_count", ctypes.c_int64))


class _InstructionStats(ctypes.Structure):
    _fields_ = (
        ("pipeline_cycles", c_uint64),
        ("accessed_bytes", c_uint64),
        ("miss_counts", c_uint64 * _MAX_CACHE_COUNT),
        ("writeback_counts", c_uint64 * _MAX_CACHE_COUNT),
        ("memory_stall_cycles", c_double),
        ("last_missed_line", ctypes.c_int64),
        ("current_run", _MissRun),
        ("longest_run", _MissRun),
    )


class _Block(ctypes.Structure):
    _fields_ = (
        ("address", c_uint64),
        ("first_instruction", c_uint32),
        ("instruction_count", c_uint32),
        ("execution_count", c_uint32),
        ("first_predecessor", c_uint32),
    )


class _CacheConfig(ctypes.Structure):
    _fields_ = (("set_count", c_uint32), ("way_count", c_uint32), ("transfer_cycles", c_double))


class _Simulation(ctypes.Structure):
    _fields_ = (
        ("events", c_void_p),
        ("event_count", c_uint64),
        ("blocks", c_void_p),
        ("instructions", c_void_p),
        ("stats", c_void_p),
        *((name, c_uint32) for name in _PIPELINE_FIELDS),
        ("cache_count", c_uint32),
        ("caches", _CacheConfig * _MAX_CACHE_COUNT),
    )


@dataclass
class InstructionStats:
    """Of all executions of the instruction at one address. The lists have an item per cache."""

    instruction: Instruction
    execution_count: int = 0
    pipeline_cycles: int = 0
    memory_stall_cycles: float = 0
    accessed_bytes: int = 0
    miss_counts: list[int] = field(default_factory=lambda: [0] * _MAX_CACHE_COUNT)
    writeback_counts: list[int] = field(default_factory=lambda: [0] * _MAX_CACHE_COUNT)
    longest_miss_run: MissRun = field(default_factory=MissRun)


class Simulation(NamedTuple):
    stats: dict[int, InstructionStats]  # by address
    call_targets: list[int]  # addresses that were first reached by a call or an indirect jump


@functools.cache
def load_simulator() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build_simulator()))
    library.simulate_trace.restype = ctypes.c_bool
    return library


@functools.cache
def encode_instruction(pipeline: Pipeline, opcode: int) -> bytes:
    instruction = decode(opcode)
    cost = pipeline.get_cost(instruction)
    return bytes(
        _Instruction(
            port_masks=cost.port_masks,
            sources=instruction.sources,
            destinations=instruction.destinations,
            micro_op_count=len(cost.port_masks),
            source_count=len(instruction.sources),
            destination_count=len(instruction.destinations),
            dispatch_slot_count=cost.dispatch_slot_count,
            latency=cost.latency,
            accumulator=instruction.accumulator,
            accumulator_delay=cost.latency - cost.accumulator_latency,
            updated_base=instruction.updated_base,
            base_increment=instruction.base_increment,
            vector_result_count=instruction.vector_result_count,
        )
    )


def simulate_trace(core: Core, trace: Trace) -> Simulation:
    """Models `trace` as one of many consecutive calls, so with warm caches and a full pipeline."""
    pipeline = core.pipeline
    opcodes: list[int] = []
    blocks = (_Block * len(trace.blocks))()
    for index, block in enumerate(trace.blocks):
        blocks[index] = _Block(block.address, len(opcodes), len(block.opcodes))
        opcodes += block.opcodes
    encoded = bytearray().join(encode_instruction(pipeline, opcode) for opcode in opcodes)
    stats = (_InstructionStats * len(opcodes))()
    simulation = _Simulation(
        events=ctypes.addressof(c_uint64.from_buffer(trace.events)),
        event_count=len(trace.events),
        blocks=ctypes.addressof(blocks),
        instructions=ctypes.addressof(_Instruction.from_buffer(encoded)),
        stats=ctypes.addressof(stats),
        **{name: getattr(pipeline, name) for name in _PIPELINE_FIELDS},
        cache_count=len(core.caches),
        caches=tuple(
            (cache.set_count, cache.way_count, CACHE_LINE_BYTES / cache.refill_bytes_per_cycle)
            for cache in core.caches
        ),
    )
    if not load_simulator().simulate_trace(ctypes.byref(simulation)):
        raise MemoryError
    return _merge_blocks(trace, list(blocks), list(stats))


def _merge_blocks(
    trace: Trace, results: list[_Block], stats: list[_InstructionStats]
) -> Simulation:
    simulation = Simulation({}, [])
    for block, result in zip(trace.blocks, results, strict=True):
        if not result.execution_count:
            continue
        caller = decode(trace.blocks[result.first_predecessor].opcodes[-1])
        if caller.mnemonic.startswith(("bl", "br")):
            simulation.call_targets.append(block.address)
        for index, opcode in enumerate(block.opcodes):
            address = block.address + index * INSTRUCTION_BYTES
            total = simulation.stats.setdefault(address, InstructionStats(decode(opcode)))
            part = stats[result.first_instruction + index]
            total.execution_count += result.execution_count
            total.pipeline_cycles += part.pipeline_cycles
            if part.accessed_bytes:
                total.memory_stall_cycles += part.memory_stall_cycles
                total.accessed_bytes += part.accessed_bytes
                total.miss_counts = [*map(add, total.miss_counts, part.miss_counts)]
                total.writeback_counts = [*map(add, total.writeback_counts, part.writeback_counts)]
                stride_bytes = abs(part.longest_run.stride_lines) * CACHE_LINE_BYTES
                run = MissRun(part.longest_run.line_count, stride_bytes)
                total.longest_miss_run = max(total.longest_miss_run, run)
    return simulation
