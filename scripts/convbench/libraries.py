"""Python libraries, fetched into a virtual environment when a command first needs them.

Run as a module, this installs all of them with the test tools, and prints the environment's path.
"""

import importlib
import os
import re
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

from convbench import locations
from convbench.errors import CommandError
from convbench.locks import lock_file

# These load OpenBLAS, which hangs or exits with status 1 if it cannot map its buffers.
_WITH_BLAS = {"scipy", "onnx", "tflite"}
_BLAS_MEGABYTES = 256


def require(*names: str) -> None:
    """Makes these dependencies of pyproject.toml importable."""
    if _WITH_BLAS.intersection(names):
        check_memory_limit()
    known = read_requirements()
    required = [known[name] for name in names]
    if not locations.checkout() and all(map(is_installed, required)):
        return
    packages = str(ensure_packages(required))
    if packages not in sys.path:
        sys.path.insert(0, packages)
    importlib.invalidate_caches()


def check_memory_limit() -> None:
    try:
        import resource
    except ImportError:  # Windows has no ulimit
        return

    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        if 0 <= (megabytes := resource.getrlimit(kind)[0] >> 20) < _BLAS_MEGABYTES:
            raise CommandError(
                f"out of memory: this needs {_BLAS_MEGABYTES} MB, and ulimit allows {megabytes}"
            )


def is_installed(requirement: str) -> bool:
    """Takes NAME>=VERSION. A distribution's own package may be too old, as Debian 12's onnx is."""
    from importlib import metadata  # slow to import, and of no use in a checkout

    name, _, minimum = requirement.partition(">=")
    try:
        return parse_version(metadata.version(name)) >= parse_version(minimum)
    except metadata.PackageNotFoundError:
        return False


def parse_version(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def read_requirements() -> dict[str, str]:
    with (locations.get_data_root() / "pyproject.toml").open("rb") as file:
        project = tomllib.load(file)["project"]
    lines = project["dependencies"] + project["optional-dependencies"]["test"]
    return {re.split(r"[^\w.-]", line)[0]: line for line in lines}


def get_venv_directory() -> Path:
    if given := os.environ.get("CONVBENCH_VENV"):
        return Path(given).absolute()
    root = locations.checkout()
    return root / ".venv" if root else locations.cache() / "venv"


def ensure_packages(required: list[str]) -> Path:
    """Installs what the environment lacks, and returns its directory of packages."""
    packages = get_package_directory()
    record = packages / "convbench-requirements.txt"
    present = record.read_text(encoding="utf-8").splitlines() if record.exists() else []
    if missing := [line for line in required if line not in present]:
        install_packages(missing, get_venv_directory())
        with record.open("a", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in missing)
    return packages


def install_packages(missing: list[str], directory: Path) -> None:
    print(f"convbench: installing {', '.join(missing)} into {directory}", file=sys.stderr)
    run_pip(["install", *missing], f"pip could not install {', '.join(missing)} into {directory}")


def get_package_directory() -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(get_venv_directory())}))


def run_pip(arguments: list[str], failure: str) -> None:
    """Runs the environment's pip. Creates the environment if it is missing."""
    directory = get_venv_directory()
    name = "python.exe" if os.name == "nt" else f"python{sysconfig.get_python_version()}"
    python = Path(sysconfig.get_path("scripts", "venv", {"base": str(directory)})) / name
    with lock_file(directory / ".install-lock"):
        if not (python.exists() and (get_package_directory() / "pip").is_dir()):
            run_step(
                [sys.executable, "-m", "venv", str(directory)],
                f"cannot create a virtual environment in {directory} "
                "(Debian's package: python3-venv)",
            )
        run_step(
            [str(python), "-Im", "pip", *arguments, "-q", "--disable-pip-version-check"], failure
        )


def run_step(command: list[str], failure: str) -> None:
    if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=2, check=False).returncode:
        raise CommandError(failure)


if __name__ == "__main__":
    try:
        ensure_packages(list(read_requirements().values()))
    except CommandError as error:
        sys.exit(f"convbench: {error}")
    print(get_venv_directory())
