"""What a commit is built into: a plug-in, an XNNPACK, or convbench itself."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from convbench import locations
from convbench.elf import open_elf
from convbench.errors import CommandError
from convbench.gate.processes import get_script_command, run_process

_LIBRARY_FINDER = "bench/backends/xnnpack/scripts/library_files.py"


class BuildError(CommandError):
    """A commit does not build."""


@dataclass
class Product:
    command: str  # for sh; may be empty
    path: Path  # relative to the work tree

    def get_cache_key(self) -> list[str]:
        return [type(self).__name__, self.command, str(self.path)]

    def remove_output(self, tree: Path) -> None:
        """Called before a checkout, so that another commit's output is not taken for this one's."""

    def check_output(self, tree: Path) -> None:
        if not (tree / self.path).exists():
            raise BuildError(f"the build left no {self.path} in {tree}")

    def store_output(self, tree: Path, directory: Path) -> bool:
        """Makes a self-contained copy of the output the only entry of `directory`. Returns False
        if the output works only in `tree`."""
        return False

    def get_side_arguments(self, side: str, output: Path | str) -> list[str]:
        """Returns the arguments that make `output` the side "base" or "new" of `ab`."""
        return [str(output)]

    def get_single_arguments(self, output: Path | str) -> list[str]:
        """Returns the arguments that make `cycles` model `output`."""
        return [f"--bundle={output}"]


class Program(Product):
    """convbench for this machine. It finds its scripts and modules in the work tree."""

    @classmethod
    def create(cls, command: str | None, meson_options: list[str]) -> "Program":
        # Meson caches options, defaults and compiler variables. Ninja still reuses object files.
        default_command = (
            "rm -rf build/build.ninja build/meson-private && "
            f"scripts/build.sh build {shlex.join(meson_options)}"
        )
        return cls(command or default_command, Path("build/convbench"))

    def check_output(self, tree: Path) -> None:
        """A missing executable is reported when it is run."""


class Plugin(Product):
    def remove_output(self, tree: Path) -> None:
        (tree / self.path).unlink(missing_ok=True)

    def store_output(self, tree: Path, directory: Path) -> bool:
        if _loads_libraries_from(tree / self.path, tree):
            return False
        shutil.copy(tree / self.path, directory)
        return True

    def get_side_arguments(self, side: str, output: Path | str) -> list[str]:
        return [f"--{side}-plugin={output}"]

    def get_single_arguments(self, output: Path | str) -> list[str]:
        return [f"--plugin={output}"]


class Xnnpack(Product):
    def store_output(self, tree: Path, directory: Path) -> bool:
        """Copies the libraries and headers into an install prefix."""
        finder = locations.get_data_root() / _LIBRARY_FINDER
        command = [sys.executable, "-P", str(finder), str(tree / self.path), os.uname().machine]
        result = subprocess.run(command, capture_output=True, check=False)
        if result.returncode:
            raise BuildError(os.fsdecode(result.stderr).strip())
        for line in os.fsdecode(result.stdout).splitlines():
            kind, _, path = line.split("\t", 2)
            if subdirectory := {"library": "lib", "header": "include"}.get(kind):
                (directory / "xnnpack" / subdirectory).mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, directory / "xnnpack" / subdirectory)
        return True

    def get_side_arguments(self, side: str, output: Path | str) -> list[str]:
        return [f"--{side}-xnnpack={output}"]


@dataclass
class Bundle(Product):
    """convbench for AArch64, with the work tree's `path` as the value of `path_option`."""

    path_option: str
    bundle_options: list[str]

    def get_cache_key(self) -> list[str]:
        return [*super().get_cache_key(), self.path_option, *self.bundle_options]

    def store_output(self, tree: Path, directory: Path) -> bool:
        command = [*get_script_command("bundle"), *self.bundle_options]
        command += [f"{self.path_option}={tree / self.path}", f"--output={directory}/bundle.tar.gz"]
        if exit_code := run_process(command, log=sys.stderr):
            raise BuildError(f"`convbench bundle` exited with status {exit_code}")
        return True


def _loads_libraries_from(plugin: Path, tree: Path) -> bool:
    """Whether the dynamic section of `plugin` refers to `tree` or to the plug-in's directory."""
    with plugin.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return False  # `ab` reports this
    with open_elf(plugin) as elf:
        paths = [
            getattr(tag, attribute, "")
            for section in elf.iter_sections("SHT_DYNAMIC")
            for tag in section.iter_tags()  # type: ignore[attr-defined]
            for attribute in ("needed", "rpath", "runpath")
        ]
    return any("ORIGIN" in path or str(tree) in path for path in paths)
