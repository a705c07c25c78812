"""Finds values that a hot loop keeps in memory instead of registers."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from convbench.annotate.operation import MemoryAccess, Operation
from convbench.annotate.results import Finding, HotLoop
from convbench.display import count, some

_MIN_OUTER_LOOP_SHARE = 0.25


class _SlotAccess(NamedTuple):
    offset: int  # of the instruction
    access: MemoryAccess
    is_on_stack: bool
    is_invariant: bool  # it has the same address in every iteration
    has_vector_data: bool

    def overlaps(self, other: "_SlotAccess") -> bool:
        first, second = self.access, other.access
        distance = second.offset - first.offset
        has_same_registers = first[:3] == second[:3]  # base, index and scale
        return has_same_registers and -second.size_bytes < distance < first.size_bytes


def _list_slot_accesses(body: Mapping[int, Operation]) -> Iterator[_SlotAccess]:
    written = {name for each in body.values() for name in (*each.writes, each.updated_base) if name}
    stack_offsets: dict[str | None, int] = {}  # of registers that point into the stack
    for offset, operation in body.items():
        for access in operation.accesses:
            if access.base in stack_offsets:
                access = access._replace(
                    base="sp", offset=access.offset + stack_offsets[access.base]
                )
            # rbp is often a general register. Locals are below it if it is the frame pointer.
            is_on_stack = access.base == "sp" or (
                access.base not in written
                and (access.base == "x29" or (access.base == "rbp" and access.offset < 0))
            )
            is_invariant = not written & {access.base, access.index_register}
            if is_on_stack or (is_invariant and access.base != "rip"):
                yield _SlotAccess(
                    offset, access, is_on_stack, is_invariant, operation.has_vector_data
                )
        for name in (*operation.writes, operation.updated_base):
            stack_offsets.pop(name, None)
        if operation.stack_offset is not None:
            stack_offsets |= dict.fromkeys(operation.writes, operation.stack_offset)


def _describe_slots(accesses: list[_SlotAccess]) -> str:
    slots = (each.access for each in accesses)
    names = (f"[{'+'.join(filter(None, slot[:2]))}{slot.offset:+#x}]" for slot in slots)
    return some(list(dict.fromkeys(names)), 4)


def _depends_on_loads(
    body: Mapping[int, Operation], stores: list[_SlotAccess], loads: list[_SlotAccess]
) -> bool:
    """Whether one of `stores` stores a value that was computed from one of `loads`."""
    store_offsets, load_offsets = ({each.offset for each in group} for group in (stores, loads))
    derived: set[str] = set()
    for offset, operation in [*body.items()] * 2:
        is_derived = offset in load_offsets or not derived.isdisjoint(operation.reads)
        if is_derived and offset in store_offsets:
            return True
        derived = derived | operation.writes if is_derived else derived - operation.writes
    return False


def is_leaf_loop(loop: HotLoop, body: Mapping[int, Operation]) -> bool:
    """Whether `body` is all that an iteration of `loop` executes."""
    return loop.is_innermost and not any(each.flow == "call" for each in body.values())


def find_spills(loop: HotLoop, body: Mapping[int, Operation]) -> list[Finding]:
    """`body` has the operations of one iteration, by their offsets. A loop around calls or other
    loops normally uses the stack, so only the vector spills of a very hot one count."""
    is_leaf = is_leaf_loop(loop, body)
    if not is_leaf and loop.share < _MIN_OUTER_LOOP_SHARE:
        return []
    accesses = list(_list_slot_accesses(body))
    loads = [each for each in accesses if not each.access.is_store]
    stores = [
        store
        for store in accesses
        if store.access.is_store
        and (
            (store.is_on_stack and store.is_invariant)
            or (store.has_vector_data and any(map(store.overlaps, loads)))
        )
    ]
    findings = []
    for is_vector in (True, False) if is_leaf else (True,):
        if not (spilled := [store for store in stores if store.has_vector_data == is_vector]):
            continue
        reloads = [load for load in loads if any(map(load.overlaps, spilled))]
        is_carried = _depends_on_loads(body, spilled, reloads)
        subject = "accumulator" if is_carried else "vector register"
        message = (
            f"spilled {subject if is_vector else 'general register'}: each iteration has "
            f"{count(len(spilled), 'store')} to {_describe_slots(spilled)} and "
            f"{count(len(reloads), 'reload')}"
        )
        if is_carried:
            message += ", so it waits for the previous iteration's store"
        offsets = tuple(sorted({each.offset for each in spilled + reloads}))
        findings.append(Finding("spill", message, offsets))

    invariants = [
        load
        for load in loads
        if load.is_on_stack and load.is_invariant and not any(map(load.overlaps, stores))
    ]
    if invariants and is_leaf:
        message = (
            f"loop invariants on the stack: each iteration has {count(len(invariants), 'load')} "
            f"from {_describe_slots(invariants)}"
        )
        findings.append(Finding("reload", message, tuple(load.offset for load in invariants)))
    return findings
