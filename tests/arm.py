"""AArch64 builds and the bundle, made on demand and once."""

import functools
import subprocess
import sys

from builds import ROOT, Build
from convbench.bundle.archive import open_bundle
from convbench.cross.build import cross_build
from convbench.cycles.cores import find_core
from convbench.cycles.guest import write_system_files
from convbench.cycles.host_tools import get_qemu_command

SCRIPTS = (sys.executable, ROOT / "scripts/convbench/__main__.py")


@functools.cache
def _built(suite, compiler, targets):
    return cross_build(ROOT, suite, compiler, options=["-Dtests=true"], targets=targets)


def arm_build(suite="bookworm", compiler="gcc", cpu="max", targets=()):
    """All of it, or these ninja targets, to run under qemu-user."""
    build = _built(suite, compiler, tuple(targets))
    return Build(build.directory, build.emulator(cpu))


@functools.cache
def arm_bundle():
    """The archive that `bundle` makes by default."""
    path = ROOT / "build-arm-trixie-clang/bundle.tar.gz"
    subprocess.run([*SCRIPTS, "bundle", "-o", path], check=True)
    return path


@functools.cache
def arm_peers_bundle():
    """A bundle with ONNX Runtime and KleidiAI."""
    path = ROOT / "build-arm-trixie-clang/peers-bundle.tar.gz"
    peers = ("--onnxruntime", "default", "--kleidiai", "default")
    subprocess.run([*SCRIPTS, "bundle", *peers, "-o", path], check=True)
    return open_bundle(path)


def arm_peers_build(directory, core_name, cpu=None):
    """Runs that bundle on an emulated core. `directory` gets the core's /proc and /sys files: ONNX
    Runtime's cpuinfo crashes on those of an x86 host."""
    bundle, core = arm_peers_bundle(), find_core(core_name)
    write_system_files(core, directory / "root")
    emulator = (*get_qemu_command(), "-L", directory / "root")
    emulator += ("-cpu", f"{cpu or core.qemu_cpu},midr={core.midr:#x}")
    return Build(bundle.executable.parent, (*emulator, *bundle.command()[:-1]))
