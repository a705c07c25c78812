"""The tab of a paired report's changes, judged as `compare` does by default."""

from convbench.compare import summary
from convbench.compare.comparison import Judgement, Row
from convbench.compare.exemptions import Policy
from convbench.compare.matching import match_paired
from convbench.compare.verdicts import VERDICTS, judge_comparison
from convbench.errors import Status
from convbench.html import page, single
from convbench.html.page import Cell, Json
from convbench.report_io.model import Report

VERDICT_COLOURS = {
    "slower": page.RED,
    "unsure": page.ORANGE,
    "faster": page.GREEN,
    "same": page.GREY,
}
STATUS_COLOURS = {Status.OK: page.GREEN, Status.FAILED: page.RED, Status.INCONCLUSIVE: page.ORANGE}
MAX_LINES = 300  # in a forest plot


def make_tab(report: Report, name: str) -> page.Tab:
    judgement = judge_comparison(match_paired(report), Policy())
    comparison = judgement.comparison
    title, _, detail = summary.format_headline(judgement).partition(": ")
    counts = summary.format_verdict_counts(judgement)
    verdict = STATUS_COLOURS[judgement.status], counts, title.rstrip("."), detail
    groups: dict[str, list[Row]] = {}
    for row in comparison.cases:
        if row.change:
            groups.setdefault(row.total_name, []).append(row)
    views = {
        report.cases[rows[0].name].variant: plot_forest(
            [(report.cases[row.name].layer, row) for row in rows], comparison.mode.threshold
        )
        for rows in groups.values()
    }
    totals = [(row.name, row) for row in comparison.totals]
    return page.make_tab(
        name,
        single.get_properties(report),
        [
            *comparison.notes,
            *[summary.PARTIAL_IMPORT_NOTE] * report.is_partial,
            *summary.get_warnings(judgement),
        ],
        [
            page.make_cards([verdict]),
            page.make_table("What differs", ("what", "base", "new"), comparison.differences),
            page.make_plots(
                "Change of the totals",
                summary.format_method(judgement),
                {"totals": plot_forest(totals, comparison.mode.total_threshold)} if totals else {},
            ),
            page.make_plots(
                "Change per layer",
                f"The worst first, and {MAX_LINES} at most. The band is the threshold.",
                views,
            ),
            page.make_table(
                "Cases and totals",
                ("name", *summary.COLUMNS, "note"),
                [make_cells(row, judgement) for row in comparison.rows],
            ),
        ],
    )


def plot_forest(lines: list[tuple[str, Row]], threshold: float) -> Json:
    lines = lines[:MAX_LINES]
    traces = []
    for verdict, colour in VERDICT_COLOURS.items():
        points = [
            (text, row.change) for text, row in lines if row.change and row.verdict == verdict
        ]
        changes = [change for _, change in points]
        traces.append(
            {
                "mode": "markers",
                "name": verdict,
                "y": [page.escape_label(text) for text, _ in points],
                "x": [change.estimate for change in changes],
                "error_x": {
                    "array": [None if high is None else high - at for at, _, high, _ in changes],
                    "arrayminus": [None if low is None else at - low for at, low, _, _ in changes],
                    "thickness": 1.5,
                    "width": 0,
                },
                "text": [summary.format_interval(change) for change in changes],
                "marker": {"color": colour, "size": 7},
                "hovertemplate": "%{y}: %{x:+.2%}<br>%{text}",
            }
        )
    band = {"type": "rect", "x0": -threshold, "x1": threshold, "yref": "paper", "y0": 0, "y1": 1}
    return page.make_figure(
        traces,
        110 + 17 * len(lines),
        xaxis={"tickformat": "+.1~%", "side": "top", "zerolinecolor": "#555"},
        yaxis={
            "type": "category",
            "categoryarray": [page.escape_label(text) for text, _ in lines],
            "range": [len(lines) - 0.5, -0.5],
            "dtick": 1,
        },
        showlegend=True,
        legend={"y": 0, "yanchor": "top"},
        shapes=[band | {"fillcolor": "#e9eef4", "line": {"width": 0}, "layer": "below"}],
    )


def make_cells(row: Row, judgement: Judgement) -> list[Cell]:
    estimate, low = (row.change.estimate, row.change.low) if row.change else (None, None)
    return [
        row.name,
        page.make_time_cell(row.base_ns),
        page.make_time_cell(row.new_ns),
        page.make_change_cell(estimate),
        (summary.format_interval(row.change), low),
        (row.verdict, VERDICTS.index(row.verdict)),
        summary.format_note(row, judgement),
    ]
