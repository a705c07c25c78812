"""The developers' command behind scripts/cross.sh."""

import argparse
import shlex
import sys
from pathlib import Path

from convbench.cross.build import cross_build
from convbench.cross.sysroot import SUITES
from convbench.cross.toolchain import COMPILERS
from convbench.errors import CommandError


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/cross.sh", description="Builds for AArch64 and prints the build directory."
    )
    parser.add_argument("--source", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--suite", choices=SUITES, default="bookworm", help="the Debian release")
    parser.add_argument("--compiler", choices=COMPILERS, default="gcc")
    parser.add_argument("--xnnpack", type=Path, metavar="PREFIX", help="your own AArch64 XNNPACK")
    parser.add_argument("-D", action="append", default=[], metavar="OPTION=VALUE", help="for meson")
    parser.add_argument(
        "--emulator", metavar="CPU", help="put the qemu-user command for CPU before the directory"
    )
    parser.add_argument("targets", nargs="*", help="ninja targets (default: all)")
    args = parser.parse_args()
    try:
        build = cross_build(
            args.source,
            args.suite,
            args.compiler,
            xnnpack=args.xnnpack,
            options=[f"-D{option}" for option in args.D],
            targets=args.targets,
        )
        launcher = [shlex.join(build.emulator(args.emulator))] if args.emulator else []
    except (CommandError, OSError) as error:
        print(f"convbench: {error}", file=sys.stderr)
        return 2
    print(*launcher, build.directory)
    return 0


sys.exit(main())
