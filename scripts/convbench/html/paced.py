"""Latency, clock and temperature over the time of `run --rate`."""

from typing import Any

from convbench.html import page
from convbench.html.page import Cell, Json
from convbench.report_io.fields import Fields, is_number
from convbench.report_io.model import Case

PERCENTILES = ("p50", "p90", "p99", "max")
PERCENTILE_DASHES = {"p50": "solid", "p90": "dash", "p99": "dot"}
READING_TITLES = {"mhz": "clock, MHz", "celsius": "temperature, °C"}
CAPTION = (
    "A point is a call. The solid, dashed and dotted lines are p50, p90 and p99. The backends ran "
    "one after another, each from its own time 0."
)


def make_sections(cases: list[Case], colours: dict[str, str]) -> list[Json | None]:
    paced = [case for case in cases if "paced" in case.row.values]
    layers: dict[str, list[Case]] = {}
    for case in paced:
        name = "whole network" if case.is_network else case.layer
        layers.setdefault(f"{name} {case.sweep_value}".rstrip(), []).append(case)
    columns = ("layer", "backend", "calls", *PERCENTILES, "deadline", "missed")
    return [
        page.make_table("Latency", columns, list(map(make_cells, paced))),
        page.make_plots(
            "Latency over time",
            CAPTION,
            {name: plot(members, colours) for name, members in layers.items()},
        ),
    ]


def get_deadline_ns(case: Case) -> float:
    return 1e9 / case.row.get_object("paced").get_time("rate_hz")


def make_cells(case: Case) -> list[Cell]:
    paced = case.row.get_object("paced")
    latency, missed_count = paced.get_object("latency"), paced.get_number("missed_count")
    return [
        case.layer,
        case.variant,
        page.make_number_cell(len(case.samples_ns), "d"),
        *(page.make_time_cell(latency.get_time(key)) for key in PERCENTILES),
        page.make_time_cell(get_deadline_ns(case)),
        (f"{missed_count:.0f} of {paced.get_number('period_count'):.0f}", missed_count),
    ]


def get_readings(paced: Fields, key: str) -> list[Any]:
    readings = paced.get_list(key)
    if not all(reading is None or is_number(reading) for reading in readings):
        paced.raise_invalid(key, "a list of numbers")
    return readings


def make_level(value_ns: float, colour: str, dash: str) -> Json:
    """A horizontal line across the latency plot."""
    ends = {"xref": "paper", "x0": 0, "x1": 1, "y0": value_ns / 1e6, "y1": value_ns / 1e6}
    return {"type": "line", **ends, "line": {"color": colour, "dash": dash, "width": 1}}


def plot(cases: list[Case], colours: dict[str, str]) -> Json:
    """Stacks the latency above each reading that some case has."""
    keys = [key for key in READING_TITLES if any(key in case.row.values["paced"] for case in cases)]
    traces: list[Json] = []
    levels, labels = [], []
    for case in cases:
        paced, colour = case.row.get_object("paced"), colours[case.series]
        name = page.escape_label(case.series)
        shared = {"name": name, "legendgroup": name, "x": get_readings(paced, "start_s")}
        latencies_ms = [page.round_significant(sample / 1e6) for sample in case.samples_ns]
        marker = {"color": colour, "size": 4}
        traces.append(shared | {"mode": "markers", "y": latencies_ms, "marker": marker})
        for axis_number, key in enumerate(keys, 2):
            line = {"mode": "lines", "line": {"color": colour, "width": 1}, "showlegend": False}
            traces.append(
                shared | line | {"y": get_readings(paced, key), "yaxis": f"y{axis_number}"}
            )
        for key, dash in PERCENTILE_DASHES.items():
            levels.append(make_level(paced.get_object("latency").get_time(key), colour, dash))
    # A deadline far above every call would flatten the latencies.
    if (deadline_ns := get_deadline_ns(cases[0])) < 3 * max(max(c.samples_ns) for c in cases):
        levels.append(make_level(deadline_ns, "#000", "solid"))
        position = {"xref": "paper", "x": 1, "y": deadline_ns / 1e6, "yanchor": "bottom"}
        labels.append(position | {"text": "deadline", "showarrow": False})

    panel_height = 1 / (len(keys) + 2)
    axes: Json = {
        "yaxis": {
            "title": {"text": "latency, ms"},
            "domain": [len(keys) * panel_height, 1],
            "rangemode": "tozero",
        }
    }
    for index, key in enumerate(keys):
        bottom = (len(keys) - 1 - index) * panel_height
        axes[f"yaxis{index + 2}"] = {
            "title": {"text": READING_TITLES[key]},
            "domain": [bottom, bottom + 0.85 * panel_height],
        }
    time_axis = {"title": {"text": "seconds"}, "anchor": f"y{len(keys) + 1}" if keys else "y"}
    return page.make_figure(
        traces,
        150 * (len(keys) + 2) + 60,
        xaxis=time_axis,
        shapes=levels,
        annotations=labels,
        showlegend=True,
        **axes,
    )
