"""Binary search for the first bad commit, with merges, untestable commits and noisy tests."""

from collections.abc import Callable
from typing import NamedTuple

from convbench.gate.repository import Repository


class Boundary(NamedTuple):
    reference: str  # the commit that the tests compared with
    last_good: str
    first_bad: str
    skipped: list[str]  # the untestable commits between the two; any of them may be the first bad


class Search:
    """`is_bad(reference, commit)` returns None if `commit` cannot be tested.

    A merged branch is tested against its merge base. Against the good commit, it would seem bad
    merely for lacking a speed-up that the main line gained after the fork.
    """

    def __init__(
        self,
        repository: Repository,
        is_bad: Callable[[str, str], bool | None],
        can_build: Callable[[str], bool],
    ) -> None:
        self._repository = repository
        self._is_bad = is_bad
        self._can_build = can_build
        self.outcomes: dict[tuple[str, str], bool | None] = {}  # by reference and commit

    def find_boundary(self, good: str, bad: str) -> Boundary:
        """`good` is an ancestor of `bad`. Commits in `outcomes` are not tested again."""
        return self._search_with_merges(self._repository.list_path(good, bad))

    def _test_commit(self, reference: str, commit: str) -> bool | None:
        if (reference, commit) not in self.outcomes:
            self.outcomes[reference, commit] = self._is_bad(reference, commit)
        return self.outcomes[reference, commit]

    def _search_with_merges(self, path: list[str]) -> Boundary:
        boundary = self._search_path(path)
        merge = boundary.first_bad
        if boundary.skipped:
            return boundary
        for parent in self._repository.list_parents(merge):
            base = self._repository.find_merge_base(boundary.last_good, parent)
            if not base or base == parent:
                continue
            branch = self._repository.list_path(base, parent)
            # The reference must build. If it is later than the fork, it may itself be the cause.
            start = next((i for i, c in enumerate(branch) if self._can_build(c)), len(branch) - 1)
            skipped, branch = branch[1 : start + 1], branch[start:]
            is_branch_bad = len(branch) > 1 and self._test_commit(branch[0], parent)
            if is_branch_bad:
                return self._search_with_merges(branch)
            if is_branch_bad is None:
                inner = self._search_path([*branch, merge])
                if inner.first_bad != merge:
                    return self._search_with_merges(branch[: branch.index(inner.first_bad) + 1])
                skipped += inner.skipped
            boundary = boundary._replace(skipped=boundary.skipped + skipped)
        return boundary

    def _search_path(self, path: list[str]) -> Boundary:
        low, high = 0, len(path) - 1
        skipped: set[int] = set()
        consecutive_skip_count = 0
        while untested := [index for index in range(low + 1, high) if index not in skipped]:
            by_distance = sorted((abs(2 * index - low - high), index) for index in untested)
            # Commits that do not build are often adjacent, so move away exponentially.
            _, index = by_distance[min(2**consecutive_skip_count - 1, len(untested) // 2)]
            outcome = self._test_commit(path[0], path[index])
            consecutive_skip_count = consecutive_skip_count + 1 if outcome is None else 0
            if outcome is None:
                skipped.add(index)
            elif outcome:
                high = index
            else:
                low = index
        return Boundary(path[0], path[low], path[high], path[low + 1 : high])
