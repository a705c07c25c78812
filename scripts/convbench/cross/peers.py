"""Prefixes of the optional peers, fetched into the user's cache directory.

Run as a module, this prints the prefix of ONNX Runtime for the host.
"""

import platform
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from convbench.cross.cache import exclusive, fingerprint
from convbench.cross.sysroot import fetch_packages
from convbench.errors import CommandError, call_for_status
from convbench.libraries import run_pip
from convbench.locations import cache

_ONNXRUNTIME_REQUIREMENT = "onnxruntime>=1.32"
# The wheel has no headers. A library serves the C API of every earlier release.
_ONNXRUNTIME_HEADER_SUITE = "trixie"
_KLEIDIAI_SUITE = "forky"


def fetch_onnxruntime(machine: str) -> Path:
    """Returns a prefix with the library of the makers' wheel. `machine` is x86_64 or aarch64."""
    prefix = cache() / f"onnxruntime-{machine}-{fingerprint(_ONNXRUNTIME_REQUIREMENT)}"
    with exclusive(prefix):
        if not prefix.exists():
            debian = fetch_packages(
                _ONNXRUNTIME_HEADER_SUITE, ["libonnxruntime-dev"], dependencies=False
            )
            print(f"convbench: fetching ONNX Runtime for {machine}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=cache()) as work:
                draft = Path(work) / "prefix"
                shutil.copytree(debian / "usr/include", draft / "include")
                _extract_library(_download_wheel(machine, Path(work)), draft)
                draft.rename(prefix)
    return prefix


def fetch_kleidiai() -> Path:
    """Returns the prefix of Debian's package for AArch64."""
    return fetch_packages(_KLEIDIAI_SUITE, ["libkleidiai-dev"], dependencies=False) / "usr"


def _download_wheel(machine: str, directory: Path) -> Path:
    options = ["--no-deps", "--only-binary=:all:", f"--platform=manylinux_2_28_{machine}"]
    run_pip(
        ["download", *options, f"--dest={directory}", _ONNXRUNTIME_REQUIREMENT],
        f"pip could not download {_ONNXRUNTIME_REQUIREMENT} for {machine}",
    )
    return next(directory.glob("*.whl"))


def _extract_library(wheel_path: Path, prefix: Path) -> None:
    with zipfile.ZipFile(wheel_path) as wheel:
        library = next((name for name in wheel.namelist() if "/libonnxruntime.so." in name), None)
        if library is None:
            raise CommandError(f"{wheel_path.name} has no libonnxruntime.so")
        (prefix / "lib").mkdir()
        (prefix / "lib/libonnxruntime.so.1").write_bytes(wheel.read(library))
        (prefix / "lib/libonnxruntime.so").symlink_to("libonnxruntime.so.1")
        for name in ("LICENSE", "ThirdPartyNotices.txt"):
            (prefix / name).write_bytes(wheel.read(f"onnxruntime/{name}"))


def _print_host_prefix() -> int:
    print(fetch_onnxruntime(platform.machine()))
    return 0


if __name__ == "__main__":
    sys.exit(call_for_status("convbench", _print_host_prefix))
