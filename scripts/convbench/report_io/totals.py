"""The one definition of a total, for `compare`, the page, the history and `cycles`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar


class Member(Protocol):
    @property
    def total_name(self) -> str: ...
    @property
    def class_total_name(self) -> str: ...
    @property
    def is_network(self) -> bool: ...


M = TypeVar("M", bound=Member)


@dataclass
class Total(Generic[M]):
    name: str
    members: list[M]
    is_class: bool = False

    def sum_values(self, get_value: Callable[[M], float]) -> float:
        return sum(map(get_value, self.members))


def get_backend_totals(cases: Iterable[M]) -> list[Total[M]]:
    """Returns one total for each backend variant. A whole-network case is in none of them."""
    totals: dict[str, Total[M]] = {}
    for case in cases:
        if not case.is_network:
            totals.setdefault(case.total_name, Total(case.total_name, [])).members.append(case)
    return list(totals.values())


def get_totals(cases: Iterable[M]) -> list[Total[M]]:
    """Returns each backend's total, followed by its layer classes' if it has several."""
    totals = []
    for total in get_backend_totals(cases):
        classes: dict[str, list[M]] = {}
        for case in total.members:
            classes.setdefault(case.class_total_name, []).append(case)
        totals.append(total)
        if len(classes) > 1:
            totals += (Total(name, members, is_class=True) for name, members in classes.items())
    return totals
