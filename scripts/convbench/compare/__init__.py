"""`convbench compare`: turns measurements into verdicts, and verdicts into an exit status."""

import argparse
import os
import sys
from pathlib import Path

from convbench import files
from convbench.compare import markdown, table
from convbench.compare.accept import AcceptList, parse_percent
from convbench.compare.comparison import Judgement
from convbench.compare.exemptions import Policy
from convbench.compare.matching import match_paired, match_separate
from convbench.compare.summary import render_json
from convbench.compare.verdicts import judge_comparison
from convbench.errors import CommandError
from convbench.report_io import read_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reports",
        nargs="+",
        type=Path,
        metavar="REPORT",
        help="a paired report from `ab`; or BASE and NEW, from `run` or from Google Benchmark",
    )
    parser.add_argument(
        "--threshold",
        metavar="PCT",
        help="the change that counts (default: what `ab` recorded; 15 for separate runs)",
    )
    parser.add_argument(
        "--gate",
        choices=("layers", "total"),
        default="layers",
        help="whose speed can fail the gate: layers and totals (default), or totals alone",
    )
    parser.add_argument(
        "--accept",
        type=Path,
        metavar="FILE",
        help="agreed changes: a name and a limit on each line",
    )
    parser.add_argument(
        "--json",
        type=files.output_path,
        metavar="FILE",
        help="write the verdicts as JSON (- for stdout)",
    )
    parser.add_argument(
        "--markdown",
        type=files.output_path,
        metavar="FILE",
        help="write a summary for a pull request or a job",
    )


def check_paths(args: argparse.Namespace) -> None:
    if len(args.reports) > 2:
        raise CommandError(f"compare takes one or two reports, not {len(args.reports)}")
    if args.json and args.json == args.markdown:
        raise CommandError(f"--json and --markdown both name {args.json}")
    for output in filter(None, (args.json, args.markdown)):
        files.refuse_overwriting(output, filter(None, (*args.reports, args.accept)))


def write_judgement(
    judgement: Judgement, json_path: Path | None, markdown_path: Path | None
) -> None:
    """Writes the files, then prints the table or the format whose path is stdout."""
    stdout_text = None
    # Write the files first, so that a closed pipe does not lose them.
    for path, render in ((json_path, render_json), (markdown_path, markdown.render)):
        if path == files.STDOUT:
            stdout_text = render(judgement)
        elif path:
            files.write_text(path, render(judgement))
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    sys.stdout.write(stdout_text or table.render(judgement, colour))


def run(args: argparse.Namespace) -> int:
    check_paths(args)
    policy = Policy(
        threshold=None if args.threshold is None else parse_percent(args.threshold, "--threshold"),
        totals_only=args.gate == "total",
        accept_list=AcceptList.read(args.accept) if args.accept else AcceptList(),
    )
    reports = [read_report(path) for path in args.reports]
    comparison = match_paired(*reports) if len(reports) == 1 else match_separate(*reports)
    judgement = judge_comparison(comparison, policy)
    write_judgement(judgement, args.json, args.markdown)
    return judgement.status
