"""What `gate`, `bisect` and the nightly job share: the builds, the policy and the exit status."""

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from convbench import locations
from convbench.compare.accept import AcceptList, parse_percent, read_lines
from convbench.compare.comparison import Judgement
from convbench.compare.exemptions import Policy
from convbench.cross.cache import fingerprint
from convbench.errors import CommandError, Status
from convbench.gate.builder import Builder, is_program
from convbench.gate.causes import add_causes
from convbench.gate.judges import CyclesJudge, Judge, Measurement
from convbench.gate.options import ACCEPT_LIST_NAME, create_judge
from convbench.gate.repository import SHALLOW_HINT, Repository
from convbench.gate.results import Results, open_results
from convbench.report_io.device import Difference

MAX_MEASUREMENT_COUNT = 3


@dataclass
class Job:
    args: argparse.Namespace
    repository: Repository
    operands: list[str]  # full hashes, or paths of programs
    builder: Builder
    judge: Judge
    results: Results

    def get_option_value(self, option: str) -> str | None:
        """Returns the value of an option after --."""
        return {each.option: each.value for each in self.judge.options}.get(option)

    def find_accept_path(self) -> Path | None:
        default_path = Path(ACCEPT_LIST_NAME)
        return self.args.accept or (default_path if default_path.is_file() else None)

    def read_policy(self, baseline_accept_path: Path | None) -> Policy:
        """`baseline_accept_path` is the baseline's accept list, and need not exist."""
        policy = Policy(totals_only=self.args.gate == "total")
        # `ab` records its threshold in the report, and `cycles` has none.
        if isinstance(self.judge, CyclesJudge) and (text := self.get_option_value("--threshold")):
            policy.threshold = parse_percent(text, "--threshold")
        if path := self.find_accept_path():
            expired_lines = []
            if not self.args.accept and baseline_accept_path and baseline_accept_path.exists():
                expired_lines = read_lines(baseline_accept_path)
            policy.accept_list = AcceptList.read(path, expired_lines)
        return policy

    def read_policy_since(self, base: str) -> Policy:
        """The lines of the default accept list that the commit `base` has are expired."""
        path = self.results.directory / f"base-{ACCEPT_LIST_NAME}"
        text = self.repository.query_git("cat-file", "blob", f"{base}:./{ACCEPT_LIST_NAME}")
        path.write_bytes(os.fsencode(text))
        return self.read_policy(path)

    def build_pair(self, base: str, new: str) -> Measurement:
        new_build = self.builder.build(new, "new")
        return Measurement(self.builder.build(base, "base"), new_build)

    def write_comparison(self, judgement: Judgement, measurement: Measurement) -> None:
        """`judgement` must be that of the judge's last measurement."""
        comparison = judgement.comparison
        commits = measurement.base.commit, measurement.new.commit
        if all(commits) and all(each.what != "commit" for each in comparison.differences):
            names = map(self.repository.format_commit, commits)
            comparison.differences.insert(0, Difference("commit", *names))
        add_causes(comparison, self.judge, measurement)
        self.results.write_judgement(judgement)
        self.results.draw_page(self.judge.get_report_paths())


def _resolve_operand(repository: Repository, operand: str, may_be_program: bool) -> str:
    if may_be_program and is_program(operand):
        return operand
    if commit := repository.find_commit(operand):
        return commit
    repository.get_git_directory()  # raises outside a repository
    if may_be_program:
        raise CommandError(
            f"{operand} is neither a commit here ({SHALLOW_HINT}) nor the path of a program"
        )
    raise CommandError(f"{operand} is not a commit here ({SHALLOW_HINT})")


def _get_default_directory(repository: Repository) -> Path:
    return (
        locations.cache()
        / "gate"
        / fingerprint(repository.query_git("rev-parse", "--absolute-git-dir"))
    )


def run_job(
    args: argparse.Namespace,
    operands: list[str],
    function: Callable[[Job], Status],
    is_bisection: bool = False,
) -> Status:
    """Returns the exit status for that of `function`."""
    repository = Repository(Path.cwd())
    may_be_program = not (is_bisection or args.plugin or args.xnnpack)
    operands = [_resolve_operand(repository, each, may_be_program) for each in operands]
    directory = (args.out or _get_default_directory(repository)).resolve()
    judge = create_judge(args, directory, is_quiet=is_bisection)
    if operands[-1] == repository.find_commit("HEAD") and repository.has_uncommitted_changes():
        print("convbench: uncommitted changes are not measured", file=sys.stderr)
    with open_results(directory) as results:
        builder = Builder(repository, judge.product, directory)
        status = function(Job(args, repository, operands, builder, judge, results))
        if status == Status.INCONCLUSIVE and args.allow_inconclusive:
            if not is_bisection:  # its last line is the commit
                results.print_warning("The result is inconclusive: a regression is not ruled out.")
            return Status.OK
        return status


def judge_until_conclusive(judge: Callable[[bool], Judgement]) -> Judgement:
    """Calls `judge(False)`, then `judge(True)` to add samples while more of them can decide."""
    judgement = judge(False)
    for number in range(2, MAX_MEASUREMENT_COUNT + 1):
        needs_samples = judgement.unbounded_totals or judgement.cases_without_interval
        is_comparable = not judgement.comparison.incompatibilities
        if not (judgement.status == Status.INCONCLUSIVE and is_comparable and needs_samples):
            break
        print(
            f"convbench: inconclusive; adding measurement {number} of {MAX_MEASUREMENT_COUNT}",
            file=sys.stderr,
        )
        try:
            judgement = judge(True)
        except CommandError as error:
            if error.status == Status.FAILED:
                raise
            judgement.comparison.warnings.append(f"Measurement {number} failed: {error}.")
            break
        judgement.comparison.notes.append(f"The samples of {number} measurements are combined.")
    return judgement
