"""A judgement for a pull request or a job summary."""

import html
import re

from convbench.compare import summary
from convbench.compare.comparison import Judgement, Row
from convbench.display import count, printable

MAX_ROWS = 200  # in a table; GitHub cuts a comment off at 65,536 characters


def escape(text: str) -> str:
    marked = re.sub(r"[\\`*_|\[\]~$#@]|:(?=//|[\w+-]+:)", r"\\\g<0>", printable(text))
    return html.escape(marked, quote=False)


def render_table(title: str, rows: list[Row], judgement: Judgement) -> list[str]:
    if not rows:
        return []
    lines = [f"| {' | '.join((title, *summary.COLUMNS))} |", "|---|--:|--:|--:|--:|---|"]
    for row in rows[:MAX_ROWS]:
        *numbers, verdict = summary.format_cells(row)
        verdict = f"**{verdict}**" if row.fails else verdict
        note = summary.format_note(row, judgement)
        note = f" ({escape(note)})" if note else ""
        lines.append(f"| {' | '.join((escape(row.name), *numbers, verdict + note))} |")
    if len(rows) > MAX_ROWS:
        lines += ["", f"And {len(rows) - MAX_ROWS} more: see the output of `--json`."]
    return [*lines, ""]


def render(judgement: Judgement) -> str:
    comparison = judgement.comparison
    title, _, detail = summary.format_headline(judgement).partition(": ")
    lines = [f"### convbench: {title.rstrip('.').lower()}", ""]
    if detail:
        lines += [escape(f"{title}: {detail}"), ""]
    lines += (f"- **Warning:** {escape(text)}" for text in summary.get_warnings(judgement))
    lines += [*(f"- {escape(text)}" for text in summary.get_notes(judgement)), ""]
    if comparison.differences:
        lines += ["| what differs | base | new |", "|---|---|---|"]
        lines += (f"| {' | '.join(map(escape, d))} |" for d in comparison.differences[:MAX_ROWS])
        lines.append("")

    def is_notable(row: Row) -> bool:
        return row.fails or row.verdict in ("slower", "faster")

    lines += render_table("case", list(filter(is_notable, comparison.cases)), judgement)
    totals = [row for row in comparison.totals if is_notable(row) or not row.total_name]
    lines += render_table("total", totals, judgement)
    others = [row for row in comparison.cases if not is_notable(row)]
    classes = [row for row in comparison.totals if row.total_name and not is_notable(row)]
    if others or classes:
        caption = count(len(others) + len(classes), "other row")
        lines += [f"<details><summary>{caption}</summary>", ""]
        lines += render_table("case", others, judgement)
        lines += [*render_table("total", classes, judgement), "</details>", ""]
    return "\n".join([*lines, escape(summary.format_method(judgement)), ""])
