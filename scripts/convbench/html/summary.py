"""What to optimise: the report's own summary, which the executable computed."""

from convbench import display
from convbench.html import page
from convbench.html.page import Cell, Json
from convbench.report_io.fields import Fields
from convbench.report_io.model import Report

FIGURE_COLUMNS = ("time", "share", "of limit", "to recover")
LIMIT_NOTE = ". The limit is the least time that the core's arithmetic and memory allow."


def make_sections(report: Report) -> list[Json]:
    return [make_section(summary, report.figures == "modelled") for summary in report.summaries]


def make_section(summary: Fields, is_modelled: bool) -> Json:
    layers, classes = summary.get_rows("layers"), summary.get_rows("classes")
    max_headroom_ns = max((row.get_optional_number("headroom") or 0 for row in layers), default=0)
    layer_rows: list[list[Cell]] = []
    for row in layers if len(layers) > 1 else ():
        time, share, efficiency, headroom = make_figure_cells(row, is_modelled)
        bar = page.add_bar(headroom, max_headroom_ns)
        names = (row.get_text(key, "") for key in ("layer", "layer_label", "shape"))
        layer_rows.append([*names, time, share, efficiency, bar])
    class_rows: list[list[Cell]] = []
    for row in classes if len(classes) > 1 else ():
        time, share, efficiency, headroom = make_figure_cells(row, is_modelled)
        layer_count = page.make_number_cell(row.get_number("layer_count"), ".0f")
        bar = page.add_bar(share, 1)
        class_rows.append([row.get_text("class"), layer_count, time, bar, efficiency, headroom])
    tables = (
        page.make_table(
            "Most time to recover" if max_headroom_ns else "Most time",
            ("layer", "label", "shape", *FIGURE_COLUMNS),
            layer_rows,
        ),
        page.make_table("Share by class", ("class", "layers", *FIGURE_COLUMNS), class_rows),
    )
    return {
        "title": "What to optimise",
        "caption": display.printable(summary.get_text("title"))
        + (LIMIT_NOTE if max_headroom_ns else ""),
        "conclusions": [
            (row.get_text("topic"), display.printable(row.get_text("text")))
            for row in summary.get_rows("conclusions")
        ],
        "tables": [table for table in tables if table],
    }


def make_figure_cells(row: Fields, is_modelled: bool) -> list[page.NumberCell]:
    """Returns the cells of FIGURE_COLUMNS."""

    def make_time_cell(value: float | None) -> page.NumberCell:
        if value is None:
            return page.make_time_cell(value)
        return page.format_time(value, is_modelled), value

    time_ns = row.get_time("real_time")
    return [
        make_time_cell(time_ns),
        page.make_number_cell(row.get_optional_number("share"), ".1%"),
        page.make_number_cell(page.divide(row.get_optional_number("limit_time"), time_ns), ".0%"),
        make_time_cell(row.get_optional_number("headroom")),
    ]
