"""The tab of one run."""

import statistics

from convbench import display
from convbench.compare.summary import NO_INTERVAL, PARTIAL_IMPORT, PARTIAL_IMPORT_NOTE
from convbench.html import accuracy, kernel_choices, paced, page, roofline, summary, sweep
from convbench.html.cases import describe_algorithm, lacks_interval, make_cases_table
from convbench.html.page import Json
from convbench.report_io.model import Case, Report, Role, group_by_variant
from convbench.report_io.totals import Total, get_backend_totals

FIGURES_NOTES = {
    "emulated": "Emulated: these times come from an emulator, and say little about any hardware.",
    "modelled": "Modelled: these times come from a model of the core, not from hardware.",
}
LAYER_AXIS = {"type": "category", "tickangle": -60, "tickfont": {"size": 10}}


def format_title(report: Report) -> str:
    cases = report.cases.values() if report.is_own else ()
    models = dict.fromkeys(case.row.get_text("model", "") for case in cases)
    return f"{', '.join(models) or report.path.name} on {report.device.name}"


def get_properties(report: Report) -> dict[str, str]:
    def get_text(*keys: str) -> str:
        return str(report.context.get_nested(*keys) or "")

    libraries = report.context.get_object("libraries").values if report.is_own else {}
    cores = report.context.get_rows("cores") if report.is_own else []
    return {
        "Label": get_text("label"),
        "Date": get_text("date"),
        "Figures": report.figures,
        "CPU": get_text("cpu", "name"),
        "Cores": ", ".join(
            f"{core.get_text('core', '')} ({core.get_text('cluster', '')})" for core in cores
        ),
        "Commit": get_text("build", "commit"),
        "Compiler": get_text("build", "compiler"),
        "Libraries": ", ".join(f"{name} {version}" for name, version in libraries.items()),
    }


def get_notes(report: Report) -> list[str]:
    notes = [FIGURES_NOTES[report.figures]] if report.figures in FIGURES_NOTES else []
    if report.is_partial:
        notes.append(PARTIAL_IMPORT_NOTE)
    return notes + list(map(str, report.context.get_list("notes") if report.is_own else []))


def make_tab(report: Report, name: str) -> page.Tab:
    cases = sorted(report.cases.values(), key=lambda case: case.role is Role.REFERENCE)
    if any("fastest" in case.row.values for case in cases):  # their own section has the variants
        cases = [case for case in cases if "variant" not in case.row.values]
    colours = page.assign_colours({case.series: case.role for case in cases})
    unmeasured = [(each.name, each.status, each.reason) for each in report.unmeasured.values()]
    own_cases = cases if report.is_own else []
    is_sweep = any(case.sweep_value for case in cases)
    return page.make_tab(
        name,
        get_properties(report),
        get_notes(report),
        [
            *summary.make_sections(report),
            sweep.make_section(own_cases, colours),
            *paced.make_sections(own_cases, colours),
            kernel_choices.make_section(own_cases),
            accuracy.make_section(own_cases),
            *([] if is_sweep else make_layer_sections(report, cases, colours)),
            make_cases_table(report),
            page.make_table("Not measured", ("case", "status", "reason"), unmeasured),
        ],
    )


def make_layer_sections(
    report: Report, cases: list[Case], colours: dict[str, str]
) -> list[Json | None]:
    layers = group_by_variant(case for case in cases if not case.is_network)
    scales = ("linear", "log") if layers else ()
    caption = (
        "Modelled cycles" if report.figures == "modelled" else "Medians, with their 95% intervals"
    )
    return [
        page.make_cards(make_total_cards(report, colours)),
        page.make_plots(
            "Time per layer",
            f"{caption}. Click the legend to show or hide a backend.",
            {f"{scale} scale": plot_times(report, layers, colours, scale) for scale in scales},
        ),
        roofline.make_section(report, layers, colours) if report.is_own else None,
        page.make_plots(
            "Spread of the samples",
            "Relative to each layer's median. A box holds the middle half; whiskers hold all.",
            plot_spreads(layers, colours),
        ),
    ]


