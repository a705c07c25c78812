"""`convbench report`: one page that needs no network."""

import argparse
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

from convbench import display, files
from convbench.errors import CommandError, Status
from convbench.html import page, paired, single
from convbench.html.history import History
from convbench.report_io import NotAReportError, read_report
from convbench.report_io.model import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reports",
        nargs="+",
        type=Path,
        metavar="REPORT",
        help="one report; or several, or a directory of them, for a history",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=files.output_path,
        required=True,
        metavar="FILE",
        help="the page to write (- for stdout)",
    )
    parser.add_argument(
        "--pin",
        type=Path,
        metavar="FILE",
        help="the report that a history is measured against (default: each device's oldest)",
    )


def find_reports(path: Path) -> list[Path]:
    paths = sorted(path.glob("*.json")) if path.is_dir() else [path]
    if not paths:
        raise CommandError(f"{path} holds no .json file")
    return paths


def read_reports(
    paths: list[Path], args: argparse.Namespace, omissions: list[str]
) -> Iterator[Report]:
    """Skips a history's unusable files, and appends a message for each to `omissions`."""
    for path in paths:
        try:
            yield read_report(path)
        except CommandError as error:
            is_other_json = isinstance(error, NotAReportError)
            is_usage_error = len(paths) == 1 or is_other_json or not path.exists()
            if path == args.pin or (path in args.reports and is_usage_error):
                raise
            cause = ", which is not a report" if is_other_json else f": {error}"
            print(f"convbench: left out {path}{cause}", file=sys.stderr)
            if not is_other_json:  # results/ also holds the schema
                omissions.append(f"Left out: {error}")


def make_report_tabs(report: Report, prefix: str = "") -> list[page.Tab]:
    if not report.is_paired:
        return [single.make_tab(report, f"{prefix}run")]
    return [
        paired.make_tab(report, f"{prefix}changes"),
        single.make_tab(report, f"{prefix}new side"),
    ]


def run(args: argparse.Namespace) -> int:
    all_paths = [path for each in args.reports for path in find_reports(each)]
    if args.pin:
        all_paths.append(args.pin)
    paths = list({path.resolve(): path for path in all_paths}.values())
    files.refuse_overwriting(args.output, paths)
    omissions: list[str] = []
    reports = read_reports(paths, args, omissions)
    first_two = list(itertools.islice(reports, 2))
    if not first_two:
        raise CommandError(f"{args.reports[0]} holds no report")
    if len(first_two) == 1:
        title, tabs = single.format_title(first_two[0]), make_report_tabs(first_two[0])
    else:
        history = History()
        for report in itertools.chain(first_two, reports):
            history.add_report(report, is_pinned=report.path == args.pin)
        title, tabs = f"History of {history.report_count} reports", history.make_tabs()
        for device_name, report in history.latest_reports.items():
            tabs += make_report_tabs(report, f"{device_name}: latest ")
    tabs[0]["notes"] += map(display.printable, omissions)
    files.write_text(args.output, page.render(title, tabs))
    return Status.OK
