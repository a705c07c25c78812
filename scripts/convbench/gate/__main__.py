"""The entry point for scripts/ci.sh, which runs from a checkout with nothing built."""

import argparse
import subprocess
import sys
from pathlib import Path

from convbench import locations
from convbench.commands import Parser, split_trailing_options
from convbench.errors import CommandError, call_for_status
from convbench.gate import bisection, nightly, paired
from convbench.gate.builder import is_program

_COMMANDS = {"gate": paired, "bisect": bisection, "nightly": nightly}


def install_packages(args: argparse.Namespace) -> None:
    """Installs what building convbench needs, if a side is a commit of it."""
    operands = [vars(args).get(name) for name in ("base", "new", "good", "bad")]
    if args.plugin or args.xnnpack or all(map(is_program, filter(None, operands))):
        return
    command = [str(locations.PACKAGE.parent / "install-packages.sh"), "build"]
    if subprocess.run(command, check=False).returncode:
        raise CommandError("the packages for the build are missing")


def run_script(argv: list[str]) -> int:
    parser = Parser(
        prog="ci.sh", allow_abbrev=False, epilog="Options for `ab` or `run` go after --."
    )
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(subparsers.add_parser(name, allow_abbrev=False, epilog=parser.epilog))
    own_arguments, trailing_options = split_trailing_options(argv)
    args = parser.parse_args(own_arguments, argparse.Namespace(trailing_options=trailing_options))
    args.out = args.out or Path("build-ci")
    install_packages(args)
    return int(_COMMANDS[args.command].run(args))


if __name__ == "__main__":
    sys.exit(call_for_status("ci.sh", lambda: run_script(sys.argv[1:])))
