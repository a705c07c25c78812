"""Small jobs for the tests of the executable, and helpers that read their results."""

import functools
import json
import subprocess
import time
from pathlib import Path

import jsonschema

from builds import ROOT

TINY = ("--conv", "in=1x8x8x8,out=16,k=3,name=a", "--conv", "in=1x8x8x8,out=8,k=3,groups=8,name=b")
SMALL_NETWORK = ("--model", "mobilenet-v3-small", "--resolution", "32")
QUICK = ("--budget", "0.5")


@functools.cache
def get_validator():
    text = (ROOT / "results/report.schema.json").read_text()
    return jsonschema.Draft202012Validator(json.loads(text))


def reject_constant(constant):
    raise ValueError(f"{constant} is not JSON")


def load_report(path):
    """A report, which must be strict JSON and fit the schema."""
    report = json.loads(Path(path).read_text(), parse_constant=reject_constant)
    get_validator().validate(report)
    return report


def run_job(build, directory, *args, status=0, **options):
    """The report of a command, and how the command ended."""
    result = build.run(*args, "-o", directory / "report.json", **options)
    assert result.returncode == status, result.stderr
    return load_report(directory / "report.json"), result


def get_names(rows):
    return [row["name"] for row in rows]


def get_faulty_plugin(build):
    return build.directory / "tests/bench/runner/faulty_backend.so"


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def start_job(build, *args, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([build.executable, *map(str, args)], **{**pipes, **options})


def wait_until(condition):
    """Returns the first true value of `condition`."""
    for _ in range(6000):
        if value := condition():
            return value
        time.sleep(0.02)
    raise TimeoutError(condition)


def has_exited(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True
