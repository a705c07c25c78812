"""Each microarchitecture's ports and instruction timings.

Latencies and ports start from LLVM 22's scheduling models. docs/cycles.md says which values were
chosen by hardware timings. A change here needs new errors in cores.py and a new version in rows.py.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from convbench.cycles.decoder import Instruction


class Timing(NamedTuple):
    latency: int
    micro_ops: str  # the port group of each; a micro-op takes one port for one cycle
    accumulator_latency: int | None = None  # from an accumulator to the result; default: `latency`
    wide_micro_ops: str | None = None  # with a 128-bit operand; default: `micro_ops`
    wide_slot_count: int = 1  # dispatch slots, with a 128-bit operand


class Cost(NamedTuple):
    port_masks: tuple[int, ...]  # for each micro-op, its eligible ports
    latency: int
    accumulator_latency: int
    dispatch_slot_count: int


@dataclass(frozen=True, eq=False)
class Pipeline:
    port_groups: Mapping[str, str]  # the ports of each group; a port's name is a group too
    timings: Mapping[str, Timing]  # by Instruction.timing_class
    dispatch_width: int  # slots a cycle
    taken_branch_cycles: int = 1  # from the branch's dispatch to its target's
    indirect_branch_cycles: int = 0  # further cycles, if the target is in a register
    pairs_share_slot: bool = False  # a load or store of two 128-bit registers takes one slot
    window_size: int = 0  # of the reorder buffer; 0 if in-order, which needs none of the following
    vector_rename_count: int = 0  # vector results in flight
    vector_rename_width: int = 0  # vector results dispatched in a cycle
    issue_queue_size: int = 0  # for each port
    issue_delay: int = 0  # least cycles from dispatch to issue
    base_update_slot_count: int = 0  # further slots for a pre- or post-indexed address

    @property
    def vector_port_mask(self) -> int:
        return self._get_port_mask("V")

    @functools.cached_property
    def port_names(self) -> list[str]:
        return sorted({port for ports in self.port_groups.values() for port in ports.split()})

    def _get_port_mask(self, group: str) -> int:
        ports = self.port_groups.get(group, group).split()
        return sum(1 << self.port_names.index(port) for port in ports)

    def get_cost(self, instruction: Instruction) -> Cost:
        if instruction.category == "sme":
            return Cost((), 1, 1, 1)
        timing = self.timings[instruction.timing_class]
        micro_ops = (instruction.is_wide and timing.wide_micro_ops) or timing.micro_ops
        groups = micro_ops.split() * instruction.repeat_count
        slot_count = timing.wide_slot_count if instruction.is_wide else 1
        slot_count *= (
            (instruction.repeat_count + 1) // 2
            if self.pairs_share_slot
            else instruction.repeat_count
        )
        if instruction.timing_class == "branch_indirect":
            slot_count += self.indirect_branch_cycles * self.dispatch_width
        if instruction.updated_base and self.window_size:
            groups.append("I")
            slot_count += self.base_update_slot_count
        port_masks = tuple(map(self._get_port_mask, groups))
        accumulator_latency = timing.accumulator_latency or timing.latency
        return Cost(port_masks, timing.latency, accumulator_latency, slot_count)


def _derive(base: Pipeline, port_groups: Mapping[str, str], **timings: Timing) -> Pipeline:
    return replace(
        base, port_groups={**base.port_groups, **port_groups}, timings={**base.timings, **timings}
    )


def _share(timing: Timing, timing_classes: str) -> dict[str, Timing]:
    return dict.fromkeys(timing_classes.split(), timing)


_ELIMINATED = Timing(0, "")  # by register renaming

# Out-of-order cores. B: branch. I: integer. M: integer multiply. L: load. S: store address.
# V: any vector operation. VM: integer multiply and conversion. VS: shift. VD: store data.
NEOVERSE_N1 = Pipeline(
    port_groups={
        "B": "B0",
        "I": "I0 I1 M0",
        "M": "M0",
        "L": "L0 L1",
        "S": "L0 L1",
        "V": "V0 V1",
        "VM": "V0",
        "VS": "V1",
        "VD": "V0 V1",
    },
    timings={
        **_share(Timing(1, "B"), "branch branch_indirect"),
        **_share(Timing(1, "I"), "integer integer_move"),
        "integer_multiply": Timing(4, "M M M", 3),
        "integer_divide": Timing(1, "M0 " * 7),
        "load": Timing(4, "L"),
        "load_vector": Timing(5, "L"),
        **_share(Timing(7, "L V"), "load_replicate load_permute"),
        "store": Timing(1, "S"),
        "store_vector": Timing(2, "S VD"),
        "store_permute": Timing(4, "S V VD"),
        **_share(Timing(2, "V"), "vector vector_zero vector_move permute table_lookup fp_add"),
        **_share(Timing(2, "VS"), "shift move_to_general"),
        "rounding_shift": Timing(4, "VS", 1),
        "reduce": Timing(4, "VS"),
        "move_from_general": Timing(3, "M0"),
        "insert_from_general": Timing(5, "M0 V"),
        "fp_step": Timing(4, "V"),
        "fp_multiply": Timing(3, "V"),
        "fp_multiply_add": Timing(4, "V", 2),
        "fp_widening_multiply_add": Timing(5, "V", 2),
        "fp_divide": Timing(4, "VM " * 7),
        "convert": Timing(3, "VM", wide_micro_ops="VM VM"),
        "multiply": Timing(4, "VM", 1, "VM VM"),
        "widening_multiply": Timing(4, "VM", 1),
        "dot": Timing(2, "V", 1),
        "matrix_multiply": Timing(3, "V", 1),
        "bf16_dot": Timing(4, "V", 2),
        "bf16_matrix_multiply": Timing(5, "V", 3),
    },
    dispatch_width=4,
    taken_branch_cycles=0,
    indirect_branch_cycles=2,
    window_size=128,
    vector_rename_count=96,
    vector_rename_width=4,
    issue_queue_size=12,
    issue_delay=3,
)
CORTEX_A77 = replace(
    _derive(
        NEOVERSE_N1,
        {"B": "B0 B1", "I": "I0 I1 M0 M1"},
        integer_move=_ELIMINATED,
        integer_multiply=Timing(2, "M", 1),
    ),
    dispatch_width=6,
    taken_branch_cycles=1,
    pairs_share_slot=True,
    base_update_slot_count=1,
    window_size=160,
    issue_queue_size=16,
)
CORTEX_A78 = _derive(
    CORTEX_A77,
    {"L": "L0 L1 L2"},
    **_share(Timing(8, "L V"), "load_replicate load_permute"),
    load_vector=Timing(6, "L"),
    multiply=Timing(4, "VM", 1),
)
CORTEX_A710 = replace(
    _derive(CORTEX_A78, {"M": "M0 M1"}, vector_zero=_ELIMINATED, dot=Timing(3, "V", 1)),
    dispatch_width=5,
    vector_rename_count=64,
    issue_queue_size=24,
    issue_delay=0,
)
CORTEX_A720 = replace(
    _derive(CORTEX_A710, {}, load_replicate=Timing(6, "L")),
    taken_branch_cycles=0,
    indirect_branch_cycles=3,
    base_update_slot_count=0,
    window_size=192,
    vector_rename_width=5,
    issue_delay=3,
)
CORTEX_A725 = replace(CORTEX_A720, window_size=224)
CORTEX_X1 = replace(
    _derive(CORTEX_A78, {"V": "V0 V1 V2 V3", "VM": "V0 V2", "VS": "V1 V3"}, dot=Timing(3, "V", 1)),
    dispatch_width=8,
    window_size=224,
    vector_rename_count=160,
    vector_rename_width=6,
)
CORTEX_X2 = replace(
    _derive(CORTEX_X1, {"M": "M0 M1"}, vector_zero=_ELIMINATED), window_size=288, issue_delay=0
)
NEOVERSE_V2 = replace(
    _derive(
        CORTEX_X2,
        {"I": "I0 I1 I2 I3 M0 M1"},
        vector_move=_ELIMINATED,
        fp_widening_multiply_add=Timing(4, "V", 2),
        widening_multiply=Timing(4, "VM", 2),
        bf16_dot=Timing(5, "V", 3),
        bf16_matrix_multiply=Timing(6, "V", 4),
    ),
    window_size=320,
)
CORTEX_X4 = replace(
    _derive(NEOVERSE_V2, {"B": "B0 B1 B2", "I": "I0 I1 I2 I3 I4 I5 M0 M1"}),
    dispatch_width=10,
    base_update_slot_count=0,
    window_size=384,
)
C1_ULTRA = replace(
    _derive(
        CORTEX_X4,
        {
            "L": "L0 L1 L2 L3",
            "VM": "V0 V2 V3 V5",
            **dict.fromkeys(("V", "VS"), "V0 V1 V2 V3 V4 V5"),
        },
        load_vector=Timing(4, "L"),
        dot=Timing(3, "V", 2),
        bf16_dot=Timing(5, "V", 2),
        bf16_matrix_multiply=Timing(6, "V", 3),
    ),
    window_size=768,
    vector_rename_count=256,
    vector_rename_width=8,
    issue_delay=1,
)
ORYON = replace(
    _derive(
        NEOVERSE_V2,
        {**dict.fromkeys(("L", "S"), "L0 L1 L2 L3"), **dict.fromkeys(("VM", "VS"), "V0 V1 V2 V3")},
        **_share(Timing(4, "V"), "fp_multiply fp_multiply_add fp_widening_multiply_add"),
        **_share(Timing(3, "V"), "fp_add multiply widening_multiply dot matrix_multiply"),
        load_vector=Timing(4, "L"),
        store_vector=Timing(0, "S VD"),
        bf16_dot=Timing(5, "V", 4),
        bf16_matrix_multiply=Timing(7, "V V"),
    ),
    indirect_branch_cycles=3,
    base_update_slot_count=0,
    window_size=680,
    vector_rename_count=350,
    issue_delay=2,
)
ORYON_V3 = replace(
    _derive(
        ORYON,
        {},
        **_share(Timing(3, "V"), "fp_multiply fp_multiply_add bf16_dot"),
        matrix_multiply=Timing(3, "V", 2),
        bf16_matrix_multiply=Timing(9, "V V"),
    ),
    taken_branch_cycles=0,
    vector_rename_width=8,
)

# In-order cores.
_SIMPLE_VECTOR_CLASSES = "vector vector_zero vector_move permute"
_LONG_VECTOR_CLASSES = (
    "rounding_shift reduce insert_from_general convert fp_add fp_step fp_multiply fp_multiply_add "
    "fp_widening_multiply_add multiply widening_multiply dot matrix_multiply"
)
CORTEX_A510 = Pipeline(
    port_groups={"B": "B0", "I": "I0 I1 I2", "M": "M0", "L": "L0 L1", "S": "L0", "V": "V0 V1"},
    timings={
        **_share(Timing(1, "B"), "branch branch_indirect"),
        **_share(Timing(1, "I"), "integer integer_move"),
        "integer_multiply": Timing(4, "M", 2),
        "integer_divide": Timing(1, "M " * 7),
        **_share(Timing(3, "L"), "load load_vector load_replicate load_permute"),
        **_share(Timing(1, "S"), "store store_vector"),
        "store_permute": Timing(1, "S S"),
        **_share(Timing(2, "V"), _SIMPLE_VECTOR_CLASSES),
        **_share(Timing(3, "V"), "shift table_lookup move_from_general move_to_general"),
        **_share(Timing(4, "V"), _LONG_VECTOR_CLASSES),
        "fp_divide": Timing(3, "V0 " * 10),
        "bf16_dot": Timing(11, "V"),
        "bf16_matrix_multiply": Timing(14, "V V"),
    },
    dispatch_width=3,
    taken_branch_cycles=2,
    indirect_branch_cycles=4,
)
# From here on, the vector ports are 64 bits wide, so a 128-bit operation takes both.
CORTEX_A520 = _derive(
    CORTEX_A510,
    {},
    **{
        name: timing._replace(wide_micro_ops=f"{timing.micro_ops} {timing.micro_ops}")
        for name, timing in CORTEX_A510.timings.items()
        if "V" in timing.micro_ops.split()
    },
)
# Its load port is 64 bits wide too, and a 128-bit load cannot be dual-issued.
CORTEX_A55 = replace(
    _derive(
        CORTEX_A520,
        {"I": "I0 I1", "L": "L0", "S": "S0"},
        load=Timing(3, "L", wide_micro_ops="L L"),
        **_share(Timing(2, "L", None, "L L", 2), "load_vector load_permute"),
        shift=Timing(2, "V", wide_micro_ops="V V"),
        insert_from_general=Timing(2, "I"),
        **_share(Timing(4, "V", 1, "V V"), "dot multiply widening_multiply"),
    ),
    dispatch_width=2,
    taken_branch_cycles=0,
    indirect_branch_cycles=2,
)
# Vector loads and inserts share the vector ports with arithmetic.
CORTEX_A53 = _derive(
    CORTEX_A55,
    {},
    **_share(Timing(2, "V L", None, "V V L L", 2), "load_vector load_replicate load_permute"),
    insert_from_general=Timing(2, "V"),
    fp_multiply_add=Timing(8, "V", 4, "V V"),
)
