"""Efficiency against the field that --sweep varied."""

from convbench.html import page
from convbench.html.page import Json
from convbench.report_io.model import Case, Role

CAPTION = (
    "The least time that the hardware allows, over the time taken. A step down is where the size "
    "no longer fills the kernel's tiles, or no longer fits a cache."
)


def make_section(cases: list[Case], colours: dict[str, str]) -> Json | None:
    swept = [case for case in cases if case.sweep_value]
    layers: dict[object, list[Case]] = {}
    for case in swept:
        layers.setdefault(case.row.values.get("op_index"), []).append(case)
    views = {}
    if sum(not members[0].is_network for members in layers.values()) > 1:
        views["sum of all layers"] = plot([case for case in swept if not case.is_network], colours)
    for members in layers.values():
        views["whole network" if members[0].is_network else members[0].layer] = plot(
            members, colours
        )
    title = f"Efficiency by {swept[0].sweep_field}" if swept else ""
    return page.make_plots(title, CAPTION, views)


def plot(cases: list[Case], colours: dict[str, str]) -> Json:
    """Plots GFLOP/s instead if some case has no known limit."""
    has_limits = all(case.limit_ns for case in cases)
    is_numeric = all(case.sweep_value.isdecimal() for case in cases)
    series: dict[str, dict[str, list[Case]]] = {}
    for case in sorted(cases, key=lambda case: int(case.sweep_value) if is_numeric else 0):
        series.setdefault(case.series, {}).setdefault(case.sweep_value, []).append(case)

    def get_efficiency(members: list[Case]) -> float:
        work = (
            (case.limit_ns or 0) if has_limits else 2 * case.row.get_number("macs")
            for case in members
        )
        return page.round_significant(sum(work) / sum(case.time_ns for case in members))

    traces = []
    for name, points in series.items():
        is_reference = next(iter(points.values()))[0].role is Role.REFERENCE
        traces.append(
            {
                "mode": "lines+markers",
                "name": page.escape_label(name),
                "visible": "legendonly" if is_reference and len(series) > 1 else True,
                "x": [int(value) if is_numeric else page.escape_label(value) for value in points],
                "y": list(map(get_efficiency, points.values())),
                "text": list(map(format_hover_text, points.values())),
                "line": {"color": colours[name]},
                "hovertemplate": "%{y}, %{text}",
            }
        )
    title, tick_format = ("of limit", ".0%") if has_limits else ("GFLOP/s", ".3~r")
    return page.make_figure(
        traces,
        xaxis={
            "title": {"text": page.escape_label(cases[0].sweep_field)},
            "type": "linear" if is_numeric else "category",
        },
        yaxis={"title": {"text": title}, "tickformat": tick_format, "rangemode": "tozero"},
        hovermode="x unified",
        showlegend=True,
    )


def format_hover_text(members: list[Case]) -> str:
    time, _ = page.make_time_cell(sum(case.time_ns for case in members))
    kernel = members[0].row.get_text("kernel", "") if len(members) == 1 else ""
    return page.escape_label(f"{time} {kernel}".rstrip())