def make_total_cards(report: Report, colours: dict[str, str]) -> list[tuple[str, str, str, str]]:
    networks = {case.variant: case for case in report.cases.values() if case.is_network}
    totals = {
        total.members[0].variant: total for total in get_backend_totals(report.cases.values())
    }
    is_modelled = report.figures == "modelled"
    cards = []
    for variant, colour in colours.items():
        network = networks.get(variant)
        if total := totals.get(variant):
            noun = "layer" if report.is_own else "case"
            remarks = [f"sum of {display.count(len(total.members), noun)}"]
            if network:
                remarks.append(f"whole network {page.format_time(network.time_ns, is_modelled)}")
        else:
            total, remarks = Total(variant, [networks[variant]]), ["whole network"]
        if any(case.deviating_mean_ns for case in total.members):
            mean_ns = total.sum_values(lambda case: case.amortised_ns)
            remarks.append(f"mean {display.duration(mean_ns)}")
        if count := sum(lacks_interval(case, report) for case in total.members):
            remarks.append(f"{NO_INTERVAL} for {display.count(count, 'case')}: too few samples")
        if report.is_partial:
            remarks.append(PARTIAL_IMPORT)
        time = page.format_time(total.sum_values(lambda case: case.time_ns), is_modelled)
        cards.append((colour, variant or "total", time, "; ".join(remarks)))
    return cards


def format_hover_note(case: Case, report: Report) -> str:
    notes = [NO_INTERVAL] if lacks_interval(case, report) else []
    notes += [f"mean {display.duration(case.mean_ns)}"] if case.deviating_mean_ns else []
    notes += filter(None, [describe_algorithm(case)] if report.is_own else [])
    return f" ({page.escape_label(', '.join(notes))})" if notes else ""


def get_error_bar_us(case: Case, end: int) -> float | None:
    """Returns the length of the lower (`end` 0) or upper (1) arm of the interval."""
    if not case.interval_ns:
        return None
    return page.round_significant(abs(case.interval_ns[end] - case.time_ns) / 1e3)


def plot_times(
    report: Report, layers: dict[str, list[Case]], colours: dict[str, str], scale: str
) -> Json:
    unit = "k cycles" if report.figures == "modelled" else "µs"
    traces = []
    for variant, cases in layers.items():
        # On a linear scale, a reference backend's bars would make the others unreadable.
        is_hidden = scale == "linear" and cases[0].role is Role.REFERENCE and len(layers) > 1
        traces.append(
            {
                "type": "bar",
                "name": page.escape_label(variant),
                "visible": "legendonly" if is_hidden else True,
                "x": [page.escape_label(case.layer) for case in cases],
                "y": [page.round_significant(case.time_ns / 1e3) for case in cases],
                "error_y": {
                    "array": [get_error_bar_us(case, 1) for case in cases],
                    "arrayminus": [get_error_bar_us(case, 0) for case in cases],
                    "thickness": 1,
                    "width": 0,
                    "color": "#333",
                },
                "marker": {"color": colours[variant]},
                "customdata": [format_hover_note(case, report) for case in cases],
                "hovertemplate": f"%{{y:.4~r}} {unit}%{{customdata}}",
            }
        )
    axis = {"title": {"text": unit}, "type": scale}
    return page.make_figure(traces, 420, xaxis=LAYER_AXIS, yaxis=axis, hovermode="x unified")


def plot_spreads(layers: dict[str, list[Case]], colours: dict[str, str]) -> dict[str, Json]:
    views = {}
    for variant in layers:
        cases = [case for case in layers[variant] if len(case.samples_ns) > 1]
        if not cases:
            continue
        columns = zip(*map(get_five_number_summary, cases), strict=True)
        trace: Json = {
            "type": "box",
            "x": [page.escape_label(case.layer) for case in cases],
            **dict(zip(("lowerfence", "q1", "median", "q3", "upperfence"), columns, strict=True)),
            "line": {"color": colours[variant], "width": 1},
            "name": "",
        }
        axis = {"tickformat": "+.1~%", "hoverformat": "+.2%"}
        views[variant] = page.make_figure([trace], xaxis=LAYER_AXIS, yaxis=axis, showlegend=False)
    return views


def get_five_number_summary(case: Case) -> list[float]:
    quartiles = statistics.quantiles(case.samples_ns, method="inclusive")
    values = (min(case.samples_ns), *quartiles, max(case.samples_ns))
    return [round(value / case.time_ns - 1, 5) for value in values]
