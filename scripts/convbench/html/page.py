"""The parts of a page, which page.js turns into elements and Plotly's drawings."""

import html
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

from convbench import display, libraries
from convbench.report_io.model import Role

Json = dict[str, Any]
Tab = Json
NumberCell = tuple[str, float | None]  # text, and the number that it sorts by
BarCell = tuple[str, float | None, float]  # the same, and the length of a bar from 0 to 1
Cell = str | NumberCell | BarCell

ASSET_DIRECTORY = Path(__file__).parent
# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#8a929b"
ROLE_COLOURS = {Role.OWN: BLUE, Role.PEER: ORANGE, Role.REFERENCE: GREY}
OTHER_COLOURS = (GREEN, "#cc79a7", "#56b4e9", RED, "#6b4c9a", "#8c6d31", "#222222")


def assign_colours(roles: dict[str, Role]) -> dict[str, str]:
    """Maps each key of `roles` to a colour. The first of each role gets the same on every page."""
    unused, others = dict(ROLE_COLOURS), itertools.cycle(OTHER_COLOURS)
    return {key: unused.pop(role, "") or next(others) for key, role in roles.items()}


def escape_label(text: str) -> str:
    """Plotly reads tags in the text that it draws, and %{...} in what it shows on hover."""
    return html.escape(display.printable(text), quote=False).replace("%{", "&#37;{")


def round_significant(value: float) -> float:
    return float(f"{value:.5g}")


def divide(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


def make_number_cell(value: float | None, format_spec: str) -> NumberCell:
    return "" if value is None else format(value, format_spec), value


def add_bar(cell: NumberCell, full_length_value: float) -> BarCell:
    return *cell, divide(cell[1], full_length_value) or 0


def format_time(time_ns: float, is_modelled: bool) -> str:
    """A modelled time is a count of cycles."""
    return f"{time_ns:,.0f} cycles" if is_modelled else display.duration(time_ns)


def make_time_cell(time_ns: float | None) -> NumberCell:
    return display.duration(time_ns), time_ns


def make_change_cell(fraction: float | None) -> Cell:
    return display.change(fraction), fraction


def make_tab(
    name: str, facts: dict[str, str], notes: list[str], sections: Sequence[Json | None]
) -> Tab:
    return {
        "name": display.printable(name),
        "facts": [(key, display.printable(text)) for key, text in facts.items() if text],
        "notes": [display.printable(note) for note in notes],
        "sections": [section for section in sections if section],
    }


def make_cards(entries: Sequence[tuple[str, str, str, str]]) -> Json | None:
    """Each has a colour, a heading, a large figure and a remark."""
    return {"cards": entries} if entries else None


def make_figure(traces: list[Json], height: int = 380, **layout: Any) -> Json:
    return {"data": traces, "layout": {"height": height, **layout}}


def make_plots(title: str, caption: str, views: dict[str, Json]) -> Json | None:
    """The reader chooses among the views, if there are several."""
    return {"title": title, "caption": caption, "views": list(views.items())} if views else None


def make_table(title: str, columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Json | None:
    """Leaves out the columns that are empty throughout."""
    used = [
        index for index in range(len(columns)) if any(row[index] and row[index][0] for row in rows)
    ]
    kept = [[row[index] for index in used] for row in rows]
    return {"title": title, "columns": [columns[i] for i in used], "rows": kept} if rows else None


def render(title: str, tabs: list[Tab]) -> str:
    libraries.require("plotly")
    from plotly.offline import get_plotlyjs

    def read_asset(name: str) -> str:
        return (ASSET_DIRECTORY / name).read_text(encoding="utf-8")

    data = json.dumps(tabs, separators=(",", ":"), allow_nan=False)
    return Template(read_asset("page.html")).substitute(
        title=html.escape(display.printable(title)),
        style=read_asset("page.css"),
        data=data.replace("<", "\\u003c"),  # so that no name can end the script element
        plotly=get_plotlyjs(),
        script=read_asset("page.js"),
    )
