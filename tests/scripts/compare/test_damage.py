"""A report with any one value damaged gets a result or a message, never a traceback."""

import copy
import random

import pytest

from reporting import (
    case,
    make_gbench_report,
    make_gbench_row,
    make_pair,
    make_paired_report,
    make_unmeasured,
    run_command,
    run_report,
    save,
)

VALUES = [None, True, -1, 0, 1e308, 10**400, float("nan"), "", "\ud800", [], [[]], {}]
EXTRAS = {"counters": {"cycles": 5, "instructions": 9}, "limit_time": 50, "setup_time": 1}
DOCUMENTS = {
    "paired": make_paired_report(
        make_pair("a", 0.1), make_unmeasured("b", "wrong", base_status="ok")
    ),
    "run": run_report(case("a", 100, **EXTRAS), make_unmeasured("b", "skipped")),
    "gbench": make_gbench_report(*(make_gbench_row("BM", time) for time in (1, 2, 3))),
}


def get_locations(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from get_locations(value[key])


@pytest.mark.parametrize("command", ["compare", "report"])
@pytest.mark.parametrize("kind", DOCUMENTS)
def test_no_damaged_value_ends_in_a_traceback(command, kind, tmp_path, monkeypatch):
    monkeypatch.setattr("plotly.offline.get_plotlyjs", str)  # spares writing 5 MB each time
    output = ["--json" if command == "compare" else "-o", tmp_path / "output"]
    rng = random.Random(1)
    refused = 0
    for _ in range(200):
        damaged = copy.deepcopy(DOCUMENTS[kind])
        parent, key = rng.choice(list(get_locations(damaged)))
        parent[key] = rng.choice(VALUES)
        documents = [damaged] if kind == "paired" else [DOCUMENTS[kind], damaged]
        result = run_command(command, *save(tmp_path, *documents), *output)
        assert result.status != 2 or "report " in result.stderr
        refused += result.status == 2
    assert 0 < refused < 200
