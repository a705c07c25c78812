"""Builds commits incrementally, and caches the outputs by commit and command."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from convbench import locations
from convbench.cross.cache import fingerprint
from convbench.gate.processes import run_process
from convbench.gate.products import BuildError, Product, Program
from convbench.gate.repository import Repository, get_isolated_environment
from convbench.gate.work_tree import check_out_commit

MAX_CACHED_BUILD_COUNT = 64
_COMPILER_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS")
# The names have equal length, so that the paths in the two builds move no code.
_TREE_NAMES = {"base": "old", "new": "new"}


class Build(NamedTuple):
    output: Path | str
    commit: str = ""  # empty for a program that the user built


def is_program(operand: str) -> bool:
    return "/" in operand and os.path.isfile(operand) and os.access(operand, os.X_OK)


class Builder:
    """One work tree serves both sides while outputs can be copied out of it, so that only the first
    build is a full one. Otherwise each side has its own. Build the new side of a pair first."""

    def __init__(self, repository: Repository, product: Product, directory: Path) -> None:
        self._repository = repository
        self._product = product
        self._directory = directory
        self._environment = get_isolated_environment()
        self._environment.setdefault(
            "CONVBENCH_INCLUDE", str(locations.get_data_root() / "include")
        )
        self._key = self._compute_key()
        self._is_program = isinstance(product, Program)
        self._has_tree_per_side = self._is_program
        self._program_commits: dict[Path, str] = {}  # by work tree
        self._errors: dict[str, BuildError] = {}  # by commit

    def _compute_key(self) -> str:
        """Two sides that different compilers built would differ in speed."""
        compiler_version = subprocess.run(
            "${CC:-cc} --version", shell=True, capture_output=True, check=False
        ).stdout
        header = Path(self._environment["CONVBENCH_INCLUDE"], "convbench.h")
        return fingerprint(
            *self._product.get_cache_key(),
            *map(self._environment.get, _COMPILER_VARIABLES),
            compiler_version,
            header.is_file() and header.read_bytes(),
        )

    def build(self, operand: str, side: str) -> Build:
        """`operand` is a full hash or the path of a program, and `side` is "base" or "new". The
        result is valid until the next build of that side."""
        if is_program(operand):
            return Build(operand)
        if operand in self._errors:
            raise self._errors[operand]
        try:
            return Build(self._get_output(operand, side), operand)
        except BuildError as error:
            name = self._repository.format_commit(operand)
            self._errors[operand] = BuildError(f"{name} does not build: {error}")
            raise self._errors[operand] from error

    def _get_output(self, commit: str, side: str) -> Path:
        entry = self._directory / "builds" / fingerprint(commit, self._key)
        if not entry.is_dir():
            name = _TREE_NAMES[side if self._has_tree_per_side else "new"]
            tree = self._directory / name / "source"
            if self._is_program:
                self._update_program(commit, tree)
            else:
                self._update_tree(commit, tree)
            if not self._store_output(tree, entry):
                self._has_tree_per_side = True
                return tree / self._product.path
        entry.touch()
        return next(entry.iterdir())

    def _update_program(self, commit: str, tree: Path) -> None:
        """Ninja tracks commands and libraries outside the tree, so each job asks it once."""
        if self._program_commits.pop(tree, None) != commit:
            self._run_build(commit, tree)
        self._program_commits[tree] = commit

    def _update_tree(self, commit: str, tree: Path) -> None:
        """Builds from scratch after a change of command, which make would not notice, and after a
        failure that the previous commit's files may have caused."""
        stamp_path = tree.with_name("stamp")
        stamp = stamp_path.read_text().split() if stamp_path.is_file() else []
        if stamp == [self._key, commit] and (tree / self._product.path).exists():
            return
        tree.parent.mkdir(exist_ok=True)
        stamp_path.write_text(self._key)
        is_built = False
        if stamp[:1] == [self._key]:
            try:
                self._run_build(commit, tree)
                is_built = True
            except BuildError as error:
                print(f"convbench: {error}; retrying from scratch", file=sys.stderr)
        if not is_built:
            shutil.rmtree(tree, ignore_errors=True)
            self._run_build(commit, tree)
        stamp_path.write_text(f"{self._key} {commit}")

    def _run_build(self, commit: str, tree: Path) -> None:
        print(f"convbench: building {self._repository.format_commit(commit)}", file=sys.stderr)
        self._product.remove_output(tree)
        check_out_commit(self._repository, commit, tree)
        if self._is_program and not (tree / "scripts/build.sh").is_file():
            raise BuildError(
                "it has no scripts/build.sh; for a repository other than convbench's, give "
                "--build with --plugin or --xnnpack"
            )
        command = self._product.command
        if exit_code := run_process(
            ["sh", "-c", command], directory=tree, environment=self._environment, log=sys.stderr
        ):
            raise BuildError(f"`{command}` exited with status {exit_code}")
        self._product.check_output(tree)

    def _store_output(self, tree: Path, entry: Path) -> bool:
        """An entry appears by a rename, so an interrupted run leaves no partial one."""
        staging_directory = self._directory / "staging"
        shutil.rmtree(staging_directory, ignore_errors=True)
        staging_directory.mkdir()
        if not self._product.store_output(tree, staging_directory):
            staging_directory.rmdir()
            return False
        entry.parent.mkdir(exist_ok=True)
        entries = sorted(entry.parent.iterdir(), key=os.path.getmtime, reverse=True)
        for evicted in entries[MAX_CACHED_BUILD_COUNT - 1 :]:
            shutil.rmtree(evicted.rename(staging_directory.with_name(f"evicted-{evicted.name}")))
        staging_directory.rename(entry)
        return True
