"""Shows the output of one device as it comes, or of several without mixing them."""

import os
import re
import shutil
import sys
from collections import defaultdict

_ERASE_LINE = "\r\x1b[K"
_ERASE_LINE_ABOVE = "\x1b[A\x1b[K"
_CONTROL = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


class Console:
    """A message has a line of its own; below the messages, each device has a line of progress."""

    def __init__(self, several: bool, force_progress: bool) -> None:
        self.live = force_progress or (sys.stderr.isatty() and os.environ.get("TERM") != "dumb")
        self._several = several
        self._open_lines: defaultdict[tuple[str, str], str] = defaultdict(str)
        self._tables: defaultdict[str, str] = defaultdict(str)
        self._drawn = 0

    def log(self, device_name: str, message: str) -> None:
        self._show(messages=self._label(device_name) + f"convbench: {message}\n")

    def write(self, device_name: str, stream: str, text: str) -> None:
        """Takes a device's stdout or stderr. A CR starts the line again, as progress bars do."""
        *whole, rest = (self._open_lines[device_name, stream] + text).split("\n")
        self._open_lines[device_name, stream] = rest[max(rest.rfind("\r"), 0) :]
        lines = [f"{_visible(line)}\n" for line in whole]
        if stream == "stderr":
            self._show(messages="".join(self._label(device_name) + line for line in lines))
        elif self._several:
            self._tables[device_name] += "".join(lines)
        else:
            self._show(results="".join(lines))

    def finish(self, device_name: str) -> None:
        for stream in ("stdout", "stderr"):
            rest = self._open_lines.pop((device_name, stream), "")
            if rest and not rest.startswith("\r"):
                self.write(device_name, stream, f"{rest}\n")
        table = self._tables.pop(device_name, "")
        self._show(results=table and f"== {device_name} ==\n{table}\n")

    def _show(self, results: str = "", messages: str = "") -> None:
        if self._drawn:
            erase = _ERASE_LINE + _ERASE_LINE_ABOVE * (self._drawn - 1)
            print(erase, end="", file=sys.stderr, flush=True)
        try:
            print(results, end="", flush=True)
        except BrokenPipeError:  # a reader that has left must not cost the report
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        width = shutil.get_terminal_size().columns - 1
        bars = [
            (self._label(device_name) + _visible(line))[:width]
            for (device_name, _), line in self._open_lines.items()
            if self.live and line.startswith("\r") and _visible(line)
        ]
        self._drawn = len(bars)
        print(messages + "\n".join(bars), end="", file=sys.stderr, flush=True)

    def _label(self, device_name: str) -> str:
        return f"[{device_name}] " if self._several else ""


def _visible(line: str) -> str:
    return _CONTROL.sub("", line.rpartition("\r")[2])
