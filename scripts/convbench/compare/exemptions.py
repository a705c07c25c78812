"""The slowdowns that keep their verdict and do not change the exit status."""

from dataclasses import dataclass, field

from convbench import display
from convbench.compare.accept import AcceptList
from convbench.compare.comparison import Comparison, Row
from convbench.report_io.model import Role

NEGLIGIBLE_NS = 10
NEGLIGIBLE_FRACTION = 0.001


@dataclass
class Policy:
    """The user's settings for the gate."""

    threshold: float | None = None
    totals_only: bool = False
    accept_list: AcceptList = field(default_factory=AcceptList)


class Exemptions:
    def __init__(self, comparison: Comparison, policy: Policy) -> None:
        self.policy = policy
        self.cases = {row.name: row for row in comparison.cases}
        self.totals = {row.name: row for row in comparison.totals}
        self.has_only_reference = all(
            row.role is Role.REFERENCE for row in comparison.cases if row.change
        )

    def is_ungated(self, row: Row) -> bool:
        """A reference backend is gated only if no other backend was measured."""
        return row.role is Role.REFERENCE and not self.has_only_reference

    def is_negligible(self, row: Row) -> bool:
        assert row.change and row.base_ns
        total = self.totals.get(row.total_name)
        if not (total and total.base_ns and row.base_ns < NEGLIGIBLE_FRACTION * total.base_ns):
            return False
        return row.change.estimate < min(1, NEGLIGIBLE_NS / row.base_ns)

    def get_reason(self, row: Row, lower_bound: float, threshold: float) -> str:
        """Returns why `row`, slower by at least `lower_bound`, passes; or "" if it fails."""
        if self.is_ungated(row):
            return "a reference backend is not gated"
        if self.is_negligible(row):
            return "too small to matter"
        if self.policy.totals_only and not (row.members or row.is_network):
            return "only totals are gated"
        limit = self.policy.accept_list.get_limit(row.name)
        if limit is not None and lower_bound <= limit:
            return f"accepted up to {display.percent(limit)}"
        if lower_bound <= threshold + self.get_change_from_accepted_layers(row):
            return "accepted through its layers"
        return ""

    def get_change_from_accepted_layers(self, row: Row) -> float:
        """Returns the part of a total's or a network's change that accepted layers explain."""
        total = self.totals.get(row.total_name, row) if row.is_network else row
        explained_ns = 0.0
        for name in total.members:
            case, limit = self.cases[name], self.policy.accept_list.get_limit(name)
            if limit is not None and case.change and case.base_ns:
                explained_ns += case.base_ns * min(limit, max(case.change.estimate, 0))
        return explained_ns / (row.base_ns or 1)

    def get_accepted_change(self, row: Row) -> float:
        limit = self.policy.accept_list.get_limit(row.name) or 0
        return max(limit, self.get_change_from_accepted_layers(row))
