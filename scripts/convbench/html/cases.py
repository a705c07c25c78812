"""The table with a row for each case."""

from convbench.compare.summary import NO_INTERVAL
from convbench.html import page
from convbench.html.page import Cell, Json, divide, make_number_cell
from convbench.report_io.model import Case, Report, Role


def make_cases_table(report: Report) -> Json | None:
    """Lists a reference backend's cases last."""
    cases = sorted(report.cases.values(), key=lambda case: case.role is Role.REFERENCE)
    rows = [make_cells(case, report) for case in cases]
    columns = list(rows[0]) if rows else []
    return page.make_table("Cases", columns, [list(row.values()) for row in rows])


def lacks_interval(case: Case, report: Report) -> bool:
    return not case.interval_ns and report.figures != "modelled"


def get_relative_l2(case: Case) -> float | None:
    return case.row.get_object("error").get_optional_number("relative_l2")


def describe_algorithm(case: Case) -> str:
    """Empty for a direct convolution. Another algorithm trades accuracy for time."""
    algorithm = case.row.get_text("algorithm", "direct")
    if algorithm == "direct":
        return ""
    error = get_relative_l2(case)
    return algorithm if error is None else f"{algorithm}, error {error:.1e}"


def make_cells(case: Case, report: Report) -> dict[str, Cell]:
    """Returns the cells by their column's heading."""
    error_cell = make_number_cell(case.relative_error, ".1%")
    cells: dict[str, Cell] = {
        "layer": case.layer,
        "label": case.row.get_text("layer_label", "") if report.is_own else "",
        "backend": case.variant,
        "shape": case.shape,
        "time": page.make_time_cell(case.time_ns),
        "±": (NO_INTERVAL, None) if lacks_interval(case, report) else error_cell,
        "mean": page.make_time_cell(case.deviating_mean_ns),
    }
    return cells | make_detail_cells(case) if report.is_own else cells


def make_detail_cells(case: Case) -> dict[str, Cell]:
    row, counters = case.row, case.row.get_object("counters")
    setup_time = row.get_optional_number("setup_time")
    ipc = divide(*map(counters.get_optional_number, ("instructions", "cycles")))
    headroom_ns = None if case.limit_ns is None else max(case.time_ns - case.limit_ns, 0)
    return {
        "algorithm": describe_algorithm(case),
        "share": make_number_cell(row.get_optional_number("share"), ".1%"),
        "GFLOP/s": make_number_cell(divide(2 * row.get_number("macs"), case.time_ns), ".1f"),
        "of limit": make_number_cell(divide(case.limit_ns, case.time_ns), ".0%"),
        "to recover": page.make_time_cell(headroom_ns),
        "modelled cycles": make_number_cell(row.get_optional_number("modelled_cycles"), ",.0f"),
        "IPC": make_number_cell(ipc, ".2f"),
        "error (L2)": make_number_cell(get_relative_l2(case), ".1e"),
        "set-up": page.make_time_cell(setup_time and setup_time * row.get_unit_ns()),
        "kernel": row.get_text("kernel", ""),
    }
