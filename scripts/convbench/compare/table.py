"""A judgement for the terminal. The conclusion comes last, where it stays in sight."""

from convbench.compare import summary
from convbench.compare.comparison import Judgement, Row
from convbench.display import printable, wrap_paragraph

MAX_NAME_WIDTH = 70  # a longer name widens its own line only
COLOURS = {"slower": 31, "missing": 33, "unsure": 33, "faster": 32}


def get_common_prefix(rows: list[Row]) -> str:
    """Returns the first component that all names share, such as the model, for the heading."""
    start = rows[0].name[: rows[0].name.find("/") + 1]
    return start if all(row.name.startswith(start) for row in rows) else ""


def render_section(title: str, rows: list[Row], judgement: Judgement, colour: bool) -> list[str]:
    if not rows:
        return []
    prefix = get_common_prefix(rows)
    heading = (f"{title} of {printable(prefix[:-1])}" if prefix else title, *summary.COLUMNS)
    body = [(printable(row.name[len(prefix) :]), *summary.format_cells(row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(heading, *body, strict=True)]

    def format_line(cells: tuple[str, ...]) -> str:
        numbers = map(str.rjust, cells[1:-1], widths[1:])
        return "  ".join((cells[0].ljust(min(widths[0], MAX_NAME_WIDTH)), *numbers, cells[-1]))

    lines = ["", format_line(heading)]
    for row, cells in zip(rows, body, strict=True):
        note = summary.format_note(row, judgement)
        text = format_line(cells) + (f" ({printable(note)})" if note else "")
        code = COLOURS.get("slower" if row.fails else row.verdict) if colour else None
        lines.append(f"\033[{code}m{text}\033[0m" if code else text)
    return lines


def render(judgement: Judgement, colour: bool) -> str:
    comparison = judgement.comparison
    lines = [wrap_paragraph(summary.format_method(judgement))]
    if comparison.differences:
        lines += ["", "What differs:"]
        lines += (
            wrap_paragraph(f"{what}: {base} -> {new}", "  ")
            for what, base, new in comparison.differences
        )
    lines += render_section("cases", comparison.cases, judgement, colour)
    lines += render_section("totals", comparison.totals, judgement, colour)
    lines += ["", *map(wrap_paragraph, summary.get_notes(judgement))]
    lines += (wrap_paragraph(f"Warning: {text}") for text in summary.get_warnings(judgement))
    return "\n".join([*lines, wrap_paragraph(summary.format_headline(judgement)), ""])
