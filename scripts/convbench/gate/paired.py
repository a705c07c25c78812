"""`convbench gate`: builds two commits, measures one against the other, and judges the result."""

import argparse
import sys

from convbench.compare.verdicts import judge_comparison
from convbench.errors import Status
from convbench.gate.job import Job, judge_until_conclusive, run_job
from convbench.gate.judges import Measurement
from convbench.gate.options import add_comparison_arguments
from convbench.gate.products import BuildError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE", help="a commit, or a built convbench")
    parser.add_argument("new", metavar="NEW", help="the same for the side that is judged")
    add_comparison_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return run_job(args, [args.base, args.new], _gate_commit)


def _gate_commit(job: Job) -> Status:
    base, new = job.operands
    policy = job.read_policy_since(base)
    try:
        new_build = job.builder.build(new, "new")
    except BuildError:
        job.results.append_to_summary("The new side does not build, so nothing was measured.")
        raise
    try:
        measurement = Measurement(job.builder.build(base, "base"), new_build)
    except BuildError as error:
        print(f"convbench: {error}", file=sys.stderr)
        job.results.print_warning("The base does not build, so nothing was measured.")
        return Status.INCONCLUSIVE
    judgement = judge_until_conclusive(
        lambda resume: judge_comparison(job.judge.measure(measurement, resume), policy)
    )
    job.write_comparison(judgement, measurement)
    return judgement.status
