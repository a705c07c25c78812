"""Each layer's rate against its arithmetic intensity, under the measured peaks."""

from convbench.html import page
from convbench.html.page import Json
from convbench.report_io.fields import Fields
from convbench.report_io.model import Case, Report

CAPTION = (
    "Solid lines are the measured multiply-add peaks, and dotted ones the read rates for the "
    "smallest and the largest working set. Bytes count each input, weight and output once. "
    "FLOP include the taps on the padding, so a kernel that skips those can pass the peak."
)
TICKS = {"dtick": "D2", "tickformat": ".3~r"}


def make_section(
    report: Report, layers: dict[str, list[Case]], colours: dict[str, str]
) -> Json | None:
    cores = {core.get_text("cluster"): core for core in report.context.get_rows("cores")}
    groups: dict[tuple[str, float], dict[str, list[Case]]] = {}
    for variant, cases in layers.items():
        key = cases[0].cluster, cases[0].row.get_optional_number("threads") or 1
        if drawn := [case for case in cases if get_intensity(case) > 0]:
            groups.setdefault(key, {})[variant] = drawn

    views = {}
    for (cluster, threads), group in groups.items():
        traces = [plot_points(variant, cases, colours[variant]) for variant, cases in group.items()]
        shown = [case for cases in group.values() for case in cases]
        if cluster in cores:
            traces += plot_roofs(cores[cluster].get_object("peaks"), threads, shown)
        views[f"{cluster}, threads: {threads:g}"] = page.make_figure(
            traces,
            460,
            xaxis={"type": "log", "title": {"text": "FLOP per byte"}, **TICKS},
            yaxis={"type": "log", "title": {"text": "GFLOP/s"}, **TICKS},
        )
    return page.make_plots("Roofline", CAPTION, views)


def get_intensity(case: Case) -> float:
    size = case.row.get_optional_number("bytes")
    return 2 * case.row.get_number("macs") / size if size else 0


def plot_points(variant: str, cases: list[Case], colour: str) -> Json:
    return {
        "mode": "markers",
        "name": page.escape_label(variant),
        "x": [page.round_significant(get_intensity(case)) for case in cases],
        "y": [
            page.round_significant(2 * case.row.get_number("macs") / case.time_ns) for case in cases
        ],
        "text": [page.escape_label(f"{case.layer} {case.shape}") for case in cases],
        "marker": {"color": colour, "size": 7, "opacity": 0.8},
        "hovertemplate": "%{text}<br>%{y:.3~r} GFLOP/s at %{x:.3~r} FLOP per byte",
    }


def plot_roofs(peaks: Fields, threads: float, cases: list[Case]) -> list[Json]:
    gflops = peaks.get_object("gflops")
    used = {
        f"{case.row.get_text('dtype')}/{case.row.get_text('accumulator', '')}" for case in cases
    }
    ceilings = {key: threads * gflops.get_number(key) for key in gflops.values if key in used}
    levels = peaks.get_rows("bandwidth")
    rates = {
        level.get_number("bytes"): threads * level.get_number("gb_per_s")
        for level in levels[:1] + levels[-1:]
    }
    rates = {size: rate for size, rate in rates.items() if rate > 0}
    if not ceilings or not rates:
        return []

    top, fastest = max(ceilings.values()), max(rates.values())
    left = min(*map(get_intensity, cases), top / fastest) / 1.5
    right = max(*map(get_intensity, cases), top / min(rates.values())) * 1.5
    lines = [
        plot_line(f"{key} peak, {peak:.0f} GFLOP/s", "solid", (peak / fastest, peak), (right, peak))
        for key, peak in ceilings.items()
    ]
    for size, rate in rates.items():
        name = f"{rate:.0f} GB/s at {size / 1024:,.0f} KiB"
        lines.append(plot_line(name, "dot", (left, left * rate), (top / rate, top)))
    return lines


def plot_line(name: str, dash: str, start: tuple[float, float], end: tuple[float, float]) -> Json:
    return {
        "mode": "lines+text",
        "x": [start[0], end[0]],
        "y": [start[1], end[1]],
        "text": [f"  {page.escape_label(name)}", ""]
        if dash == "dot"
        else ["", page.escape_label(name)],
        "textposition": "bottom right" if dash == "dot" else "top left",
        "textfont": {"size": 11, "color": "#555"},
        "line": {"color": "#444", "width": 1.2, "dash": dash},
        "hoverinfo": "skip",
        "showlegend": False,
    }
