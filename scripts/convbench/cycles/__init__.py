"""`convbench cycles`: traces the AArch64 executable under qemu-user, and replays each trace on a
model of a core's pipeline and caches."""

import argparse
import sys
import time
from pathlib import Path

from convbench.arguments import FILE_OPTIONS, split_weight_order
from convbench.cycles import table
from convbench.cycles.cores import CORES, find_core
from convbench.cycles.guest import summarise_report
from convbench.cycles.rows import make_report
from convbench.cycles.session import add_session_arguments, get_model_argument, open_session
from convbench.display import printable
from convbench.errors import CommandError, Status
from convbench.files import (
    STDOUT,
    check_writable,
    new_report_path,
    output_path,
    refuse_overwriting,
    write_report,
)
from convbench.report_io.model import NO_MEMORY


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--core", required=True, metavar="NAME", help=", ".join(CORES))
    parser.add_argument(
        "-o", "--output", type=output_path, metavar="FILE", help="where the JSON goes; - is stdout"
    )
    parser.add_argument(
        "--no-verify",
        dest="verify",
        action="store_false",
        help="do not check the outputs, which takes most of the time",
    )
    add_session_arguments(parser)


def run(args: argparse.Namespace) -> int:
    core = find_core(args.core)
    output: Path = args.output or new_report_path(core.name)
    to_stdout = output == STDOUT
    if not to_stdout:
        check_writable(output)
        refuse_overwriting(output, _get_input_paths(args))

    with open_session(core, args, "cycles") as runner:
        start = time.monotonic()
        jobs = runner.run(verify=args.verify)
        context = runner.plan["context"]
        context["duration_s"] = time.monotonic() - start
        context["options"] |= {"command": "cycles", "core": core.name, "verify": args.verify}
        if model := get_model_argument(args.forwarded):
            context["options"]["model"] = model
        report, summary = summarise_report(runner.config, make_report(core, context, jobs))

    write_message = write_report(output, report)
    if not to_stdout:
        print(table.render(report), summary, sep="\n\n", end="")
        print(f"convbench: {write_message}", file=sys.stderr)

    faults = [row for row in report["not_measured"] if row["status"] != "skipped"]
    for row in faults:
        message = f"{row['name']}: {row['status']}: {row['reason']}"
        print(f"convbench: {printable(message)}", file=sys.stderr)
    if not faults and not report["benchmarks"]:
        reason = next((row["reason"] for row in report["not_measured"]), "no kernel fits")
        raise CommandError(f"nothing could be modelled: {reason}", Status.INCONCLUSIVE)
    if any(row["status"] != NO_MEMORY for row in faults):
        return Status.FAILED
    return Status.INCONCLUSIVE if faults else Status.OK


def _get_input_paths(args: argparse.Namespace) -> list[Path]:
    file_arguments = (each for each in args.forwarded if each.option in ("--model", *FILE_OPTIONS))
    paths = [Path(split_weight_order(argument)[1]) for argument in file_arguments]
    return [*paths, args.bundle] if args.bundle else paths
