"""Reading users' files and writing results, with errors that name the file."""

import contextlib
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from convbench.errors import CommandError
from convbench.locations import is_source

STDOUT = Path("-")
STRING_OR_NON_NUMBER = re.compile(r'("(?:[^"\\\n]|\\.)*"?)|-NaN|-?\b(?:nan|inf)\b')


def read_text(path: Path) -> str:
    """UTF-8, with or without a byte-order mark, and any line ending."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise CommandError(f"{path} is not UTF-8 text") from error


def read_json(path: Path) -> Any:
    """Also takes the bare NaN and Infinity that Google Benchmark writes, in all their spellings."""
    text = read_text(path).rstrip()
    if not text:
        raise CommandError(f"{path} is empty")
    try:
        try:
            return json.loads(text)
        except json.JSONDecodeError:
            text = STRING_OR_NON_NUMBER.sub(lambda match: match[1] or "NaN", text)
            return json.loads(text)
    except json.JSONDecodeError as error:
        at_end = re.fullmatch(r'[\w.+-]*|"(?:[^"\\\n]|\\.)*\\?', text[error.pos :])
        if at_end and text.lstrip()[0] in "{[" and error.msg != "Extra data":
            raise CommandError(f"{path} is cut short: it ends in line {error.lineno}") from error
        position = f"line {error.lineno}, column {error.colno}"
        raise CommandError(f"{path} is not valid JSON ({position}: {error.msg})") from error
    except (RecursionError, ValueError) as error:
        raise CommandError(f"{path} is not usable JSON: {error}") from error


def output_path(text: str) -> Path:
    """/dev/stdout may lead to the log that stdout is appended to, which must not be replaced."""
    return STDOUT if text == "/dev/stdout" else Path(text)


def refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    if output.is_file() and any(path.is_file() and path.samefile(output) for path in inputs):
        raise CommandError(f"{output} is an input, and would be overwritten")


def check_writable(path: Path) -> None:
    """For before long work, whose result `replacing` will write."""
    if path.exists() and not path.is_file():  # a pipe or a device is written in place
        existing, usable = path, not path.is_dir()
    else:
        existing = next(directory for directory in path.resolve().parents if directory.exists())
        usable = existing.is_dir()
    if not (usable and os.access(existing, os.W_OK)):
        raise CommandError(f"cannot write {path}")


def new_report_path(tag: str) -> Path:
    """In $CONVBENCH_RESULTS, else in results/ of the checkout around us, or here.

    The process ID keeps apart two commands that start in the same second.
    """
    root = next(filter(is_source, (Path.cwd(), *Path.cwd().parents)), None)
    directory = os.environ.get("CONVBENCH_RESULTS") or os.path.relpath(
        root / "results" if root else "."
    )
    return Path(directory) / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}-{tag}.json"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which replaces `path` only if the block succeeds."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            yield path
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = target.with_name(f".convbench-{os.getpid()}-{target.name[-50:]}")
        try:
            yield temporary_path
            with contextlib.suppress(OSError):  # no earlier file, or a file system without modes
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror}") from error


def write_text(path: Path, text: str) -> None:
    if path == STDOUT:
        sys.stdout.write(text)
        return
    with replacing(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def write_report(path: Path, report: dict[str, Any]) -> str:
    """Keeps an existing file if `report` has no result. Returns a message that says what it did."""
    if not report["benchmarks"] and path != STDOUT and path.is_file() and path.stat().st_size:
        return f"left {path} unchanged, because the new report has no result"
    write_json(path, report)
    return f"wrote {path}"
