"""`convbench annotate`: lists a case's hot loops as disassembly, and names what slows them."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from convbench.annotate.changes import has_code_changed
from convbench.annotate.modelled import model_case
from convbench.annotate.render import encode_json, format_text
from convbench.annotate.results import Annotation
from convbench.annotate.sampled import DEFAULT_DURATION_S, sample_case
from convbench.arguments import format_arguments, split_weight_order
from convbench.cycles.session import add_session_arguments
from convbench.errors import CommandError, Status
from convbench.files import STDOUT, check_writable, output_path, refuse_overwriting, write_json

_MODEL_OPTIONS = ("bundle", "source", "xnnpack", "suite", "compiler")
_COMPARISON_DURATION_S = 0.3


def has_hot_loop_changed(options: Sequence[str]) -> bool:
    """Whether two builds run different instructions in a case's hot loops, on this machine.

    `options` are those of `ab`, and select one case, as in ["old/convbench", "new/convbench",
    "--filter", "^b02.expand$", "--backend", "native"]. Raises CommandError if a side fails."""
    base, new = sample_case([*options, "--cache=warm"], _COMPARISON_DURATION_S, diagnose=False)
    return has_code_changed(base, new)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--core", metavar="NAME", help="model this Arm core of `cycles` (default: sample here)")
    add("--json", type=output_path, metavar="FILE", help="also write JSON; - is stdout")
    add(
        "--budget",
        type=float,
        metavar="SECONDS",
        help=f"how long to sample each build (default: {DEFAULT_DURATION_S:g})",
    )
    add_session_arguments(parser)
    parser.set_defaults(default_timeout=parser.get_default("timeout"))


def _sample_on_host(args: argparse.Namespace) -> list[Annotation]:
    for name in _MODEL_OPTIONS:
        if vars(args)[name]:
            raise CommandError(f"--{name} is for an Arm build, and needs --core")
    duration_s = DEFAULT_DURATION_S if args.budget is None else args.budget
    if not 0 < duration_s <= 86400:
        raise CommandError("--budget takes seconds, above 0 and up to 86400")
    options = format_arguments(args.forwarded)
    if args.timeout != args.default_timeout:
        options += ["--timeout", f"{args.timeout:g}"]
    return sample_case(options, duration_s)


def run(args: argparse.Namespace) -> int:
    if args.core and args.budget is not None:
        raise CommandError("--budget does not apply with --core, which models every instruction")
    if any(each.option == "--cache" and each.value != "warm" for each in args.forwarded):
        raise CommandError(
            "annotate takes only --cache warm: other modes spend their time outside the case"
        )
    if args.json not in (None, STDOUT):
        check_writable(args.json)
        inputs = [Path(split_weight_order(argument)[1]) for argument in args.forwarded]
        refuse_overwriting(args.json, [*inputs, args.bundle] if args.bundle else inputs)
    annotations = model_case(args) if args.core is not None else _sample_on_host(args)
    if args.json:
        write_json(args.json, encode_json(annotations))
    if args.json != STDOUT:
        print(format_text(annotations))
    if args.json not in (None, STDOUT):
        print(f"convbench: wrote {args.json}", file=sys.stderr)
    return Status.OK
