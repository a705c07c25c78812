"""The branch of `origin` that keeps the nightly reports."""

import os
import sys
from datetime import UTC, datetime
from pathlib import Path

from convbench.gate.repository import GitError, Repository

MAX_PUSH_COUNT = 3


class HistoryBranch:
    """It is read and written with an index of its own, so the checkout stays as it is."""

    def __init__(self, name: str, directory: Path, index_path: Path) -> None:
        self.name = name
        self._reference = f"refs/heads/{name}"
        self._index_path = index_path
        environment = {"GIT_INDEX_FILE": str(index_path), "GIT_WORK_TREE": str(directory)}
        self._run_git = Repository(Path.cwd(), os.environ | environment).run_git

    def fetch_reports(self) -> str | None:
        """Returns the branch's commit, or None if it does not exist yet."""
        self._index_path.unlink(missing_ok=True)
        if not self._run_git("ls-remote", "origin", self._reference):
            return None
        self._run_git("fetch", "-q", "origin", self._reference)
        commit = self._run_git("rev-parse", "FETCH_HEAD")
        self._run_git("read-tree", "--reset", "-u", commit)
        return commit

    def push_reports(self, paths: list[Path]) -> bool:
        """Another job may push during the measurement, or between a fetch and the push after it."""
        for _ in range(MAX_PUSH_COUNT):
            try:
                parent = self.fetch_reports()
                self._run_git("--literal-pathspecs", "add", "--force", "--", *paths)
                commit = self._run_git(
                    *("-c", "user.name=convbench", "-c", "user.email=", "commit-tree"),
                    *(("-p", parent) if parent else ()),
                    *("-m", f"Add the report of {datetime.now(UTC):%Y-%m-%d}"),
                    self._run_git("write-tree"),
                )
                self._run_git("push", "-q", "origin", f"{commit}:{self._reference}")
            except GitError as error:
                print(f"convbench: {error}", file=sys.stderr)
            else:
                return True
        return False
