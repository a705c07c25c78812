"""A modelled report for the terminal: a line for each layer and backend, beside the peer's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from convbench.cycles.trace_runner import Row
from convbench.display import count, printable, wrap_paragraph
from convbench.report_io.fields import Fields
from convbench.report_io.model import Case
from convbench.report_io.own import read_case
from convbench.report_io.totals import Total, get_totals

LayerKey = tuple[int | None, str, str]  # index, data type, sweep point

_HEADING = ("layer", "shape", "cycles", "of floor", "memory", "instr.")
_MAX_NAME_WIDTH = 30


def render(report: dict[str, Any]) -> str:
    context, rows = report["context"], report["benchmarks"]
    libraries = ", ".join(f"{name} {version}" for name, version in context["libraries"].items())
    lines = [*map(wrap_paragraph, context["notes"]), wrap_paragraph(libraries)]
    peer = context.get("peer", "")
    peers = {_get_layer_key(row): row for row in rows if _get_backend_label(row) == peer}
    matched = {_get_layer_key(row) for row in rows if _get_backend_label(row) != peer}
    sections: dict[str, list[Row]] = {}
    for row in rows:
        if _get_backend_label(row) != peer or _get_layer_key(row) not in matched:
            sections.setdefault(f"{_get_backend_label(row)}, {row['dtype']}", []).append(row)
    for title, members in sections.items():
        lines += [
            "",
            printable(title),
            *_align_columns([(*_HEADING, peer, "lead"), *_format_section(members, peers)]),
            *_format_traffic(members),
        ]

    skipped = Counter(
        (row["backend"], row["reason"])
        for row in report["not_measured"]
        if row["status"] == "skipped"
    )
    lines.append("")
    for (backend, reason), cases in skipped.items():
        lines.append(wrap_paragraph(f"{backend} skipped {count(cases, 'case')}: {reason}"))
    total, seconds = len(rows) + len(report["not_measured"]), context["duration_s"]
    action = "verified and modelled" if context["options"]["verify"] else "modelled, not verified"
    lines.append(f"{len(rows)} of {total} cases {action}, in {seconds:.0f} s.")
    return "\n".join(lines)


def _get_backend_label(row: Row) -> str:
    return " ".join(filter(None, (row["backend"], row.get("variant"))))


def _get_layer_key(row: Row) -> LayerKey:
    return row["op_index"], row["dtype"], str(row.get("sweep"))


def _get_title(name: str, row: Row) -> str:
    sweep = row.get("sweep")
    return f"{name} {sweep['field']}={sweep['value']}" if sweep else name


def _format_traffic(rows: list[Row]) -> Iterator[str]:
    """A line for the sum of the layers, and one for the whole network, at each sweep point."""
    sums: dict[str, Counter[str]] = {}
    for row in rows:
        title = _get_title("whole network" if row["kind"] == "network" else "layers", row)
        sums.setdefault(title, Counter()).update(row["cache_traffic_bytes"])
    for title, traffic in sums.items():
        levels = (f"{level.upper()} {size / 1024:,.1f}" for level, size in traffic.items())
        yield wrap_paragraph(f"traffic in KiB, {title}: {', '.join(levels)}")


def _format_section(rows: list[Row], peers: dict[LayerKey, Row]) -> Iterator[Sequence[str]]:
    cases = [read_case(Fields(row, Path(), row["name"])) for row in rows]
    layers = [case for case in cases if not case.is_network]
    for case in layers:
        yield _format_line(Total(case.layer, [case]), case.shape, peers)
    if len({case.row.values["op_index"] for case in layers}) > 1:
        yield ()
        for total in sorted(get_totals(layers), key=lambda total: not total.is_class):
            name = total.members[0].row.get_text("class") if total.is_class else "sum"
            layer_count = count(len(total.members), "layer")
            yield _format_line(Total(name, total.members), layer_count, peers)
    for case in cases:
        if case.is_network:
            yield _format_line(Total("whole network", [case]), case.shape, peers)


def _format_line(total: Total[Case], shape: str, peers: dict[LayerKey, Row]) -> Sequence[str]:
    def sum_field(key: str) -> float:
        return total.sum_values(lambda case: case.row.get_number(key))

    def get_peer_row(case: Case) -> Row:
        """Returns the case's own row if the peer has no other."""
        return peers.get(_get_layer_key(case.row.values), case.row.values)

    cycles, floor = sum_field("modelled_cycles"), sum_field("floor_cycles")
    cells = [
        printable(_get_title(total.name, total.members[0].row.values)),
        shape,
        f"{cycles:,.0f}",
    ]
    cells += [f"{cycles / floor:.2f}×" if floor and sum_field("macs") else ""]
    cells += [f"{sum_field('memory_stall_cycles') / cycles:.0%}"]
    cells += [f"{sum_field('instructions'):,.0f}"]
    if any(get_peer_row(case) is case.row.values for case in total.members):
        return [*cells, "", ""]
    peer_cycles = total.sum_values(lambda case: get_peer_row(case)["modelled_cycles"])
    return [*cells, f"{peer_cycles:,.0f}", f"{peer_cycles / cycles:.2f}×"]


def _align_columns(table: list[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*filter(None, table), strict=True)]
    widths[0] = min(widths[0], _MAX_NAME_WIDTH)
    for cells in table:
        text = [*map(str.ljust, cells[:2], widths), *map(str.rjust, cells[2:], widths[2:])]
        yield "  ".join(text).rstrip()
