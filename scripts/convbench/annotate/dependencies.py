"""Finds the loop-carried dependency chain that limits an innermost loop."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from convbench.annotate.operation import Operation, is_vector_register
from convbench.annotate.results import Finding
from convbench.dependency_chain import Dependencies, find_longest_chain
from convbench.display import count

# Without a core's model, these rates stand for any recent out-of-order core.
_DISPATCH_WIDTH, _MULTIPLY_ADD_PORTS, _VECTOR_PORTS, _LOAD_PORTS, _STORE_PORTS = 6, 2, 3, 2, 1
_LOAD_LATENCY = 4
_MIN_LATENCY_RATIO = 2
_TIE_RATIO = 0.8


class ChainBounds(NamedTuple):
    """Lower bounds on the cycles of one iteration."""

    chain_cycles: float
    other_cycles: float  # the greatest of ports, dispatch and memory
    arithmetic_cycles: float = 0  # 0 to estimate it


def _get_dependencies(operation: Operation) -> Dependencies:
    sources = [(name, operation.latency) for name in sorted(operation.reads)]
    address_latency = _LOAD_LATENCY + operation.latency
    for access in operation.accesses:
        sources += [(name, address_latency) for name in access[:2] if name]
    return dict.fromkeys(sorted(operation.writes), sources)


def _get_arithmetic_cycles(body: Mapping[int, Operation]) -> float:
    categories = Counter(operation.category for operation in body.values())
    return max(
        categories["multiply-add"] / _MULTIPLY_ADD_PORTS,
        (categories["multiply-add"] + categories["vector"]) / _VECTOR_PORTS,
    )


def _get_throughput_cycles(body: Mapping[int, Operation]) -> float:
    categories = Counter(operation.category for operation in body.values())
    accesses = Counter(access.is_store for each in body.values() for access in each.accesses)
    return max(
        1,
        (len(body) - categories["branch"]) / _DISPATCH_WIDTH,  # it fuses with its comparison
        _get_arithmetic_cycles(body),
        accesses[False] / _LOAD_PORTS,
        accesses[True] / _STORE_PORTS,
    )


def _count_accumulators(body: Mapping[int, Operation]) -> int:
    """Counts the vector registers that carry a value from one iteration to the next."""
    live_in: set[str] = set()
    written: set[str] = set()
    for operation in body.values():
        live_in |= operation.reads - written
        written |= operation.writes
    return sum(map(is_vector_register, live_in & written))


def judge_chain(
    body: Mapping[int, Operation], chain: Iterable[int], bounds: ChainBounds, min_ratio: float
) -> list[Finding]:
    """`chain` has offsets. It is a fault if it takes `min_ratio` times the other bounds. A single
    accumulator is one even if it only ties with them, since more would share that overhead."""
    offsets = tuple(sorted(chain))
    accumulator_count = _count_accumulators(body)
    is_arithmetic = any(body[offset].has_vector_data for offset in offsets if offset in body)
    is_single = accumulator_count <= 1 or not is_arithmetic
    arithmetic_cycles = bounds.arithmetic_cycles or _get_arithmetic_cycles(body)
    if (
        is_arithmetic
        and is_single
        and bounds.chain_cycles >= _MIN_LATENCY_RATIO * arithmetic_cycles
    ):
        min_ratio = _TIE_RATIO
    if bounds.chain_cycles < min_ratio * bounds.other_cycles:
        return []
    message = (
        f"{'single dependency chain' if is_single else 'too few dependency chains'}: each "
        f"iteration waits about {bounds.chain_cycles:.3g} cycles for "
        f"{count(len(offsets), 'instruction')} of the previous one"
    )
    if is_arithmetic:
        message += (
            f", and its arithmetic needs about {arithmetic_cycles:.2g}; "
            f"use more than {count(max(accumulator_count, 1), 'accumulator')}"
        )
    return [Finding("dependency_chain", message, offsets)]


def find_dependency_chain(body: Mapping[int, Operation]) -> list[Finding]:
    """For a core without a model. `body` has the operations of one iteration, by their offsets."""
    chain_cycles, chain = find_longest_chain(
        {offset: _get_dependencies(operation) for offset, operation in body.items()}
    )
    bounds = ChainBounds(chain_cycles, _get_throughput_cycles(body))
    return judge_chain(body, chain, bounds, _MIN_LATENCY_RATIO)
