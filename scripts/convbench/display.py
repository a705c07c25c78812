"""Numbers and users' text, as people read them."""

import textwrap
from collections.abc import Sequence

LINE_WIDTH = 100


def duration(time_ns: float | None) -> str:
    if time_ns is None:
        return ""
    units = (("s", 1e9), ("ms", 1e6), ("µs", 1e3))
    unit, size = next((pair for pair in units if time_ns >= 0.9995 * pair[1]), ("ns", 1))
    value = time_ns / size
    return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f} {unit}"


def change(fraction: float | None) -> str:
    return "" if fraction is None else f"{fraction:+.1%}"


def percent(fraction: float) -> str:
    return f"{round(100 * fraction, 2):g}%"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(items: Sequence[str], limit: int) -> str:
    rest = len(items) - limit
    return ", ".join(items[:limit]) + (f" and {rest} more" if rest > 0 else "")


def printable(text: str) -> str:
    """Spells out what would break a line or steer a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def wrap_paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        printable(text),
        LINE_WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
