"""The host's part of the model: the C of native/, compiled once for each user, and qemu."""

import re
import shutil
from pathlib import Path

from convbench.cross.cache import exclusive, fingerprint
from convbench.cross.sysroot import fetch_packages, get_loader_command
from convbench.cross.tools import output_of
from convbench.errors import CommandError
from convbench.files import replacing
from convbench.locations import cache

LLVM_VERSION = 22
MAX_EVENT_COUNT = 400_000_000

_SOURCE_DIRECTORY = Path(__file__).with_name("native")
_FLAGS = ("-std=c23", "-O2", "-shared", "-fPIC", "-D_GNU_SOURCE", "-ffp-contract=off")
_PLUGIN_QEMU_VERSIONS = ("7", "8")  # the major versions that load version 1 of the plug-in API


def build_simulator() -> Path:
    return _build_library("simulator.c", "pipeline.c", "cache.c")


def build_trace_plugin() -> Path:
    return _build_library("trace_plugin.c")


def _build_library(*source_names: str) -> Path:
    flags = (*_FLAGS, f"-DMAX_EVENT_COUNT={MAX_EVENT_COUNT}")
    sources = [path.read_text() for path in sorted(_SOURCE_DIRECTORY.glob("*.[ch]"))]
    path = cache() / "cycles" / f"{fingerprint(source_names, flags, sources)}.so"
    with exclusive(path):
        if not path.exists():
            compiler = shutil.which(f"clang-{LLVM_VERSION}")
            if compiler is None:
                raise CommandError(f"the cycle model needs Debian's package clang-{LLVM_VERSION}")
            path.parent.mkdir(parents=True, exist_ok=True)
            source_paths = (_SOURCE_DIRECTORY / name for name in source_names)
            with replacing(path) as draft:
                output_of(compiler, *flags, *source_paths, "-lm", "-o", draft)
    return path


def get_qemu_command() -> list[str]:
    """Returns the host's qemu-aarch64 if it can load the trace plug-in, else Debian 12's, which is
    downloaded once. Later Debian releases link qemu-user statically, without plug-ins."""
    if path := shutil.which("qemu-aarch64"):
        version = re.search(r"version (\d+)", output_of(path, "-version"))
        if version and version[1] in _PLUGIN_QEMU_VERSIONS and "-plugin" in output_of(path, "-h"):
            return [path]
    if not shutil.which("apt-get"):
        raise CommandError("the cycle model needs qemu-aarch64 7 or 8, built with TCG plug-ins")
    architecture = output_of("dpkg", "--print-architecture").strip()
    tree = fetch_packages("bookworm", ["qemu-user"], architecture=architecture)
    return [*get_loader_command(tree), str(tree / "usr/bin/qemu-aarch64")]
