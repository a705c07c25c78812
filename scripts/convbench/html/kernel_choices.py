"""The layers on which --kernel fastest found another variant than the default choice."""

from convbench import display
from convbench.html import page
from convbench.html.page import Cell, Json
from convbench.report_io.model import Case
from convbench.report_io.own import read_interval

COLUMNS = (
    *("layer", "backend", "default choice", "time", "fastest variant", "its time"),
    *("loss", "95% interval", "verdict"),
)


def make_section(cases: list[Case]) -> Json | None:
    contested = [
        case
        for case in cases
        if case.row.get_nested("fastest", "kernel") not in (None, case.row.values.get("kernel"))
    ]
    contested.sort(key=lambda case: -case.row.get_object("fastest").get_number("loss"))
    return page.make_table("Kernel choice", COLUMNS, list(map(make_cells, contested)))


def make_cells(case: Case) -> list[Cell]:
    fastest = case.row.get_object("fastest")
    interval = read_interval(fastest, 1)
    return [
        case.layer,
        case.variant,
        case.row.get_text("kernel", ""),
        page.make_time_cell(case.time_ns),
        fastest.get_text("kernel"),
        page.make_time_cell(fastest.get_time("real_time") * case.row.get_unit_ns()),
        page.make_change_cell(fastest.get_number("loss")),
        " to ".join(map(display.change, interval)) if interval else "too few samples",
        "the default lost" if fastest.values.get("confirmed") else "not confirmed",
    ]
