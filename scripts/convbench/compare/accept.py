"""The list of changes that a team has agreed to."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from convbench import files
from convbench.errors import CommandError

ABSENCE_KEYWORDS = ("skipped", "removed")


def parse_percent(text: str, location: str) -> float:
    match = re.fullmatch(r"\+?(\d{1,6}(?:\.\d*)?|\.\d+)\s*%?", text.strip())
    if not match:
        raise CommandError(f"{location}: {text!r} is not a percentage such as 5% or 2.5%")
    return float(match[1]) / 100


def read_lines(path: Path) -> list[str]:
    """Returns the lines of `path`, with each run of whitespace as one space."""
    return [" ".join(line.split()) for line in files.read_text(path).split("\n")]


class Entry(NamedTuple):
    line_number: int
    pattern: str
    limit: float | None  # None accepts that the case is skipped or removed


@dataclass
class AcceptList:
    exact: dict[str, list[Entry]] = field(default_factory=dict)
    wildcards: list[Entry] = field(default_factory=list)
    expired_count: int = 0

    @classmethod
    def read(cls, path: Path, expired_lines: Container[str] = ()) -> "AcceptList":
        """Ignores the lines of `path` that are in `expired_lines`."""
        accept_list = cls()
        for number, line in enumerate(read_lines(path), 1):
            text = re.split(r"(?:^|\s)#", line)[0].strip()
            if not text:
                continue
            if line in expired_lines:
                accept_list.expired_count += 1
                continue
            # The name may contain spaces, so only the last word is the limit.
            words = text.removesuffix("%").rsplit(maxsplit=1)
            location = f"{path}, line {number}"
            if len(words) < 2:
                raise CommandError(f"{location}: expected a name and a limit, as in `*/stem/* 5%`")
            pattern, limit = words
            is_absence = limit.lower() in ABSENCE_KEYWORDS
            entry = Entry(number, pattern, None if is_absence else parse_percent(limit, location))
            if "*" in pattern:
                accept_list.wildcards.append(entry)
            else:
                accept_list.exact.setdefault(pattern, []).append(entry)
        return accept_list

    def find_entries(self, name: str) -> list[Entry]:
        name = " ".join(name.split())
        # Only * is special: brackets and question marks occur in benchmarks' names.
        return self.exact.get(name, []) + [
            entry
            for entry in self.wildcards
            if fnmatchcase(name, entry.pattern.replace("[", "[[]").replace("?", "[?]"))
        ]

    def get_limit(self, name: str) -> float | None:
        """Returns the limit of the last line that matches `name` and has one."""
        entries = [entry for entry in self.find_entries(name) if entry.limit is not None]
        return max(entries).limit if entries else None

    def allows_absence(self, name: str) -> bool:
        return any(entry.limit is None for entry in self.find_entries(name))

    def find_unused(self, names: Iterable[str]) -> list[Entry]:
        entries = {*self.wildcards, *(entry for group in self.exact.values() for entry in group)}
        return sorted(entries.difference(*map(self.find_entries, names)))
