"""What differs between the two sides' builds, options and kernels."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from convbench import display
from convbench.report_io.device import Difference
from convbench.report_io.fields import Fields
from convbench.report_io.model import Case, Report

# These keys change from run to run and say nothing about the code.
IGNORED_KEYS = {
    *("date", "load_avg", "executable", "json_schema_version", "caches", "output", "label"),
}
# These options do not change which cases a report lists.
NON_SELECTING_OPTIONS = {
    *("command", "budget", "timeout", "label", "output", "counters", "seed", "threshold"),
    *("resume", "input", "weights", "bias", "expected", "whole", "sort"),
}
PATH_OPTIONS = {"model", "plugin", "base-plugin", "new-plugin"}


def format_value(value: Any) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def get_build_properties(context: Fields) -> dict[str, Any]:
    libraries, build = context.get_object("libraries").values, context.get_object("build").values
    return {
        **{f"library {name}": version for name, version in libraries.items()},
        **{key: build.get(key) for key in ("compiler", "flags", "version", "commit")},
        "figures": context.values.get("figures"),
    }


def get_run_properties(report: Report) -> dict[str, Any]:
    context = report.context
    if not report.is_own:
        return {key: value for key, value in context.values.items() if key not in IGNORED_KEYS}
    options = context.get_object("options").values
    return {
        **get_build_properties(context),
        "CPU": context.get_nested("cpu", "name"),
        "device": context.get_nested("device", "model"),
        **{f"--{key}": value for key, value in options.items() if key not in IGNORED_KEYS},
    }


def get_selection(report: Report) -> dict[str, set[str]]:
    """Returns the options that select cases, without the order of lists or any directories."""
    selection = {}
    for key, value in report.context.get_object("options").values.items():
        if key not in NON_SELECTING_OPTIONS:
            items = map(str, value if isinstance(value, list) else [value])
            selection[key] = {
                PurePath(item).name if key in PATH_OPTIONS else item for item in items
            }
    return selection


def has_same_selection(base: Report, new: Report) -> bool:
    """False for other programs' files, which do not record --benchmark_filter."""
    return base.is_own and new.is_own and get_selection(base) == get_selection(new)


def compare_properties(base: dict[str, Any], new: dict[str, Any]) -> list[Difference]:
    return [
        Difference(key, format_value(base.get(key)), format_value(new.get(key)))
        for key in base | new
        if base.get(key) != new.get(key)
    ]


def compare_runs(base: Report, new: Report) -> list[Difference]:
    return compare_properties(get_run_properties(base), get_run_properties(new))


def compare_builds(paired_report: Report) -> list[Difference]:
    context = paired_report.context
    base = context.get_object("paired").get_object("base")
    return compare_properties(get_build_properties(base), get_build_properties(context))


def compare_kernels(pairs: Iterable[tuple[Case, Case]]) -> list[Difference]:
    """Returns one entry for all cases that have the same change of kernel."""
    names_by_change = defaultdict(list)
    for base, new in pairs:
        for key in ("dtype", "backend", "kernel", "algorithm", "isa", "accumulator"):
            before, after = base.row.values.get(key), new.row.values.get(key)
            if before != after and isinstance(before, str) and isinstance(after, str):
                names_by_change[key, before, after].append(new.name)
                break  # each key implies the later ones
    return [
        Difference(f"{key} of {display.some(names, 1)}", before, after)
        for (key, before, after), names in names_by_change.items()
    ]
