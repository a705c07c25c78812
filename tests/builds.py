"""A build directory, and the way to run its programs."""

import contextlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A current, static XNNPACK to test in place of the system's.
CURRENT_XNNPACK = os.environ.get("CONVBENCH_TEST_XNNPACK")


@dataclass(frozen=True)
class Build:
    directory: Path
    launcher: tuple = ()

    @property
    def executable(self):
        return self.directory / "convbench"

    def run(self, *args, program="convbench", env=None, **options):
        """Runs a program of this build to its end and captures its text."""
        return subprocess.run(
            [*self.launcher, self.directory / program, *map(str, args)],
            env={**os.environ, "UBSAN_OPTIONS": "halt_on_error=1", **(env or {})},
            **{"capture_output": True, "text": True, "timeout": 900, "check": False, **options},
        )


def library_of(compiler):
    command = [compiler, "-print-file-name=libXNNPACK.so"]
    return Path(subprocess.check_output(command, text=True).strip())


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        path.symlink_to(target)
