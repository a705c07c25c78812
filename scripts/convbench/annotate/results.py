"""What `annotate` reports, whether it was sampled or modelled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

MIN_HOT_SHARE = 0.03
MAX_HOT_LOOPS = 8


class ListingLine(NamedTuple):
    offset: int  # from the start of the function
    text: str
    category: str  # multiply-add, vector, load, store, scalar, branch or sme
    share: float  # of the case's time


class Finding(NamedTuple):
    kind: Literal["spill", "reload", "dependency_chain", "l1_thrashing"]
    message: str
    offsets: tuple[int, ...]  # of the instructions concerned


class LoopModel(NamedTuple):
    """Cycles are those of one iteration."""

    iteration_count: int
    cycles: float
    floor_cycles: float
    bottleneck: str  # port, dependency, dispatch or memory
    bounds: dict[str, float]  # cycles, by those four names
    port: str  # the busiest
    memory_level: str  # likewise
    l1_misses: float


@dataclass
class HotLoop:
    """A loop without the loops nested in it, or at depth 0 a function without its loops."""

    function: str
    depth: int
    is_innermost: bool
    lines: Sequence[ListingLine]
    findings: list[Finding] = field(default_factory=list)
    model: LoopModel | None = None

    @property
    def share(self) -> float:
        return sum(line.share for line in self.lines)

    @property
    def mix(self) -> dict[str, int]:
        return dict(Counter(line.category for line in self.lines).most_common())


@dataclass
class Annotation:
    """One case on one build."""

    name: str
    kernel: str
    build: str
    method: Literal["sampled", "modelled"]
    figures: dict[str, float]  # sampled: time_ns, sample_count; modelled: cycles, floor_cycles
    loops: Sequence[HotLoop]  # all that had any time, hottest first
    core: str | None = None
    note: str | None = None
    is_verified: bool = True

    @property
    def hot_loops(self) -> Sequence[HotLoop]:
        count = sum(loop.share >= MIN_HOT_SHARE for loop in self.loops)
        return self.loops[: min(max(count, 1), MAX_HOT_LOOPS)]
