"""Throw-away git repositories."""

import shutil
import subprocess

from builds import ROOT


def git(directory, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", "-C", directory, *identity, *args], text=True).strip()


def copy_of_the_source(directory):
    """The tree as it is now, as the one commit of a new repository."""

    def ignored(parent, names):
        made = (".git", ".venv", "build") if parent == str(ROOT) else ()
        return [name for name in names if name.startswith(made) and name != ".gitignore"]

    shutil.copytree(ROOT, directory, ignore=ignored)
    git(directory, "init", "-q")
    git(directory, "add", "-A")
    git(directory, "commit", "-q", "-m", "The source")
    return directory
