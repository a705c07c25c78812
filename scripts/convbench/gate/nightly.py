"""The nightly job: `run`, compared with the device's last passing night and then stored."""

import argparse
import re
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

from convbench import files
from convbench.compare.comparison import Judgement
from convbench.compare.differences import has_same_selection
from convbench.compare.exemptions import Policy
from convbench.compare.matching import match_separate
from convbench.compare.verdicts import judge_comparison
from convbench.errors import CommandError, Status
from convbench.gate.history_branch import HistoryBranch
from convbench.gate.job import Job, judge_until_conclusive, run_job
from convbench.gate.judges import run_measurement
from convbench.gate.options import add_job_arguments
from convbench.gate.pooling import pool_reports
from convbench.gate.repository import GitError
from convbench.report_io import read_report
from convbench.report_io.device import Device
from convbench.report_io.model import Report

NO_BASELINE_SUFFIX = ".no-baseline.json"  # a night that is on the page but is never the baseline
ACCEPT_LIST_SUFFIX = ".accepted.txt"


def find_baseline(history_directory: Path, report: Report) -> Report | None:
    """Returns the device's latest passing night, preferring one with `report`'s selection."""
    fallback = None
    for path in sorted(history_directory.glob("*/*.json"), key=lambda each: each.name)[::-1]:
        if path.name.endswith(NO_BASELINE_SUFFIX):
            continue
        try:
            night = read_report(path)
        except CommandError as error:
            print(f"convbench: left out {path}: {error}", file=sys.stderr)
            continue
        is_broken = any(case.is_broken for case in night.unmeasured.values())
        if is_broken or not night.cases or night.device.find_difference(report.device):
            continue
        if has_same_selection(night, report):
            return night
        if not night.cases.keys().isdisjoint(report.cases):
            fallback = fallback or night
    return fallback


def is_too_noisy(report: Report) -> bool:
    """Whether `report` is inconclusive even against itself."""
    return bool(judge_comparison(match_separate(report, report), Policy()).unbounded_totals)


def get_directory_name(device: Device) -> str:
    """Only for people who browse the history: find_baseline() searches every directory."""
    sizes = (f"{size // 1024}k" for size in device.cache_sizes)
    words = [device.properties.get("CPU", ""), *sizes, device.figures]
    return re.sub("[^a-z0-9]+", "-", " ".join(words).lower())


def store_night(job: Job, report: Report, history_directory: Path, is_baseline: bool) -> list[Path]:
    """Copies `report` into the history. Returns the new files."""
    directory = history_directory / get_directory_name(report.device)
    directory.mkdir(parents=True, exist_ok=True)
    stem = datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")
    copies = {directory / (stem + (".json" if is_baseline else NO_BASELINE_SUFFIX)): report.path}
    if is_baseline and (accept_path := job.find_accept_path()):
        copies[directory / (stem + ACCEPT_LIST_SUFFIX)] = accept_path
    for destination, source in copies.items():
        with files.replacing(destination) as temporary_path:
            shutil.copyfile(source, temporary_path)
    return list(copies)


def measure_night(job: Job, history_directory: Path) -> tuple[Status, list[Path]]:
    """Returns the verdict, and the files that were added to the history."""
    executable = job.builder.build(job.operands[0], "new").output
    command = [str(executable), "run", *job.args.trailing_options]
    report_path = job.results.directory / "run.json"
    run_measurement(command, report_path)
    baseline = find_baseline(history_directory, read_report(report_path))
    policy = job.read_policy(baseline.path.with_suffix(ACCEPT_LIST_SUFFIX) if baseline else None)

    def judge(adds_samples: bool) -> Judgement:
        if adds_samples:
            later_path = job.results.directory / "run-later.json"
            run_measurement(command, later_path)
            pool_reports(report_path, later_path)
            later_path.unlink()
        report = read_report(report_path)
        return judge_comparison(match_separate(baseline or report, report), policy)

    judgement = judge_until_conclusive(judge)
    if not baseline:
        judgement.unbounded_totals.clear()
        judgement.comparison.notes.append(
            "This device has no passing night yet, so the report is compared with itself."
        )
    job.results.write_judgement(judgement)

    # No later night can pass against a baseline that is too noisy, so replace it.
    replaces_baseline = (
        judgement.status == Status.INCONCLUSIVE
        and not judgement.cases_without_memory
        and baseline is not None
        and is_too_noisy(baseline)
    )
    is_baseline = judgement.status == Status.OK or replaces_baseline
    return judgement.status, store_night(
        job, read_report(report_path), history_directory, is_baseline
    )


def run_nightly(job: Job) -> Status:
    directory = (job.args.history or job.results.directory / "history").resolve()
    directory.mkdir(parents=True, exist_ok=True)
    branch = HistoryBranch(job.args.branch, directory, job.results.directory / "history.index")
    if branch.name:
        try:
            branch.fetch_reports()
        except GitError as error:
            raise CommandError(
                f"cannot fetch the branch {branch.name} of origin: {error}"
            ) from error
    status, new_paths = measure_night(job, directory)
    if branch.name and not branch.push_reports(new_paths):
        job.results.print_warning(
            f"The report could not be pushed to the branch {branch.name} of origin."
        )
        status = Status.FAILED if status == Status.FAILED else Status.USAGE
    job.results.draw_page(sorted(directory.glob("*/*.json")))
    return status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("new", metavar="NEW", help="a commit, or a built convbench")
    add("--history", type=Path, metavar="DIRECTORY", help="for reports (default: history in --out)")
    add("--branch", metavar="NAME", help="also keep them on this branch of origin")
    add_job_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return run_job(args, [args.new], run_nightly)
