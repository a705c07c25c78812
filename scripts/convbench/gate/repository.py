"""Queries on a git repository."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from convbench.errors import CommandError

# A git hook inherits these. They would direct git in a work tree to the user's repository.
_LOCATION_VARIABLES = {
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"),
    *("GIT_PREFIX", "GIT_SHALLOW_FILE", "GIT_IMPLICIT_WORK_TREE"),
}
SHALLOW_HINT = "is the clone too shallow?"


class GitError(CommandError):
    """A git command failed."""


def get_isolated_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}


@dataclass
class Repository:
    directory: Path
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)

    def run_git(self, *arguments: str | Path) -> str:
        """Returns the output without its final newline."""
        options = ["--no-optional-locks", "-c", f"core.hooksPath={os.devnull}"]
        result = subprocess.run(
            ["git", *options, *arguments],
            cwd=self.directory,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        if result.returncode:
            message = " ".join(os.fsdecode(result.stderr).split())
            raise GitError(f"git failed in {self.directory}: {message}")
        return os.fsdecode(result.stdout).removesuffix("\n")

    def query_git(self, *arguments: str | Path) -> str:
        """Returns the output, or "" if git fails."""
        try:
            return self.run_git(*arguments)
        except GitError:
            return ""

    def get_git_directory(self) -> Path:
        return Path(self.run_git("rev-parse", "--absolute-git-dir"))

    def find_commit(self, revision: str) -> str:
        """Returns the full hash, or "" if `revision` names no commit."""
        # A suffix would become part of the pattern in a revision such as ":/subject".
        name = self.query_git("rev-parse", "-q", "--verify", "--end-of-options", revision)
        return name and self.query_git("rev-parse", "-q", "--verify", f"{name}^{{commit}}")

    def format_commit(self, commit: str) -> str:
        return self.run_git("log", "-1", "--no-show-signature", "--format=%h (%s)", commit, "--")

    def list_parents(self, commit: str) -> list[str]:
        return self.run_git("rev-parse", f"{commit}^@").split()

    def find_merge_base(self, first: str, second: str) -> str:
        """Returns "" if the commits have no common ancestor in this clone."""
        return self.query_git("merge-base", first, second)

    def list_path(self, ancestor: str, descendant: str) -> list[str]:
        """Returns a chain of commits from `ancestor` to `descendant`, each a parent of the next.
        It follows first parents where they lead to `ancestor`."""
        lines = self.run_git(
            "rev-list", "--parents", "--ancestry-path", f"{ancestor}..{descendant}", "--"
        )
        parents = {words[0]: words[1:] for words in map(str.split, lines.splitlines())}
        path = [descendant]
        while path[-1] != ancestor:
            path.append(next(p for p in parents[path[-1]] if p in parents or p == ancestor))
        return path[::-1]

    def has_uncommitted_changes(self) -> bool:
        return bool(self.query_git("status", "--porcelain", "--untracked-files=no"))
