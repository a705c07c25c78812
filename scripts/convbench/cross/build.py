"""Builds a source tree for AArch64."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from convbench.cross.cache import exclusive, fingerprint
from convbench.cross.sysroot import sysroot
from convbench.cross.toolchain import format_cross_file
from convbench.cross.tools import find_tool, output_of
from convbench.errors import CommandError


@dataclass(frozen=True)
class CrossBuild:
    directory: Path
    sysroot: Path

    def emulator(self, cpu: str = "max") -> tuple[str, ...]:
        """Returns the arguments that go before a program of this build to run it on the host."""
        return (find_tool("qemu-aarch64", "qemu-user"), "-L", str(self.sysroot), "-cpu", cpu)


def cross_build(
    source: Path,
    suite: str,
    compiler: str,
    *,
    xnnpack: Path | None = None,
    suffix: str = "",
    options: Sequence[str] = (),
    targets: Sequence[str] = (),
) -> CrossBuild:
    """Brings SOURCE/build-arm-SUITE-COMPILER[SUFFIX] up to date: all of it, or these ninja targets.

    `xnnpack` is the user's AArch64 build of that library; each gets a build directory of its own.
    `options` go to meson, which remembers them.
    """
    source = source.resolve()
    name = f"build-arm-{suite}-{compiler}{suffix}"
    if xnnpack is not None:
        name += f"-{fingerprint(xnnpack.resolve())}"
        options = [f"-Dxnnpack={xnnpack.resolve()}", *options]
    build = CrossBuild(source / name, sysroot(suite))
    with exclusive(build.directory):
        _configure(
            source, build.directory, format_cross_file(build.sysroot, suite, compiler), options
        )
        ninja = [find_tool("ninja", "ninja-build"), "--quiet", "-C", str(build.directory)]
        if subprocess.run([*ninja, *targets], stdout=sys.stderr, check=False).returncode != 0:
            raise CommandError(f"the build in {build.directory} failed")
    return build


def _configure(source: Path, directory: Path, settings: str, options: Sequence[str]) -> None:
    meson = find_tool("meson", "meson")
    file = directory / "cross.ini"
    options_path, options_text = directory / "last-options", "\n".join(options)
    if (directory / "build.ninja").exists() and file.exists() and file.read_text() == settings:
        # After `meson configure`, ninja regenerates the build even if no option has changed.
        if options and not (options_path.exists() and options_path.read_text() == options_text):
            # meson knows an option that the source has gained only after a regeneration.
            output_of(find_tool("ninja", "ninja-build"), "-C", directory, "build.ninja")
            output_of(meson, "configure", directory, *options)
            options_path.write_text(options_text)
        return
    # meson keeps the compilers that it found first, so other settings need a fresh directory.
    print(f"convbench: setting up {directory}", file=sys.stderr)
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    file.write_text(settings)
    output_of(meson, "setup", "--cross-file", file, *options, directory, source)
    options_path.write_text(options_text)
