"""Typed access to a JSON object, with errors that name the file and the key."""

from pathlib import Path
from typing import Any, NoReturn

from convbench.errors import CommandError

NANOSECONDS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}
# Within this range, no sum, square or ratio of two times overflows a float.
MIN_VALUE, MAX_VALUE = 1e-30, 1e30


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and -MAX_VALUE < value < MAX_VALUE


def is_time(value: Any) -> bool:
    return type(value) in (int, float) and MIN_VALUE < value < MAX_VALUE


class Fields:
    __slots__ = ("location", "path", "values")

    def __init__(self, values: Any, path: Path, location: str) -> None:
        if not isinstance(values, dict):
            raise CommandError(f"{path}: {location} is not an object")
        self.values: dict[str, Any] = values
        self.path = path
        self.location = location

    def raise_invalid(self, key: str, expected: str) -> NoReturn:
        if key not in self.values:
            raise CommandError(f'{self.path}: {self.location} has no "{key}"')
        actual = f"{self.values[key]!r:.40}"
        raise CommandError(f'{self.path}: "{key}" of {self.location} is {actual}, not {expected}')

    def get_nested(self, *keys: str) -> Any:
        """Returns the value at the path `keys`, or None."""
        value: Any = self.values
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def get_text(self, key: str, default: str | None = None) -> str:
        value = self.values.get(key, default)
        return value if isinstance(value, str) else self.raise_invalid(key, "text")

    def get_number(self, key: str) -> float:
        value: Any = self.values.get(key)
        return float(value) if is_number(value) else self.raise_invalid(key, "a number")

    def get_optional_number(self, key: str) -> float | None:
        return None if self.values.get(key) is None else self.get_number(key)

    def get_time(self, key: str) -> float:
        value: Any = self.values.get(key)
        return float(value) if is_time(value) else self.raise_invalid(key, "a time above 0")

    def get_unit_ns(self) -> float:
        unit_ns = NANOSECONDS.get(self.get_text("time_unit", "ns"))
        return unit_ns or self.raise_invalid("time_unit", f"one of {', '.join(NANOSECONDS)}")

    def get_list(self, key: str) -> list[Any]:
        value = self.values.get(key, [])
        return value if isinstance(value, list) else self.raise_invalid(key, "a list")

    def get_object(self, key: str) -> "Fields":
        return Fields(self.values.get(key, {}), self.path, f'"{key}" of {self.location}')

    def get_rows(self, key: str) -> list["Fields"]:
        rows = enumerate(self.get_list(key), 1)
        return [Fields(row, self.path, f'row {number} of "{key}"') for number, row in rows]
