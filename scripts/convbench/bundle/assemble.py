"""Builds a source tree for AArch64 and gathers the result into a bundle."""

import argparse
import json
import shutil
from pathlib import Path

from convbench import locations
from convbench.bundle import archive
from convbench.bundle.linking import needed_libraries
from convbench.bundle.notices import write_notices
from convbench.bundle.peers import PEERS, get_meson_options, get_peer_prefixes
from convbench.cross.build import cross_build
from convbench.cross.cache import exclusive
from convbench.cross.sysroot import SUITES, TRIPLET
from convbench.cross.toolchain import COMPILERS
from convbench.errors import CommandError

# Debian 12's libraries date from 2022, and have no kernels for newer cores.
_SUITE = "trixie"
# It comes with the host's packages, where gcc has to be fetched.
_COMPILER = "clang"
# A plug-in that was linked against glibc 2.33 or older asks for the first three.
_FOR_PLUGINS = ("libpthread.so.0", "libdl.so.2", "librt.so.1", "libgcc_s.so.1")

_START_COMMAND = archive.get_start_command("$here", "$here/bin/convbench")
_LAUNCHER = f"""\
#!/system/bin/sh
# Starts convbench on the bundle's own C library. Outside Android: sh {archive.LAUNCHER} ARGS
here=$(cd "$(dirname "$0")" && pwd)
unset LD_PRELOAD
exec {" ".join(f'"{argument}"' for argument in _START_COMMAND)} "$@"
"""


def add_build_arguments(
    parser: argparse.ArgumentParser, suite: str = _SUITE, compiler: str = _COMPILER
) -> None:
    """`suite` and `compiler` are the defaults that the help names."""
    group = parser.add_argument_group("building a bundle")
    group.add_argument("--source", type=Path, metavar="DIR", help="a checkout of convbench")
    group.add_argument(
        "--xnnpack", type=Path, metavar="PREFIX", help="your own XNNPACK, built for AArch64 Linux"
    )
    for name, (origin, _) in PEERS.items():
        group.add_argument(
            f"--{name}",
            metavar="default|PREFIX",
            help=f"add this backend, from {origin} or your own AArch64 build",
        )
    group.add_argument("--suite", choices=SUITES, help=f"the Debian release (default: {suite})")
    group.add_argument("--compiler", choices=COMPILERS, help=f"(default: {compiler})")


def refuse_build_options(args: argparse.Namespace) -> None:
    """For when --bundle is given."""
    for name in ("source", "xnnpack", "suite", "compiler", *PEERS):
        if vars(args)[name]:
            raise CommandError(f"--{name} is for building a bundle, and --bundle is ready-made")


def source_tree(args: argparse.Namespace, advice: str = "") -> Path:
    """The tree to build. `advice` ends the message when there is none that can be built."""
    source: Path | None = args.source or locations.checkout()
    if source is None:
        raise CommandError(f"cross-compiling needs the source: give --source DIR{advice}")
    if not locations.is_source(source):
        raise CommandError(f"{source} is not a checkout of convbench")
    if not shutil.which("apt-get"):
        raise CommandError(f"cross-compiling needs a Debian host{advice}")
    return source


def assemble(source: Path, args: argparse.Namespace, directory: Path) -> archive.Bundle:
    """Fills the new `directory`, as the options of `add_build_arguments` ask."""
    suite, compiler = args.suite or _SUITE, args.compiler or _COMPILER
    if args.xnnpack and not args.xnnpack.is_dir():
        raise CommandError(f"--xnnpack: {args.xnnpack} is not a directory")
    peers = get_peer_prefixes(args)
    # A bundle with other peers would reconfigure the same build directory.
    with exclusive(("bundle", source.resolve(), suite, compiler)):
        options = get_meson_options(source, peers)
        # The executable loads every module beside it, so the default directory must have none.
        suffix = "-peers" if peers else ""
        build = cross_build(
            source,
            suite,
            compiler,
            xnnpack=args.xnnpack,
            suffix=suffix,
            options=options,
            targets=["convbench"],
        )
        programs = {archive.EXECUTABLE: build.directory / "convbench"} | {
            f"{archive.MODULES}/{name}.so": build.directory / f"bench/backends/{name}.so"
            for name in peers
        }
        system = [build.sysroot / "usr/lib" / TRIPLET]
        always_needed = (Path(archive.LOADER).name, *_FOR_PLUGINS)
        libraries = needed_libraries(list(programs.values()), system, always_needed)

        files = {f"{archive.LIBRARIES}/{name}": path for name, path in libraries.items()}
        for name, path in (files | programs | {"LICENSE": source / "LICENSE"}).items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, directory / name)
    (directory / archive.LAUNCHER).write_text(_LAUNCHER)

    own = [args.xnnpack] if args.xnnpack else []
    project = json.loads((build.directory / "meson-info/intro-projectinfo.json").read_text())
    description = {
        "version": project["version"],
        "suite": suite,
        "compiler": compiler,
        "xnnpack": "own" if own else "debian",
        "packages": write_notices(directory, libraries, build.sysroot, suite, own, peers),
    }
    return archive.write_manifest(directory, description)
