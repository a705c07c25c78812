"""The tabs of many reports: each device and cluster against a pinned report."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from convbench import display
from convbench.html import page
from convbench.html.page import Cell, Json
from convbench.report_io.device import Device
from convbench.report_io.model import Report, Role
from convbench.report_io.totals import Total, get_backend_totals

MAX_TICKS = 24
HEAT_RANGE = 0.2  # the change that gets the deepest colour
HEAT_COLOURS = [[0, page.BLUE], [0.5, "#f7f7f7"], [1, page.RED]]


class Key(NamedTuple):
    """Identifies a case across reports. A layer whose shape changes gets a new key."""

    total_name: str
    class_total_name: str
    variant: str
    layer: str
    shape: str
    is_network: bool
    role: Role


class Point(NamedTuple):
    timestamp: datetime
    name: str
    is_pinned: bool
    times_ns: dict[Key, float]


def get_timestamp(report: Report) -> datetime:
    try:
        timestamp = datetime.fromisoformat(str(report.context.get_nested("date")))
    except ValueError:
        return datetime.min.replace(tzinfo=UTC)  # such reports stay in the order of the arguments
    return timestamp.replace(tzinfo=timestamp.tzinfo or UTC)


def get_report_name(report: Report) -> str:
    commit = str(report.context.get_nested("build", "commit") or "")
    return str(report.context.get_nested("label") or commit[:16] or report.path.stem)


@dataclass
class History:
    """Keeps only the times of each report, and the whole of each device's latest."""

    series: dict[str, list[Point]] = field(default_factory=dict)
    latest_reports: dict[str, Report] = field(default_factory=dict)  # by device name
    devices: dict[str, list[Device]] = field(default_factory=dict)  # each name's distinct records
    interned_keys: dict[Key, Key] = field(default_factory=dict)
    report_count: int = 0

    def register_device(self, device: Device) -> str:
        """Returns the name of the known device that `device` matches, or a new unique name."""
        name = device.name
        for known_name, records in self.devices.items():
            difference = next(
                filter(None, (each.find_difference(device) for each in records)), None
            )
            if not difference:
                records += [] if device in records else [device]
                return known_name
            if known_name == name:
                name += f" ({difference.what}: {difference.new})"
        self.devices[name] = [device]
        return name

    def add_report(self, report: Report, is_pinned: bool) -> None:
        self.report_count += 1
        device_name, timestamp = self.register_device(report.device), get_timestamp(report)
        if timestamp >= get_timestamp(self.latest_reports.get(device_name, report)):
            self.latest_reports[device_name] = report
        clusters: dict[str, dict[Key, float]] = {}
        for case in report.cases.values():
            key = Key(*(getattr(case, name) for name in Key._fields))
            key = self.interned_keys.setdefault(key, key)
            clusters.setdefault(case.cluster, {})[key] = case.deviating_mean_ns or case.time_ns
        for cluster, times_ns in clusters.items():
            name = f"{device_name}, {cluster}" if cluster else device_name
            point = Point(timestamp, get_report_name(report), is_pinned, times_ns)
            self.series.setdefault(name, []).append(point)

    def make_tabs(self) -> list[page.Tab]:
        return [
            make_tab(name, sorted(points, key=lambda point: point.timestamp))
            for name, points in self.series.items()
        ]


