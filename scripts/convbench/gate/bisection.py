"""`convbench bisect`: finds the commit that made a case slower or wrong."""

import argparse
import dataclasses
import sys
from collections.abc import Sequence
from typing import NamedTuple

from convbench import display
from convbench.compare.comparison import Judgement, Row
from convbench.compare.markdown import escape
from convbench.compare.summary import MAX_NAMES, format_names
from convbench.compare.verdicts import judge_comparison
from convbench.errors import CommandError, Status
from convbench.gate.job import Job, run_job
from convbench.gate.judges import Judge, Measurement, format_case_filter
from convbench.gate.options import add_comparison_arguments
from convbench.gate.products import BuildError
from convbench.gate.repository import SHALLOW_HINT
from convbench.gate.search import Boundary, Search
from convbench.gate.symptom import Symptom, format_outcome, is_regression

# The budgets of successive measurements. Each is used only if the previous ones decide nothing.
SCREENING_BUDGETS_S = (8, 30, 60)
STEP_BUDGETS_S = (2, 3)
CONFIRMATION_BUDGETS_S = (3, 6, 12)
# A case that is too slow to get an interval in those budgets gets these too.
SLOW_CASE_BUDGETS_S = (20, 60)
VERIFICATION_BUDGET_S = 0.5  # for a wrong or failing case, whose time does not matter
MAX_SEARCH_COUNT = 3
# Other commits are reported if they cause this fraction of the slowdown, and MIN_REMAINDER.
MIN_REMAINDER_FRACTION = 0.25
MIN_REMAINDER = 0.01


class Sample(NamedTuple):
    judgement: Judgement
    row: Row | None  # the symptom's


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("good", metavar="GOOD", help="a commit without the regression")
    parser.add_argument("bad", metavar="BAD", help="a commit with it")
    add_comparison_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return run_job(args, [args.good, args.bad], lambda job: Bisection(job).run(), is_bisection=True)


def _log(text: str) -> None:
    print(f"convbench: {display.printable(text)}", file=sys.stderr)


