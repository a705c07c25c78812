"""Work trees and the build cache."""

import fcntl
import os
import subprocess
import time
from pathlib import Path

import pytest

from builds import ROOT
from convbench.gate.builder import Builder
from convbench.gate.products import BuildError, Plugin
from convbench.gate.repository import Repository
from repositories import git


def create_builder(workspace, command, directory=None):
    repository = Repository(directory or workspace.directory)
    return Builder(repository, Plugin(command, Path("mine.so")), workspace.directory.parent)


def read_output(workspace, command, commit, directory=None):
    return create_builder(workspace, command, directory).build(commit, "new").output.read_text()


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_builds_are_incremental_and_cached_by_commit_and_command(workspace, tmp_path):
    makefile = "mine.so: a.o b.o\n\tcat $^ >$@\n%.o: %.c\n\tcp $< $@; echo $< >>../../log\n"
    first = workspace.commit_files({"Makefile": makefile, "a.c": "a", "b.c": "b"})
    second = workspace.commit_files({"b.c": "B"})
    outputs = [read_output(workspace, "make", commit) for commit in (first, second, first, second)]
    assert outputs == ["ab", "aB", "ab", "aB"]
    assert (tmp_path / "log").read_text().split() == ["a.c", "b.c", "b.c"]
    read_output(workspace, "make CFLAGS=-O0", second)
    assert (tmp_path / "log").read_text().split()[3:] == ["a.c", "b.c"]


def test_another_commits_files_neither_break_nor_complete_a_build(workspace):
    scripts = "touch stale; echo 1 >mine.so", "[ ! -e stale ] && echo 2 >mine.so", "true"
    commits = [workspace.commit_files({"build.sh": script}) for script in scripts]
    assert [read_output(workspace, "sh build.sh", each) for each in commits[:2]] == ["1\n", "2\n"]
    with pytest.raises(BuildError, match=r"left no mine\.so"):
        read_output(workspace, "sh build.sh", commits[2])


def test_a_dirty_shallow_clone_is_only_read_even_from_a_hook(workspace, tmp_path, monkeypatch):
    commits = [workspace.commit_files({"a.c": text}) for text in "123"]
    clone = tmp_path / "shallow clone"
    git(tmp_path, "clone", "-q", "--depth=2", workspace.directory.as_uri(), clone)
    (clone / "a.c").write_text("staged")
    git(clone, "add", "a.c")
    (clone / "a.c").write_text("edited")
    monkeypatch.setenv("GIT_DIR", str(clone / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(clone / ".git/index"))
    before = read_files(clone)
    command = "cp a.c mine.so && git add mine.so && git tag -f built"
    assert [read_output(workspace, command, each, clone) for each in commits[1:]] == ["2", "3"]
    assert Repository(clone).has_uncommitted_changes()
    assert read_files(clone) == before


def test_submodules_come_from_the_local_clone_or_else_from_their_url(
    workspace, tmp_path, monkeypatch
):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    upstream, submodule = tmp_path / "upstream", workspace.directory / "third party/library"

    def commit_version(directory, text):
        (directory / "version").write_text(text)
        git(directory, "add", "version")
        git(directory, "commit", "-q", "-m", text)
        return git(directory, "rev-parse", "HEAD")

    git(tmp_path, "init", "-q", upstream)
    commit_version(upstream, "first")
    git(workspace.directory, "submodule", "add", "-q", upstream, "third party/library")
    commits = {}
    for text, directory in (("unpublished", submodule), ("not fetched", upstream)):
        entry = f"160000,{commit_version(directory, text)},third party/library"
        git(workspace.directory, "update-index", "--cacheinfo", entry)
        commits[text] = workspace.commit_files({"note": text})
    for text, commit in commits.items():
        assert read_output(workspace, "cp third*/library/version mine.so", commit) == text


def test_a_plugin_with_a_library_in_its_work_tree_keeps_that_tree(workspace):
    sources = {"mine.c": "int f(void); int g(void) { return f(); }"}
    base, new = (
        workspace.commit_files(sources | {"f.c": f"int f(void) {{ return {value}; }}"})
        for value in (1, 2)
    )
    builder = create_builder(
        workspace,
        'cc -shared -fPIC f.c -o libf.so && cc -shared -fPIC mine.c -L. -lf "-Wl,-rpath,$PWD" '
        "-o mine.so",
    )
    builds = builder.build(new, "new"), builder.build(base, "base")
    script = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).g())"
    assert [subprocess.call(["python3", "-c", script, each.output]) for each in builds] == [2, 1]


def test_a_killed_run_leaves_no_build_running_and_no_cache_entry(workspace, tmp_path):
    commit = workspace.commit_files({"a.c": "complete"})
    command = 'echo partial >mine.so; [ -z "$HANG" ] || flock "$HANG" sleep 600; cp a.c mine.so'
    lock_path = tmp_path / "held by the build"
    arguments = ["gate", commit, commit, "--build", command, "--plugin=mine.so", "--out", tmp_path]
    environment = os.environ | {"HANG": str(lock_path)}
    with subprocess.Popen(
        [ROOT / "scripts/ci.sh", *arguments], cwd=workspace.directory, env=environment
    ) as process:
        while not lock_path.exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    with lock_path.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    (tmp_path / "new/source/.git/index.lock").touch()
    assert read_output(workspace, command, commit) == "complete"
