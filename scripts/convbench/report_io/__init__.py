"""Reads convbench's reports and Google Benchmark's files into one model."""

import json
import re
from pathlib import Path
from typing import Any

from convbench import files
from convbench.errors import CommandError
from convbench.report_io import gbench, own
from convbench.report_io.device import read_device
from convbench.report_io.fields import Fields
from convbench.report_io.model import Report

CONSOLE_TEXT = re.compile(r"^(Running |Run on \(|Benchmark +Time +CPU|\*\*\*WARNING)", re.MULTILINE)
BENCHMARKS_KEY = re.compile(r'"benchmarks"\s*:\s*\[')
JSON_LINE = re.compile(r'\s*(["{]|[-+.\deE\[\]},\s]*$)')


class NotAReportError(CommandError):
    """The file is valid JSON of another kind."""


def has_console_text(error: json.JSONDecodeError) -> bool:
    """Whether a benchmark program's console output is what `error` stopped at."""
    line = error.doc.split("\n")[error.lineno - 1]
    is_mixed = BENCHMARKS_KEY.search(error.doc) and not JSON_LINE.match(line)
    return bool(is_mixed or CONSOLE_TEXT.search(error.doc))


def read_document(path: Path) -> Any:
    try:
        return files.read_json(path)
    except CommandError as error:
        cause = error.__cause__
        if not (isinstance(cause, json.JSONDecodeError) and has_console_text(cause)):
            raise
        raise CommandError(
            f"{path} is not valid JSON (line {cause.lineno}): it has other text too, such as the "
            "console text that `2>&1` captures. Delete that text, or write the file with "
            "--benchmark_out=FILE (convbench: -o FILE)"
        ) from error


def read_report(path: Path) -> Report:
    document = read_document(path)
    if not isinstance(document, dict) or not isinstance(document.get("benchmarks"), list):
        raise NotAReportError(
            f'{path} is not a convbench or Google Benchmark report: it has no "benchmarks" list'
        )
    context = Fields(document.get("context", {}), path, "the context")
    is_own = "format_version" in context.values
    if is_own:
        own.check_context(context)
    report = Report(path, context, is_own, read_device(context, is_own))
    (own if is_own else gbench).read_rows(Fields(document, path, "the file"), report)
    return report
