"""The input and the result of a comparison."""

from dataclasses import dataclass, field
from typing import NamedTuple

from convbench.errors import Status
from convbench.report_io.device import Difference
from convbench.report_io.model import Change, Role, Unmeasured


class Mode(NamedTuple):
    name: str
    description: str
    threshold: float
    total_threshold: float
    total_bound: float  # status 0 needs each backend's total to be bounded below this slowdown


PAIRED = Mode("paired", "Paired measurement", 0.015, 0.01, 0.03)
MODELLED = Mode("modelled", "Modelled figures, free of noise", 0.015, 0.01, 0.03)
SEPARATE = Mode("separate", "Two separate runs", 0.15, 0.15, 0.15)


@dataclass(slots=True)
class Row:
    """A case or a total. matching.py sets the first group of fields, verdicts.py the second."""

    name: str
    base_ns: float | None = None
    new_ns: float | None = None
    change: Change | None = None  # None unless both sides have a time
    threshold: float = 0.0
    spread: float = 0.0  # added to the threshold
    gap: float = 0.0  # in separate runs, the change between the two sides' closest samples
    upper_bound: float | None = None  # a total's one-sided bound, which replaces `change.high`
    role: Role = Role.OWN
    total_name: str = ""  # of the backend total that contains this row; empty for such a total
    members: list[str] = field(default_factory=list)  # of a total
    is_network: bool = False
    unmeasured: Unmeasured | None = None  # its `status` is the new side's

    verdict: str = ""
    fails: bool = False
    notes: list[str] = field(default_factory=list)
    detectable: float | None = None  # if unsure, the smallest slowdown that would be detected

    @property
    def note(self) -> str:
        return "; ".join(self.notes)

    @property
    def lacks_interval(self) -> bool:
        return self.change is not None and self.change.low is None


@dataclass
class Comparison:
    mode: Mode
    confidence: float
    cases: list[Row]
    totals: list[Row]
    differences: list[Difference]
    incompatibilities: list[str]  # why the sides' times are not comparable
    is_own: bool = True  # convbench wrote the new side
    has_same_selection: bool = False  # both sides are known to have requested the same cases
    is_partial: bool = False  # the model is a partial import
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def rows(self) -> list[Row]:
        return [*self.cases, *self.totals]


@dataclass
class Judgement:
    """A comparison whose rows have verdicts, the worst first, and what prevents status 0."""

    comparison: Comparison
    total_bound: float
    unbounded_totals: list[Row]  # a slowdown of `total_bound` is not ruled out
    cases_without_interval: list[Row]
    cases_without_memory: list[Row]

    @property
    def status(self) -> Status:
        if any(row.fails for row in self.comparison.rows):
            return Status.FAILED
        is_inconclusive = (
            self.comparison.incompatibilities
            or self.unbounded_totals
            or self.cases_without_interval
            or self.cases_without_memory
        )
        return Status.INCONCLUSIVE if is_inconclusive else Status.OK
