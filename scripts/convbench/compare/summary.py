"""The sentences and table cells of a judgement, for every output format."""

import json
from collections import Counter
from typing import Any

from convbench import display
from convbench.compare.comparison import MODELLED, SEPARATE, Judgement, Row
from convbench.compare.verdicts import DECISIVE_GAP, VERDICTS
from convbench.errors import Status
from convbench.report_io.model import Change

COLUMNS = ("base", "new", "change", "interval", "verdict")
MAX_NAMES = 8  # in a sentence; the table has all of them
NO_INTERVAL = "no interval"
PARTIAL_IMPORT = "partial import"
PARTIAL_IMPORT_NOTE = (
    "The model is a partial import: operators were left out, so a total is not the model's time."
)


def format_interval(change: Change | None) -> str:
    if change and change.low is None:
        return NO_INTERVAL
    if not change or change.low == change.high:
        return ""
    return f"{display.change(change.low)} to {display.change(change.high)}"


def format_cells(row: Row) -> tuple[str, ...]:
    times = display.duration(row.base_ns), display.duration(row.new_ns)
    estimate = display.change(row.change.estimate) if row.change else ""
    return *times, estimate, format_interval(row.change), row.verdict


def format_note(row: Row, judgement: Judgement) -> str:
    is_partial_total = row.members and judgement.comparison.is_partial
    return "; ".join([*row.notes, PARTIAL_IMPORT] if is_partial_total else row.notes)


def format_names(rows: list[Row]) -> str:
    return display.some([row.name for row in rows], MAX_NAMES)


def format_headline(judgement: Judgement) -> str:
    comparison = judgement.comparison
    if judgement.status == Status.FAILED:
        causes = [
            f"{row.name} ({display.change(row.change.estimate) if row.change else row.note})"
            for row in comparison.rows
            if row.fails
        ]
        return f"Regression: {display.some(causes, MAX_NAMES)}."
    if rows := judgement.cases_without_memory:
        return f"Inconclusive: the machine had too little memory for {format_names(rows)}."
    if comparison.incompatibilities:
        return f"Not comparable: {'; '.join(comparison.incompatibilities)}."
    if rows := judgement.unbounded_totals:
        bound = display.percent(judgement.total_bound)
        return (
            f"Inconclusive: no regression is shown, but one of {bound} "
            f"is not ruled out in {format_names(rows)}. Measure for longer."
        )
    if rows := judgement.cases_without_interval:
        return f"Inconclusive: no interval for {format_names(rows)}. Measure for longer."
    if any(row.lacks_interval and row.verdict == "unsure" for row in comparison.cases):
        return "No regression shown: some cases have too few samples to rule one out."
    return "No regression."


def format_method(judgement: Judgement) -> str:
    comparison = judgement.comparison
    mode = comparison.mode
    limits = display.percent(mode.threshold)
    if mode.total_threshold != mode.threshold:
        limits += f" ({display.percent(mode.total_threshold)} for a total)"
    text = f"{mode.description}. Slower and faster mean surely beyond {limits}"
    if mode.name == SEPARATE.name:
        text += " plus the case's own spread"
    text += f"; same means surely within {limits}."
    if mode.name != MODELLED.name:
        confidence = display.percent(comparison.confidence)
        text += f" All intervals hold together with {confidence} confidence."
    return text


def format_verdict_counts(judgement: Judgement) -> str:
    cases = judgement.comparison.cases
    counts = Counter(row.verdict for row in cases)
    parts = [f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict]]
    return f"{display.count(len(cases), 'case')}: {', '.join(parts) or 'none'}."


def get_warnings(judgement: Judgement) -> list[str]:
    lines = list(judgement.comparison.warnings)
    passing = [row for row in judgement.comparison.cases if not row.fails]
    if rows := [row for row in passing if row.unmeasured and not row.unmeasured.status]:
        lines.append(f"No longer listed: {format_names(rows)}.")
    if rows := [row for row in passing if row.unmeasured and row.unmeasured.is_broken]:
        lines.append(f"Not working: {format_names(rows)}.")
    return lines


def get_notes(judgement: Judgement) -> list[str]:
    comparison = judgement.comparison
    lines = [format_verdict_counts(judgement), *comparison.notes]
    if comparison.is_partial:
        lines.append(PARTIAL_IMPORT_NOTE)
    unsure = [row for row in comparison.rows if row.verdict == "unsure"]
    sized = [f"{row.name} ({display.change(row.detectable)})" for row in unsure if row.detectable]
    if sized:
        lines.append(
            "Unsure, with the slowdown that the data could have shown: "
            f"{display.some(sized, MAX_NAMES)}."
        )
    is_separate = comparison.mode.name == SEPARATE.name
    if rows := [row for row in unsure if row.lacks_interval]:
        advice = (
            f"only a change of over {display.percent(DECISIVE_GAP)} could have shown. "
            "Add repetitions (--benchmark_repetitions=10, or a longer --budget)."
            if is_separate
            else "give ab a longer --budget, or add pairs with --resume."
        )
        lines.append(f"Too few samples for an interval in {format_names(rows)}: {advice}")
    if any(row.unmeasured for row in comparison.cases) and comparison.totals:
        lines.append("Totals cover only the cases that both sides measured.")
    if is_separate:
        lines.append(
            "Separate runs drift apart. To see changes of a few percent, use convbench ab."
        )
    return lines


def get_row_json(row: Row, judgement: Judgement) -> dict[str, Any]:
    change = row.change
    entry = {
        "name": row.name,
        "change": change and change.estimate,
        "low": change and change.low,
        "high": change and change.high,
        "verdict": row.verdict,
        "fails_gate": row.fails,
        "base_ns": row.base_ns,
        "new_ns": row.new_ns,
        "threshold": change and row.threshold + row.spread,
        "margin": change and row.threshold,
        "detectable": row.detectable,
        "note": format_note(row, judgement),
    }
    return entry | ({"cases": len(row.members)} if row.members else {})


def render_json(judgement: Judgement) -> str:
    comparison = judgement.comparison
    document = {
        "status": int(judgement.status),
        "summary": format_headline(judgement),
        "mode": comparison.mode.name,
        "comparable": not comparison.incompatibilities,
        "confidence": comparison.confidence,
        "differences": [difference._asdict() for difference in comparison.differences],
        "warnings": get_warnings(judgement),
        "notes": get_notes(judgement),
        "totals": [get_row_json(row, judgement) for row in comparison.totals],
        "cases": [get_row_json(row, judgement) for row in comparison.cases],
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"
