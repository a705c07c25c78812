"""The options that `gate`, `bisect` and the nightly job share, and what they select."""

import argparse
from pathlib import Path

from convbench.arguments import (
    OUTPUT_OPTIONS,
    SWITCHES,
    XNNPACK_OPTIONS,
    Argument,
    format_arguments,
    parse_arguments,
)
from convbench.bundle.peers import PEERS
from convbench.errors import CommandError
from convbench.gate.judges import CyclesJudge, DeviceJudge, HostJudge, Judge
from convbench.gate.products import Bundle, Plugin, Product, Program, Xnnpack

ACCEPT_LIST_NAME = "accepted-changes.txt"
_BUNDLE_OPTIONS = ("--source", "--suite", "--compiler", *(f"--{name}" for name in PEERS))
_RESERVED_OPTIONS = (*OUTPUT_OPTIONS, "--resume", "--all")


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, metavar="DIRECTORY", help="for builds and results (default: a cache)")
    add(
        "-D",
        dest="meson_options",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a meson option, in convbench's own repository",
    )
    add(
        "--accept",
        type=Path,
        metavar="FILE",
        help=f"agreed changes (default: the new lines of {ACCEPT_LIST_NAME})",
    )
    add(
        "--gate",
        choices=("layers", "total"),
        default="layers",
        help="whose speed counts: layers and totals (default), or totals alone",
    )
    add("--allow-inconclusive", action="store_true", help="exit with status 0 in place of 3")
    parser.set_defaults(build=None, plugin=None, xnnpack=None, device=False, core=None)


def add_comparison_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--build", metavar="COMMAND", help="a shell command, run in a work tree of each commit"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--plugin", type=Path, metavar="PATH", help="where in the work tree it leaves a plug-in")
    add("--xnnpack", type=Path, metavar="PATH", help="or an XNNPACK build directory or prefix")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--device", action="store_true", help="measure on a device; its options go after --")
    add("--core", metavar="NAME", help="model this Arm core with `cycles` in place of measuring")
    add_job_arguments(parser)


def parse_forwarded_options(args: argparse.Namespace) -> list[Argument]:
    options = parse_arguments(args.trailing_options, (*SWITCHES, "--fixed-performance", "--all"))
    side_options = ("--base-plugin", "--new-plugin") if args.plugin else ()
    reserved = (*_RESERVED_OPTIONS, *side_options, *(XNNPACK_OPTIONS if args.xnnpack else ()))
    for option, value in options:
        if option is None:
            raise CommandError(f"only options go after --, not '{value}'")
        if option in reserved:
            raise CommandError(f"{option} does not apply here; --out names the output directory")
    return [*options, Argument("--core", args.core)] if args.core else options


def create_judge(args: argparse.Namespace, directory: Path, is_quiet: bool = False) -> Judge:
    options = parse_forwarded_options(args)
    judge_type: type[Judge] = DeviceJudge if args.device else HostJudge
    if not args.device and any(each.option == "--core" for each in options):
        judge_type = CyclesJudge
    product = _create_product(args, options, is_for_host=judge_type is HostJudge)
    if isinstance(product, Bundle):
        options = [each for each in options if each.option not in _BUNDLE_OPTIONS]
    return judge_type(product, options, directory, is_quiet)


def _create_product(
    args: argparse.Namespace, options: list[Argument], is_for_host: bool
) -> Product:
    path: Path | None = args.plugin or args.xnnpack
    if path and (path.is_absolute() or ".." in path.parts):
        raise CommandError(f"{path} must be relative to the repository's root, and inside it")
    if args.meson_options and (path or args.build or not is_for_host):
        raise CommandError("-D applies only to convbench's default build for this machine")
    if args.plugin:
        return Plugin(args.build or "", args.plugin)
    if is_for_host:
        meson_options = [f"-D{option}" for option in args.meson_options]
        return (
            Xnnpack(args.build or "", path) if path else Program.create(args.build, meson_options)
        )
    if any(each.option == "--bundle" for each in options):
        raise CommandError("--bundle needs --plugin: otherwise each commit is built into a bundle")
    bundle_options = format_arguments(each for each in options if each.option in _BUNDLE_OPTIONS)
    path_option = "--xnnpack" if path else "--source"
    return Bundle(args.build or "", path or Path(), path_option, bundle_options)