class Bisection:
    symptom: Symptom  # set once the regression is confirmed

    def __init__(self, job: Job) -> None:
        self._job = job
        # The job's own judge keeps the reports of the comparison that is published.
        self._step_judge = dataclasses.replace(job.judge, directory=job.judge.directory / "steps")
        self._step_judge.directory.mkdir(exist_ok=True)
        self._format_commit = job.repository.format_commit
        good, self._bad = job.operands
        self._good = job.repository.find_merge_base(good, self._bad)
        if not self._good:
            raise CommandError(f"GOOD and BAD have no common ancestor ({SHALLOW_HINT})")
        if self._good == self._bad:
            raise CommandError("BAD is GOOD or an ancestor of it; give the older commit first")
        if self._good != good:
            name = self._format_commit(self._good)
            _log(f"GOOD is not an ancestor of BAD, so their merge base {name} replaces it")
        self._policy = job.read_policy_since(self._good)

    def run(self) -> Status:
        measurement = self._job.build_pair(self._good, self._bad)
        _log("confirming the regression")
        judgement = self._confirm_regression(measurement)
        regressions = list(filter(is_regression, judgement.comparison.rows))
        if not regressions:
            self._job.write_comparison(judgement, measurement)
            name = self._format_commit(self._good)
            self._write_conclusion([f"No regression since {name} is confirmed: nothing to bisect."])
            return Status.INCONCLUSIVE
        self.symptom = Symptom.select(regressions)
        _log(f"following {self.symptom.row.name}: {format_outcome(self.symptom.row)}")
        other_rows = [row for row in regressions if not row.members and row is not self.symptom.row]

        search = Search(self._job.repository, self._test_commit, self._can_build)
        for _ in range(MAX_SEARCH_COUNT):
            boundary = search.find_boundary(self._good, self._bad)
            sample = self._sample_boundary(boundary, other_rows[:MAX_NAMES])
            if self._is_confirmed(sample.row) or not self._correct_outcomes(search, boundary):
                break
        remainders = self._find_remainders(boundary) if self.symptom.row.change else []
        # The later measurements may have rebuilt the work trees.
        measurement = self._job.build_pair(boundary.last_good, boundary.first_bad)
        self._job.write_comparison(sample.judgement, measurement)
        return self._conclude(boundary, sample, remainders, other_rows)

    def _measure(
        self,
        judge: Judge,
        measurement: Measurement,
        budget_s: float,
        resume: bool = False,
        threshold: float | None = None,
    ) -> Judgement:
        overrides = {**measurement.overrides, "--budget": f"{budget_s:g}"}
        policy = self._policy
        if threshold is not None:
            overrides["--threshold"] = f"{100 * threshold:.3f}"
            policy = dataclasses.replace(policy, threshold=threshold)
        comparison = judge.measure(dataclasses.replace(measurement, overrides=overrides), resume)
        return judge_comparison(comparison, policy)

    def _confirm_regression(self, measurement: Measurement) -> Judgement:
        """Measures the whole selection briefly, then the cases that look slower on their own."""
        budgets_s: Sequence[float] = SCREENING_BUDGETS_S
        if text := self._job.get_option_value("--budget"):
            try:
                budgets_s = [float(text), 2 * float(text)]
            except ValueError as error:
                raise CommandError(f"--budget takes seconds, not '{text}'") from error
        for budget_s in budgets_s:
            judgement = self._measure(self._job.judge, measurement, budget_s)
            comparison = judgement.comparison
            unsure_rows = [row for row in comparison.rows if row.verdict == "unsure"]
            if any(map(is_regression, comparison.rows)) or not unsure_rows:
                break
            suspects = [
                row.name
                for row in unsure_rows  # the worst come first
                if not row.members and row.change and row.change.estimate > row.threshold
            ]
            if suspects and budget_s != budgets_s[-1]:
                overrides = {"--filter": format_case_filter(suspects[: MAX_NAMES // 2])}
                narrowed = dataclasses.replace(measurement, overrides=overrides)
                judgement = self._measure(self._job.judge, narrowed, budget_s / 2)
                if any(is_regression(row) for row in judgement.comparison.cases):
                    # Totals over the suspects alone are not those of the user's selection.
                    judgement.comparison.totals.clear()
                    break
        return judgement

    def _sample(
        self,
        judge: Judge,
        base: str,
        new: str,
        budgets_s: Sequence[float],
        threshold: float | None = None,
        other_names: Sequence[str] = (),
    ) -> Sample:
        """Measures the symptom's cases until its row is decided at `threshold`."""
        measurement = self._job.build_pair(base, new)
        names = [*self.symptom.case_names, *other_names]
        measurement.overrides = {"--filter": format_case_filter(names)}
        is_timed = self.symptom.row.change is not None
        schedule = [*budgets_s, *SLOW_CASE_BUDGETS_S] if is_timed else [VERIFICATION_BUDGET_S]
        for index, budget_s in enumerate(schedule):
            judgement = self._measure(judge, measurement, budget_s, index > 0, threshold)
            row = self.symptom.find_row(judgement.comparison)
            if not (row and row.change and row.verdict == "unsure"):
                break
            high = row.change.high
            if high is not None and (high <= row.threshold or index + 1 >= len(budgets_s)):
                break
        return Sample(judgement, row)

    def _test_commit(
        self, reference: str, commit: str, budgets_s: Sequence[float] = STEP_BUDGETS_S
    ) -> bool | None:
        """A commit is bad if it has over half of the slowdown."""
        threshold = self.symptom.get_partial_slowdown(0.5) if self.symptom.row.change else None
        try:
            row = self._sample(self._step_judge, reference, commit, budgets_s, threshold).row
        except CommandError as error:
            _log(str(error))
            _log(f"skipped {self._format_commit(commit)}")
            return None
        is_bad = self.symptom.is_shown_by(row, threshold or 0)
        word = {True: "bad", False: "good", None: "skipped"}[is_bad]
        _log(f"{word} {self._format_commit(commit)}: {format_outcome(row)}")
        return is_bad

    def _can_build(self, commit: str) -> bool:
        try:
            self._job.builder.build(commit, "base")
        except BuildError as error:
            _log(str(error))
            return False
        return True

    def _sample_boundary(self, boundary: Boundary, other_rows: list[Row]) -> Sample:
        is_total = bool(self.symptom.row.members)
        names = [] if is_total else [row.name for row in other_rows]
        return self._sample(
            self._job.judge,
            boundary.last_good,
            boundary.first_bad,
            CONFIRMATION_BUDGETS_S,
            other_names=names,
        )

    def _is_confirmed(self, row: Row | None) -> bool:
        if self.symptom.row.change:
            return bool(row and row.verdict == "slower")
        return bool(self.symptom.is_shown_by(row, 0))

    def _correct_outcomes(self, search: Search, boundary: Boundary) -> bool:
        """Tests both ends of `boundary` for longer. Returns whether noise had misled the search."""
        for commit in (boundary.last_good, boundary.first_bad):
            key = boundary.reference, commit
            if key in search.outcomes:
                is_bad = self._test_commit(*key, CONFIRMATION_BUDGETS_S[1:2])
                if is_bad != search.outcomes[key]:
                    search.outcomes[key] = is_bad
                    return True
        return False

    def _find_remainders(self, boundary: Boundary) -> list[str]:
        """Describes the ranges before and after `boundary` that have part of the slowdown."""
        threshold = max(MIN_REMAINDER, self.symptom.get_partial_slowdown(MIN_REMAINDER_FRACTION))
        remainders = []
        for base, new in (
            (boundary.reference, boundary.last_good),
            (boundary.first_bad, self._bad),
        ):
            if base == new:
                continue
            row = self._sample(self._step_judge, base, new, STEP_BUDGETS_S, threshold).row
            if row and row.verdict == "slower":
                remainders.append(f"{format_outcome(row)} in {base[:12]}..{new[:12]}")
        return remainders

    def _conclude(
        self, boundary: Boundary, sample: Sample, remainders: list[str], other_rows: list[Row]
    ) -> Status:
        is_confirmed = self._is_confirmed(sample.row)
        name, first_bad = self.symptom.row.name, self._format_commit(boundary.first_bad)
        lines = [
            f"{name}: {format_outcome(self.symptom.row)} at BAD, and {format_outcome(sample.row)} "
            f"at {first_bad} against {self._format_commit(boundary.last_good)}."
        ]
        if boundary.skipped:
            names = display.some(list(map(self._format_commit, boundary.skipped)), MAX_NAMES)
            lines.append(f"The cause may also be one of these, which cannot be tested: {names}.")
        if remainders:
            lines.append(f"The slowdown is spread over several commits: {'; '.join(remainders)}.")
        elif not is_confirmed:
            lines.append(
                "That commit is not confirmed: the regression may be spread over several "
                "commits, or intermittent."
            )
        measured = {row.name: row for row in sample.judgement.comparison.cases}
        if unexplained := [
            row
            for row in other_rows
            if row.name in measured and measured[row.name].verdict in ("same", "faster")
        ]:
            lines.append(
                f"Another commit affects {format_names(unexplained)}: bisect again with --filter."
            )
        is_conclusive = is_confirmed and not (boundary.skipped or remainders)
        if is_conclusive:
            lines.append(f"The first bad commit is {first_bad}.")
        self._write_conclusion(lines)
        print(boundary.first_bad)
        return Status.OK if is_conclusive else Status.INCONCLUSIVE

    def _write_conclusion(self, lines: list[str]) -> None:
        self._job.results.append_to_summary("\n\n".join(["### Bisection", *map(escape, lines)]))
        print("", *map(display.wrap_paragraph, lines), sep="\n")
