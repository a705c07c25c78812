"""A private checkout, with a repository of its own so that the user's is only read."""

import shutil
import sys
from pathlib import Path

from convbench.gate.repository import GitError, Repository, get_isolated_environment

_SUBMODULE_MODE = "160000"
# Lets the next fetch send only the objects that the previous commit lacks.
_PREVIOUS_REFERENCE = "refs/convbench/previous"


def check_out_commit(source: Repository, commit: str, directory: Path) -> None:
    """Makes the tracked files of `directory` those of `commit`, submodules included. Unchanged and
    untracked files keep their times, so builds are incremental. The caller must hold a lock."""
    directory.mkdir(parents=True, exist_ok=True)
    for stale_lock in (directory / ".git").glob("*.lock"):
        stale_lock.unlink()
    # A partial clone may have to download the commit's files first.
    tree = Repository(directory, get_isolated_environment() | {"GIT_NO_LAZY_FETCH": "0"})
    object_format = source.run_git("rev-parse", "--show-object-format")
    tree.run_git("init", "-q", "--template=", f"--object-format={object_format}")
    # Relative submodule URLs and Git LFS need the remote.
    if url := source.query_git("config", "remote.origin.url"):
        tree.run_git("config", "remote.origin.url", url)
    tree.run_git(
        *("fetch", "-q", "--depth=1", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"),
        *(source.get_git_directory(), f"+{commit}:{_PREVIOUS_REFERENCE}"),
    )
    tree.run_git("checkout", "-q", "--force", "--detach", "--no-recurse-submodules", commit)
    if (directory / ".gitmodules").is_file():
        _check_out_submodules(source, tree)


def _check_out_submodules(source: Repository, tree: Repository) -> None:
    pattern = r"^submodule\..*\.path$"
    settings = tree.query_git("config", "-z", "--file=.gitmodules", "--get-regexp", pattern)
    for setting in filter(None, settings.split("\0")):
        key, path = setting.split("\n", 1)
        entry = tree.query_git("--literal-pathspecs", "ls-tree", "HEAD", "--", path).split()
        if entry[:1] != [_SUBMODULE_MODE]:
            continue
        name = key.removeprefix("submodule.").removesuffix(".path")
        if local_clone := _find_local_clone(source, name, path, entry[2]):
            check_out_commit(local_clone, entry[2], tree.directory / path)
        else:
            _download_submodule(tree, path)


def _find_local_clone(source: Repository, name: str, path: str, commit: str) -> Repository | None:
    """Returns the user's clone of a submodule, if it has `commit`, which may be unpublished."""
    root = source.query_git("rev-parse", "--show-toplevel")
    common_directory = source.directory / source.run_git("rev-parse", "--git-common-dir")
    for directory in (Path(root or source.directory, path), common_directory / "modules" / name):
        clone = Repository(directory, get_isolated_environment())
        is_repository = (directory / ".git").exists() or (directory / "HEAD").is_file()
        if is_repository and clone.find_commit(commit):
            return clone
    return None


def _download_submodule(tree: Repository, path: str) -> None:
    try:
        tree.run_git("submodule", "sync", "-q", "--", path)
        tree.run_git("submodule", "update", "-q", "--init", "--force", "--recursive", "--", path)
    except GitError as error:
        # The build may not need it, but must not use another commit's files.
        shutil.rmtree(tree.directory / path, ignore_errors=True)
        print(f"convbench: the submodule {path} is left out: {error}", file=sys.stderr)
