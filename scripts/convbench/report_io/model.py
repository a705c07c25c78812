"""A report, with every time in nanoseconds and every change as new/base - 1."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from convbench.report_io.device import Device
from convbench.report_io.fields import Fields
from convbench.report_io.totals import Total

MEAN_TOLERANCE = 0.1  # a mean this far above the median is shown and judged
NO_MEMORY = "no_memory"


class Role(StrEnum):
    REFERENCE = "reference"
    PEER = "peer"
    OWN = "own"


class Change(NamedTuple):
    estimate: float
    low: float | None = None  # both ends are None if the samples are too few
    high: float | None = None
    is_of_means: bool = False


class Aggregate(NamedTuple):
    """What a file of aggregates keeps of the samples."""

    repetition_count: int
    relative_stddev: float


@dataclass(slots=True)
class Case:
    name: str
    time_ns: float  # the median
    samples_ns: list[float]
    row: Fields
    interval_ns: tuple[float, float] | None = None  # the median's, at 95%
    mean_ns: float | None = None  # over all calls, including occasional slow ones
    aggregate: Aggregate | None = None
    role: Role = Role.OWN
    layer: str = ""
    variant: str = ""  # the rest of the name, as in BACKEND/f16/threads:2
    sweep_field: str = ""  # empty without --sweep, like `sweep_value`
    sweep_value: str = ""
    limit_ns: float | None = None  # the least time that the hardware allows
    shape: str = ""
    cluster: str = ""
    total_name: str = "total"
    class_total_name: str = ""
    is_network: bool = False
    base: "Case | None" = None  # only in a paired report, like `change`
    change: Change | None = None

    @property
    def series(self) -> str:
        """`variant` without the sweep point."""
        return self.variant.replace(f"/{self.sweep_field}:{self.sweep_value}", "", 1)

    @property
    def amortised_ns(self) -> float:
        """The time per call with occasional slow calls: the mean, but at least the median."""
        return max(self.mean_ns or 0, self.time_ns)

    @property
    def deviating_mean_ns(self) -> float | None:
        """The mean if it is over MEAN_TOLERANCE above the median, else None."""
        return self.mean_ns if self.amortised_ns > (1 + MEAN_TOLERANCE) * self.time_ns else None

    @property
    def relative_error(self) -> float | None:
        """The ± figure: the longer arm of `interval_ns` over the median."""
        if not self.interval_ns:
            return None
        low_ns, high_ns = self.interval_ns
        return max(high_ns - self.time_ns, self.time_ns - low_ns) / self.time_ns


class Unmeasured(NamedTuple):
    name: str
    status: str  # empty if the side does not list the case
    reason: str
    base_status: str = ""

    @property
    def is_broken(self) -> bool:
        """Whether the case is wrong, failed, crashed or hung."""
        return self.status not in ("", "ok", "skipped", NO_MEMORY)


class PairedTotal(NamedTuple):
    total: Total[Case]
    change: Change
    threshold: float


@dataclass
class Report:
    path: Path
    context: Fields
    is_own: bool  # written by convbench, not by another Google Benchmark program
    device: Device
    cases: dict[str, Case] = field(default_factory=dict)
    unmeasured: dict[str, Unmeasured] = field(default_factory=dict)
    paired_totals: list[PairedTotal] = field(default_factory=list)
    summaries: list[Fields] = field(default_factory=list)

    @property
    def is_paired(self) -> bool:
        return self.is_own and "paired" in self.context.values

    @property
    def is_partial(self) -> bool:
        """Whether the import left out some of the model's operators."""
        return self.is_own and self.context.get_nested("model", "complete") is False

    @property
    def figures(self) -> str:
        return self.device.figures


def group_by_variant(cases: Iterable[Case]) -> dict[str, list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.variant, []).append(case)
    return groups
