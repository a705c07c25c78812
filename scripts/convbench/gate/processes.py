"""Runs builds and measurements so that none outlives this process."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from convbench import locations


def get_script_command(name: str) -> list[str]:
    """Returns the arguments that start the script command `name` of this installation."""
    return [sys.executable, "-P", str(locations.PACKAGE / "__main__.py"), name]


def run_process(
    command: Sequence[str],
    *,
    directory: Path | None = None,
    environment: Mapping[str, str] | None = None,
    log: IO[str] | None = None,
) -> int:
    """Returns the exit code of `command`, whose stdout and stderr go to `log` if that is given.

    A watchdog terminates the command's process group when its stdin closes, which also happens if
    this process is killed. An orphaned build would write into the next run's work tree.
    """
    sys.stdout.flush()
    watchdog_command = ["sh", "-c", "read -r _; kill 0"]
    with subprocess.Popen(watchdog_command, stdin=subprocess.PIPE, process_group=0) as watchdog:
        assert watchdog.stdin
        process = subprocess.Popen(
            command,
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            process_group=watchdog.pid,
        )
        try:
            return process.wait()
        finally:
            watchdog.stdin.close()
            process.wait()