def make_tab(name: str, points: list[Point]) -> page.Tab:
    pinned = next((point for point in points if point.is_pinned), points[0])
    # A case that the pinned report lacks is pinned where it first appears.
    pinned_ns: dict[Key, float] = {}
    for point in (pinned, *points):
        if not point.times_ns.keys() <= pinned_ns.keys():
            pinned_ns = pinned_ns | point.times_ns | pinned_ns
    groups: dict[str, list[Key]] = {}
    total_count = len({key.total_name for key in pinned_ns})
    has_several_models = total_count > len({key.variant for key in pinned_ns})
    for key in sorted(pinned_ns, key=lambda key: key.role is Role.REFERENCE):
        group = key.total_name if has_several_models else key.variant or "total"
        groups.setdefault(group, []).append(key)

    step = -(-len(points) // MAX_TICKS)
    axis = {
        "tickvals": list(range(0, len(points), step)),
        "ticktext": [page.escape_label(point.name) for point in points[::step]],
        "zeroline": False,
    }
    return page.make_tab(
        name,
        {
            "Device": name,
            "Reports": str(len(points)),
            "Pinned": format_caption(pinned),
            "Latest": format_caption(points[-1]),
        },
        [],
        [
            page.make_plots(
                "Totals against the pinned report",
                "Each point sums the layers of its report, and the same layers of the pinned one. "
                "A time is the median, or the mean where that is over 10% higher.",
                {"totals": plot_totals(points, groups, pinned_ns, axis)},
            ),
            page.make_plots(
                "Layers against the pinned report",
                "A row that turns red from left to right is a layer that gets slower.",
                {
                    name: plot_heat_map(points, keys, pinned_ns, axis)
                    for name, keys in groups.items()
                },
            ),
            page.make_table(
                "Latest against the pinned report",
                ("layer", "backend", "shape", "pinned", "latest", "change"),
                make_latest_rows(points[-1], groups, pinned_ns),
            ),
        ],
    )


def format_caption(point: Point) -> str:
    return point.name + (f" ({point.timestamp:%Y-%m-%d})" if point.timestamp.year > 1 else "")


def plot_totals(
    points: list[Point], groups: dict[str, list[Key]], pinned_ns: dict[Key, float], axis: Json
) -> Json:
    traces = []
    roles = {group: keys[0].role for group, keys in groups.items()}
    for group, colour in page.assign_colours(roles).items():
        # Without layers, the whole network is its own total.
        keys = next((total.members for total in get_backend_totals(groups[group])), groups[group])
        indices, changes, texts = [], [], []
        for index, point in enumerate(points):
            total = Total(group, [key for key in keys if key in point.times_ns])
            if total.members:
                time_ns = total.sum_values(point.times_ns.__getitem__)
                indices.append(index)
                changes.append(round(time_ns / total.sum_values(pinned_ns.__getitem__) - 1, 5))
                size = f"{display.duration(time_ns)} in {display.count(len(total.members), 'case')}"
                texts.append(f"{page.escape_label(format_caption(point))}<br>{size}")
        traces.append(
            {
                "mode": "lines+markers",
                "name": page.escape_label(group),
                "x": indices,
                "y": changes,
                "text": texts,
                "line": {"color": colour, "width": 1.5},
                "marker": {"size": 7 if len(points) < 60 else 3},
                "hovertemplate": "%{y:+.1%} at %{text}",
            }
        )
    y_axis = {"tickformat": "+.1~%", "zerolinecolor": "#555"}
    return page.make_figure(traces, xaxis=axis, yaxis=y_axis)


def plot_heat_map(
    points: list[Point], keys: list[Key], pinned_ns: dict[Key, float], axis: Json
) -> Json:
    def get_changes(key: Key) -> list[float | None]:
        times_ns = (point.times_ns.get(key) for point in points)
        return [time_ns and round(time_ns / pinned_ns[key] - 1, 3) for time_ns in times_ns]

    has_shape_change = len({key.layer for key in keys}) < len(keys)
    trace = {
        "type": "heatmap",
        "y": [
            page.escape_label(f"{key.layer} {key.shape}" if has_shape_change else key.layer)
            for key in keys
        ],
        "z": [get_changes(key) for key in keys],
        "zmin": -HEAT_RANGE,
        "zmax": HEAT_RANGE,
        "colorscale": HEAT_COLOURS,
        "colorbar": {"tickformat": "+.0%", "thickness": 12, "lenmode": "pixels", "len": 160},
        "hoverongaps": False,
        "hovertemplate": "%{y}: %{z:+.1%} at %{x}<extra></extra>",
    }
    names = {str(index): page.escape_label(point.name) for index, point in enumerate(points)}
    return page.make_figure(
        [trace],
        min(180 + 13 * len(keys), 1400),
        xaxis={
            **axis,
            "labelalias": names,
            "tickformat": "d",
            "showgrid": False,
        },
        yaxis={
            "type": "category",
            "autorange": "reversed",
            "tickfont": {"size": 10},
            "showgrid": False,
        },
    )


def make_latest_rows(
    latest: Point, groups: dict[str, list[Key]], pinned_ns: dict[Key, float]
) -> list[list[Cell]]:
    changes = [
        (latest.times_ns[key] / pinned_ns[key] - 1, group, key)
        for group, keys in groups.items()
        for key in keys
        if key in latest.times_ns
    ]
    return [
        [
            key.layer,
            group,
            key.shape,
            page.make_time_cell(pinned_ns[key]),
            page.make_time_cell(latest.times_ns[key]),
            page.make_change_cell(change),
        ]
        for change, group, key in sorted(changes, reverse=True)
    ]
