"""Gives files the names that the user knows, in what comes back from a device."""

import codecs
import re
from collections.abc import Callable, Mapping
from typing import Any


def replace_names(value: Any, names: Mapping[str, str]) -> Any:
    """A copy of a JSON value, with these names replaced in its strings."""
    if isinstance(value, dict):
        return {key: replace_names(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_names(item, names) for item in value]
    if isinstance(value, str) and any(name in value for name in names):
        pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        return re.sub(pattern, lambda match: names[match[0]], value)
    return value


class Translator:
    """Does the same to a stream of bytes, and passes it on as text with plain line ends."""

    def __init__(self, names: Mapping[str, str], write: Callable[[str], None]) -> None:
        self._names = {**names, "\r\r\n": "\n", "\r\n": "\n"}
        self._starts = {name[:end] for name in self._names for end in range(1, len(name))}
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._write = write
        self._held = ""

    def feed(self, data: bytes) -> None:
        text = self._held + self._decoder.decode(data)
        # What may be the start of a name waits for the next chunk.
        held = max((len(start) for start in self._starts if text.endswith(start)), default=0)
        self._held = text[len(text) - held :]
        self._write(replace_names(text[: len(text) - held], self._names))

    def close(self) -> None:
        self._write(replace_names(self._held, self._names))
        self._held = ""
