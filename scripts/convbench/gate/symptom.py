"""The one failure that a bisection follows, and how to recognise it in a comparison."""

import math
from dataclasses import dataclass

from convbench import display
from convbench.compare.comparison import Comparison, Row


def is_regression(row: Row) -> bool:
    """A case that is broken on both sides fails a gate, but no commit between them caused that."""
    unmeasured = row.unmeasured
    return row.fails and not (unmeasured and unmeasured.status == unmeasured.base_status)


def format_outcome(row: Row | None) -> str:
    if row and row.change:
        return display.change(row.change.estimate)
    return (row.unmeasured.status if row and row.unmeasured else "") or "not listed"


@dataclass
class Symptom:
    row: Row  # of the bad commit against the good one

    @classmethod
    def select(cls, regressions: list[Row]) -> "Symptom":
        """Prefers a broken case, then the layer that is most clearly slower, then a total."""

        def get_rank(row: Row) -> tuple[bool, bool, bool, float]:
            change = row.change
            lower_bound = (change.low or change.estimate) if change else 0
            return bool(change), bool(row.members), row.is_network, -lower_bound

        return cls(min(regressions, key=get_rank))

    @property
    def case_names(self) -> list[str]:
        return self.row.members or [self.row.name]

    def get_partial_slowdown(self, fraction: float) -> float:
        """Returns `fraction` of the slowdown on a logarithmic scale, within --threshold's range."""
        assert self.row.change
        return min(math.expm1(fraction * math.log1p(self.row.change.estimate)), 0.95)

    def find_row(self, comparison: Comparison) -> Row | None:
        """A total that is measured alone may have the name of the backend's total."""
        rows = (
            row
            for row in comparison.rows
            if row.name == self.row.name or (row.members and row.members == self.row.members)
        )
        return next(rows, None)

    def is_shown_by(self, row: Row | None, threshold: float) -> bool | None:
        """Returns None if `row` is neither good nor bad, as a crashed case is for a slowdown."""
        expected = self.row.unmeasured
        if not expected:
            return row.change.estimate > threshold if row and row.change else None
        if row and row.change:
            return False
        actual = row and row.unmeasured
        status = actual.status if actual else ""
        if status == expected.status or (actual and actual.is_broken and expected.is_broken):
            return True
        return False if status in ("ok", expected.base_status) else None
