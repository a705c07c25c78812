"""Finds the loop-carried dependency chain that limits a loop, on a core with unlimited ports."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

# A chain that rotates through registers repeats after at most 4 iterations; 12 is a multiple.
_ITERATION_COUNT = 12

# For each register that an instruction writes: its source registers, each with its latency.
Dependencies = Mapping[Hashable, Sequence[tuple[Hashable, int]]]


class _Value(NamedTuple):
    ready_cycle: int = 0
    producer: int = -1  # the key of an instruction
    source: "_Value | None" = None  # the operand that this instruction waited for


def _execute_iteration(body: Mapping[int, Dependencies], values: dict[Hashable, _Value]) -> None:
    initial = _Value()
    for key, dependencies in body.items():
        results = {}
        for destination, sources in dependencies.items():
            source, latency = max(
                ((values.get(register, initial), latency) for register, latency in sources),
                key=lambda operand: operand[0].ready_cycle + operand[1],
                default=(initial, 0),
            )
            results[destination] = _Value(source.ready_cycle + latency, key, source)
        values |= results


def find_longest_chain(body: Mapping[int, Dependencies]) -> tuple[float, set[int]]:
    """`body` has the instructions of one iteration, in order. Returns the cycles that each
    iteration adds, and the keys of the instructions on the chain that determines them."""
    values: dict[Hashable, _Value] = {}
    for _ in range(_ITERATION_COUNT):
        _execute_iteration(body, values)
    warm_values = dict(values)
    for _ in range(_ITERATION_COUNT):
        _execute_iteration(body, values)
    if not values:
        return 0, set()
    cycles, last_value = max(
        (
            (value.ready_cycle - warm_values[name].ready_cycle, value)
            for name, value in values.items()
        ),
        key=lambda item: (item[0], item[1].ready_cycle),
    )
    # An instruction that only consumes the chain's result occurs once on the path.
    visit_counts: Counter[int] = Counter()
    value: _Value | None = last_value
    while value:
        visit_counts[value.producer] += 1
        value = value.source
    return cycles / _ITERATION_COUNT, {key for key, count in visit_counts.items() if count > 1}
