"""The least cycles that a case's arithmetic takes on a core, whichever kernel runs it."""

from typing import NamedTuple

from convbench.cycles.bounds import compute_port_cycles
from convbench.cycles.cores import Core
from convbench.cycles.decoder import decode
from convbench.cycles.simulator import InstructionStats


class _PeakInstruction(NamedTuple):
    opcode: int
    mac_count: int


_FMLA_F32 = _PeakInstruction(0x4E22CC20, 4)  # fmla v0.4s, v1.4s, v2.4s
_FMLA_F16 = _PeakInstruction(0x4E420C20, 8)  # fmla v0.8h, v1.8h, v2.8h
_SMLAL = _PeakInstruction(0x0E228020, 8)  # smlal v0.8h, v1.8b, v2.8b
_SDOT = _PeakInstruction(0x4E829420, 16)  # sdot v0.4s, v1.16b, v2.16b
_SMMLA = _PeakInstruction(0x4E82A420, 32)  # smmla v0.4s, v1.16b, v2.16b


def get_peak_macs_per_cycle(core: Core, dtype: str, accumulator: str) -> float:
    if dtype not in ("f16", "f32"):
        peak = _SMMLA if core.has_i8mm else _SDOT if core.has_dot_product else _SMLAL
    else:
        peak = _FMLA_F16 if dtype == "f16" and accumulator != "f32" else _FMLA_F32
    stats = InstructionStats(decode(peak.opcode), execution_count=1)
    return peak.mac_count / max(compute_port_cycles(core.pipeline, [stats]).values())
