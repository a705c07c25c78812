"""Where on the host a device's report goes."""

from pathlib import Path

from convbench.errors import CommandError
from convbench.files import STDOUT, check_writable, new_report_path


def get_report_path(command: str, output: Path | None, tag: str, several: bool) -> Path | None:
    """Refuses a path that cannot be written, so that no run is wasted."""
    if output == STDOUT:
        if several:
            raise CommandError("--all writes a report for each device: give -o FILE")
        return STDOUT
    if output:
        path = output.parent / f"{output.stem}-{tag}{output.suffix}" if several else output
    elif command in ("run", "ab"):
        path = new_report_path(tag)
    else:
        return None
    check_writable(path)
    return path
